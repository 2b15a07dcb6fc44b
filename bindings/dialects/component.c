/* The component dialect: state updates go out, and input commands come in. An entity may take several messages, so its
 * encoded update is a run of them, each after its size. */
#include "dialects/client.h"
#include "formats/components.h"
#include "tidelock/formats.h"

#define DATA_PREFIX "data."
/* A client gives up after 10 s of silence. Heartbeats come only this often, because a small budget needs an idle
 * second now and then to save up for a large update. */
#define HEARTBEAT_SECONDS 2.0

enum { MESSAGE_MAX = 4096, SIZE_BYTES = 2, USUAL_PRIORITY = 128, TYPES = TL_COMPONENT_ITEM + 1 };
enum { OUTGOING = TL_IN_KINDS | TL_IN_EVENTS, ANYWHERE = OUTGOING | TL_IN_INPUTS };

static const tl_format_field fields[] = {{"position", TL_SHAPE_VECTOR, ANYWHERE},
                                         {"velocity", TL_SHAPE_VECTOR, ANYWHERE},
                                         {"health.current", TL_SHAPE_NUMBER, ANYWHERE},
                                         {"health.max", TL_SHAPE_NUMBER, ANYWHERE},
                                         {"stats.attack", TL_SHAPE_NUMBER, ANYWHERE},
                                         {"stats.defense", TL_SHAPE_NUMBER, ANYWHERE},
                                         {"stats.magic_power", TL_SHAPE_NUMBER, ANYWHERE},
                                         {"team", TL_SHAPE_NUMBER, ANYWHERE},
                                         {"level.level", TL_SHAPE_NUMBER, ANYWHERE},
                                         {"level.xp", TL_SHAPE_NUMBER, ANYWHERE},
                                         {"input.dx", TL_SHAPE_NUMBER, ANYWHERE},
                                         {"input.dy", TL_SHAPE_NUMBER, ANYWHERE},
                                         {"attack", TL_SHAPE_NUMBER, ANYWHERE},
                                         {"item", TL_SHAPE_NUMBER, ANYWHERE},
                                         {DATA_PREFIX, TL_SHAPE_TEXT, OUTGOING},
                                         {"data", TL_SHAPE_TEXT, TL_IN_INPUTS},
                                         {0}};

/* Where each component's members start in `fields`. */
static const uint8_t first_field[TYPES + 1] = {0, 1, 2, 4, 7, 8, 10, 12, 13, 14};

typedef struct component_client {
  double sent_at; /* when its last message was */
} component_client;

static void put_member(const tl_dialect_update *update, const tl_update_field *field, unsigned member,
                       tl_component *component) {
  int64_t integer = tl_update_integer(update, field->name, 0);
  switch (component->type) {
    case TL_COMPONENT_POSITION:
    case TL_COMPONENT_VELOCITY:
      memcpy(component->as.numbers, field->value.as.vector, sizeof component->as.numbers);
      break;
    case TL_COMPONENT_HEALTH:
    case TL_COMPONENT_STATS: component->as.numbers[member] = tl_update_number(update, field->name, 0); break;
    case TL_COMPONENT_LEVEL: component->as.level[member] = (uint32_t)tl_clamp(integer, 0, UINT32_MAX); break;
    case TL_COMPONENT_INPUT: component->as.input[member] = (int8_t)tl_clamp(integer, INT8_MIN, INT8_MAX); break;
    default: component->as.id = (uint64_t)integer;
  }
}

static tl_value member_of(const tl_component *component, unsigned member) {
  switch (component->type) {
    case TL_COMPONENT_POSITION:
    case TL_COMPONENT_VELOCITY: return tl_vec2(component->as.numbers[0], component->as.numbers[1]);
    case TL_COMPONENT_HEALTH:
    case TL_COMPONENT_STATS: return tl_number(component->as.numbers[member]);
    case TL_COMPONENT_LEVEL: return tl_int(component->as.level[member]);
    case TL_COMPONENT_INPUT: return tl_int(component->as.input[member]);
    default: return tl_int((int64_t)component->as.id);
  }
}

/* The components that one entity's update has. */
typedef struct component_list {
  tl_named_data items[TYPES + 1 + TL_FIELDS_MAX];
  size_t count;
  uint8_t data[TYPES][TL_COMPONENT_BYTES_MAX];
} component_list;

static void add(component_list *list, const char *name, const void *data, size_t size) {
  TL_ASSERT(list->count < TL_COUNT(list->items));
  list->items[list->count++] = (tl_named_data){name, strlen(name), data, size};
}

static size_t size_of(const tl_named_data *item) {
  return TL_NAMED_DATA_LENGTH_BYTES + item->name_size + item->data_size;
}

/* Adds the component if any of its members has changed. */
static void add_component(component_list *list, const tl_dialect_update *update, tl_component_type type) {
  tl_component component = {.type = type};
  bool has_changed = false;
  for (unsigned f = first_field[type]; f < first_field[type + 1]; f++) {
    const tl_update_field *field = tl_update_find(update, fields[f].name);
    if (!field) continue;
    put_member(update, field, f - first_field[type], &component);
    has_changed |= field->has_changed;
  }
  size_t size;
  if (has_changed && tl_component_encode(&component, list->data[type], TL_COMPONENT_BYTES_MAX, &size, NULL) == TL_OK)
    add(list, tl_component_name(type), list->data[type], size);
}

/* Adds the field if it is a data.NAME that has changed, and that fits in a message. */
static void add_data(component_list *list, tl_dialect_endpoint *endpoint, const tl_update_field *field) {
  const char *name = tl_after_prefix(DATA_PREFIX, field->name);
  if (!name || !field->has_changed) return;
  add(list, name, field->value.as.bytes, field->value.count);
  size_t size = TL_STATE_UPDATE_HEADER_BYTES + size_of(&list->items[list->count - 1]);
  if (size > endpoint->update_max) endpoint->oversize = field->name;
  if (size > MESSAGE_MAX) list->count--;
}

/* Appends as few messages as will hold the components, or one empty message if there are none. */
static bool put_messages(const tl_dialect_client *self, tl_id id, const component_list *list, tl_bytes *out) {
  const tl_named_data *item = list->items, *end = item + list->count;
  do {
    tl_state_update message = {.entity_id = id, .priority = USUAL_PRIORITY, .components = item};
    size_t size = TL_STATE_UPDATE_HEADER_BYTES;
    for (; item != end && (!message.count || size + size_of(item) <= self->endpoint->update_max); message.count++)
      size += size_of(item++);
    if (!tl_reserve(self->memory, out, out->count + SIZE_BYTES + size)) return false;
    uint8_t *at = out->items + out->count;
    tl_store_le(at, size, SIZE_BYTES);
    if (tl_state_update_encode(&message, at + SIZE_BYTES, size, &size, NULL) == TL_OK)
      out->count += (uint32_t)(SIZE_BYTES + size);
  } while (item != end);
  return true;
}

/* An update with no components says that the entity has gone. */
static bool encode(const tl_dialect_client *self, const tl_dialect_update *update, tl_bytes *out) {
  component_list list;
  list.count = 0;
  if (update->type == TL_UPDATE_LEAVE) return put_messages(self, update->id, &list, out);
  for (tl_component_type type = 0; type <= TL_COMPONENT_ITEM; type++) add_component(&list, update, type);
  uint8_t sequence[sizeof(uint32_t)];
  tl_store_le(sequence, self->inputs.applied, sizeof sequence);
  if (update->acknowledges_input) add(&list, "input_sequence", sequence, sizeof sequence);
  for (uint32_t i = 0; i < update->count; i++) add_data(&list, self->endpoint, &update->fields[i]);
  return !list.count || put_messages(self, update->id, &list, out);
}

static uint32_t count_messages(const uint8_t *bytes, size_t size) {
  uint32_t count = 0;
  for (size_t at = 0; at < size; at += SIZE_BYTES + tl_load_le(bytes + at, SIZE_BYTES)) count++;
  return count;
}

/* A message gets its timestamp and sequence only now, since the scheduler may discard what was encoded. */
static void send_message(tl_dialect_client *self, uint8_t *bytes, size_t size, int64_t timestamp) {
  tl_state_update_stamp(bytes, (uint64_t)timestamp, self->endpoint->sequence++);
  tl_dialect_client_send(self, bytes, size);
  ((component_client *)self->state)->sent_at = tl_server_now(self->server);
}

/* An update of entity 0 with no components, which is what the format's own server sends on every tick. */
static void send_heartbeat(tl_dialect_client *self) {
  uint8_t bytes[TL_STATE_UPDATE_HEADER_BYTES];
  size_t size;
  if (tl_state_update_encode(&(tl_state_update){.priority = USUAL_PRIORITY}, bytes, sizeof bytes, &size, NULL) == TL_OK)
    send_message(self, bytes, size, tl_unix_nanoseconds());
}

static void send_updates(tl_dialect_client *self, const tl_encoded_update *updates, size_t count) {
  int64_t now = count ? tl_unix_nanoseconds() : 0;
  for (size_t i = 0; i < count; i++)
    for (size_t at = 0, size; at < updates[i].size; at += SIZE_BYTES + size) {
      size = tl_load_le(updates[i].bytes + at, SIZE_BYTES);
      send_message(self, updates[i].bytes + at + SIZE_BYTES, size, now);
    }
  const component_client *client = self->state;
  if (tl_server_now(self->server) - client->sent_at >= HEARTBEAT_SECONDS) send_heartbeat(self);
}

/* Reads the data as that type of component, if it has the right size. Returns how many values that gave. */
static size_t read_as(tl_component_type type, const tl_named_data *input, tl_field_value *values) {
  tl_component component;
  if (tl_component_decode(type, input->data, input->data_size, &component, NULL) != TL_OK) return 0;
  unsigned count = (unsigned)(first_field[type + 1] - first_field[type]);
  for (unsigned member = 0; member < count; member++)
    values[member] = (tl_field_value){fields[first_field[type] + member].name, member_of(&component, member)};
  return count;
}

/* A command is the input of the same name. Its data has no type, so it is read as every component that it could be, and
 * the mapping chooses. If there is no such input, the command writes the component of that name to the avatar. */
static bool receive(tl_dialect_client *self, const uint8_t *bytes, size_t size) {
  tl_input_command command;
  if (tl_input_command_decode(bytes, size, &command, NULL) != TL_OK) return false;
  const tl_named_data *input = &command.input;
  char name[TL_NAME_MAX + 1] = {0};
  if (input->name_size > TL_NAME_MAX || memchr(input->name, 0, input->name_size)) return false;
  memcpy(name, input->name, input->name_size);
  const tl_schema *types = tl_host_settings(self->host)->inputs;
  const tl_kind *type = types ? tl_schema_find(types, name) : NULL;
  tl_field_value values[TL_COUNT(fields)];
  size_t count = 0;
  for (tl_component_type as = 0; as <= TL_COMPONENT_ITEM; as++)
    if (type || !strcmp(name, tl_component_name(as))) count += read_as(as, input, values + count);
  if (!type) {
    const tl_player *player = tl_player_of(self->session);
    if (count && tl_dialect_client_write(self, player->avatar_id, values, count) != TL_ANSWER_DONE)
      tl_dialect_client_restate(self, player->avatar_id);
    return count;
  }
  values[count++] =
      (tl_field_value){"data", {TL_VALUE_BYTES, (uint32_t)input->data_size, .as.bytes = (const char *)input->data}};
  tl_input_result result = tl_dialect_client_queue_inputs(self, type, values, count, command.sequence);
  return tl_dialect_client_commit_inputs(self, result) != TL_INPUT_UNMAPPED;
}

const tl_dialect_kind tl_component_dialect = {.name = "component",
                                              .transport = TL_TCP,
                                              .has_single_reads = true,
                                              .is_paced = true,
                                              .message_max = MESSAGE_MAX,
                                              .fields = fields,
                                              .state_size = sizeof(component_client),
                                              .encode = encode,
                                              .count_messages = count_messages,
                                              .send = send_updates,
                                              .receive = receive};
