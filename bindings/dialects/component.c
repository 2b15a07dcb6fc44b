/* The component protocol: state updates go out, and input commands come in. A piece is one or more updates of an
 * entity, each after its size. */

#include "base/little_endian.h"
#include "dialects/dialect.h"
#include "tidelock/formats.h"

#define DATA_PREFIX "data."
#define SEQUENCE_NAME "input_sequence"
/* A client gives up after 10 silent seconds. A small budget needs a silent one now and then, for what exceeds it. */
#define HEARTBEAT_SECONDS 2.0

enum {
  MESSAGE_MAX = 4096,
  USUAL_PRIORITY = 128,
  TYPES = TL_COMPONENT_ITEM + 1,
  HEAD_BYTES = 23,
  SEQUENCE_AT = 17,
  SIZE_BYTES = 2,
  LENGTH_BYTES = 6, /* of a component's name and data together */
  TOLD = TL_IN_KINDS | TL_IN_EVENTS,
  ANYWHERE = TOLD | TL_IN_INPUTS
};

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
                                         {DATA_PREFIX, TL_SHAPE_TEXT, TOLD},
                                         {"data", TL_SHAPE_TEXT, TL_IN_INPUTS},
                                         {0}};

/* Where each component's members start in that list. */
static const uint8_t first_field[TYPES + 1] = {0, 1, 2, 4, 7, 8, 10, 12, 13, 14};

typedef struct component_client {
  double sent_at;
} component_client;

static void put_member(const tl_news *news, const tl_told_field *told, unsigned member, tl_component *component) {
  int64_t integer = tl_news_integer(news, told->name, 0);
  switch (component->type) {
    case TL_COMPONENT_POSITION:
    case TL_COMPONENT_VELOCITY:
      memcpy(component->as.numbers, told->value.as.vector, sizeof component->as.numbers);
      break;
    case TL_COMPONENT_HEALTH:
    case TL_COMPONENT_STATS: component->as.numbers[member] = tl_news_number(news, told->name, 0); break;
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

typedef struct parts {
  tl_named_data list[TYPES + 1 + TL_FIELDS_MAX];
  size_t count;
  uint8_t data[TYPES][TL_COMPONENT_BYTES_MAX];
} parts;

static void add_part(parts *all, const char *name, const void *data, size_t size) {
  all->list[all->count++] = (tl_named_data){name, strlen(name), data, size};
}

static size_t size_of(const tl_named_data *part) { return LENGTH_BYTES + part->name_size + part->data_size; }

static void add_component(parts *all, const tl_news *news, tl_component_type type) {
  tl_component component = {.type = type};
  bool has_changed = false;
  for (unsigned f = first_field[type]; f < first_field[type + 1]; f++) {
    const tl_told_field *told = tl_news_field(news, fields[f].name);
    if (told) {
      put_member(news, told, f - first_field[type], &component);
      has_changed |= told->has_changed;
    }
  }
  size_t size;
  if (has_changed && tl_component_encode(&component, all->data[type], TL_COMPONENT_BYTES_MAX, &size, NULL) == TL_OK)
    add_part(all, tl_component_name(type), all->data[type], size);
}

static void add_data(parts *all, tl_field_map *map, const tl_told_field *told) {
  add_part(all, told->name + strlen(DATA_PREFIX), told->value.as.bytes, told->value.count);
  size_t size = HEAD_BYTES + size_of(&all->list[all->count - 1]);
  if (size > map->update_max) map->oversize = told->name;
  if (size > MESSAGE_MAX) all->count--;
}

/* The parts go in as few updates as will hold them, or in one if there are none. */
static bool put_updates(const tl_dialect_client *self, tl_id id, const parts *all, tl_bytes *out) {
  const tl_named_data *part = all->list, *end = part + all->count;
  do {
    tl_state_update update = {.entity_id = id, .priority = USUAL_PRIORITY, .components = part};
    size_t size = HEAD_BYTES;
    for (; part != end && (!update.count || size + size_of(part) <= self->map->update_max); update.count++)
      size += size_of(part++);
    if (!tl_reserve(tl_host_memory(self->host), out, out->count + SIZE_BYTES + size)) return false;
    uint8_t *at = out->items + out->count;
    tl_store_le(at, size, SIZE_BYTES);
    if (tl_state_update_encode(&update, at + SIZE_BYTES, size, &size, NULL) == TL_OK)
      out->count += (uint32_t)(SIZE_BYTES + size);
  } while (part != end);
  return true;
}

static bool encode(const tl_dialect_client *self, const tl_news *news, tl_bytes *out) {
  parts all;
  all.count = 0;
  uint32_t processed = (uint32_t)self->processed;
  if (news->type != TL_UPDATE_LEAVE) {
    for (tl_component_type type = 0; type <= TL_COMPONENT_ITEM; type++) add_component(&all, news, type);
    if (news->is_avatar && self->has_processed) add_part(&all, SEQUENCE_NAME, &processed, sizeof processed);
    for (const tl_told_field *told = news->fields; told < news->fields + news->count; told++)
      if (told->has_changed && !strncmp(told->name, DATA_PREFIX, strlen(DATA_PREFIX))) add_data(&all, self->map, told);
    if (!all.count) return true;
  }
  return put_updates(self, news->id, &all, out);
}

static uint32_t count_messages(const uint8_t *bytes, size_t size) {
  uint32_t count = 0;
  for (size_t at = 0; at < size; at += SIZE_BYTES + tl_load_le(bytes + at, SIZE_BYTES)) count++;
  return count;
}

static void send_update(tl_dialect_client *self, uint8_t *bytes, size_t size, int64_t timestamp) {
  tl_store_le(bytes, (uint64_t)timestamp, sizeof timestamp);
  tl_store_le(bytes + SEQUENCE_AT, self->map->sequence++, sizeof self->map->sequence);
  tl_dialect_client_send(self, bytes, size);
  ((component_client *)self->state)->sent_at = tl_server_now(tl_host_server(self->host));
}

/* An update of entity 0 with no components, which is what the format's own server sends on every tick. */
static void send_heartbeat(tl_dialect_client *self) {
  uint8_t bytes[HEAD_BYTES];
  size_t size;
  if (tl_state_update_encode(&(tl_state_update){.priority = USUAL_PRIORITY}, bytes, sizeof bytes, &size, NULL) == TL_OK)
    send_update(self, bytes, size, tl_unix_nanoseconds());
}

static void send_updates(tl_dialect_client *self, tl_encoded_update *pieces, size_t count) {
  int64_t now = count ? tl_unix_nanoseconds() : 0;
  for (const tl_encoded_update *piece = pieces; count; count--, piece++)
    for (size_t at = 0, size; at < piece->size; at += SIZE_BYTES + size) {
      size = tl_load_le(piece->bytes + at, SIZE_BYTES);
      send_update(self, piece->bytes + at + SIZE_BYTES, size, now);
    }
  if (tl_server_now(tl_host_server(self->host)) - ((component_client *)self->state)->sent_at >= HEARTBEAT_SECONDS)
    send_heartbeat(self);
}

/* Adds the component's members, if the data has its size. */
static size_t read_as(tl_component_type type, const tl_named_data *input, tl_field_value *values) {
  tl_component component;
  if (tl_component_decode(type, input->data, input->data_size, &component, NULL) != TL_OK) return 0;
  unsigned count = (unsigned)(first_field[type + 1] - first_field[type]);
  for (unsigned member = 0; member < count; member++)
    values[member] = (tl_field_value){fields[first_field[type] + member].name, member_of(&component, member)};
  return count;
}

/* The data does not say what it is, so it is offered as all that it could be, and the mapping chooses. */
static bool take_command(tl_dialect_client *self, const tl_input_command *command) {
  const tl_named_data *input = &command->input;
  char name[TL_NAME_MAX + 1] = {0};
  if (input->name_size > TL_NAME_MAX || memchr(input->name, 0, input->name_size)) return false;
  memcpy(name, input->name, input->name_size);
  const tl_kind *type =
      tl_host_settings(self->host)->inputs ? tl_schema_find(tl_host_settings(self->host)->inputs, name) : NULL;
  tl_field_value values[TL_COUNT(fields)];
  size_t count = 0;
  for (tl_component_type as = 0; as <= TL_COMPONENT_ITEM; as++)
    if (type || !strcmp(name, tl_component_name(as))) count += read_as(as, input, values + count);
  if (!type) {
    if (count && tl_dialect_client_write(self, tl_player_of(self->session)->avatar_id, values, count) != TL_ANSWER_DONE)
      tl_dialect_client_restate(self, tl_player_of(self->session)->avatar_id);
    return count;
  }
  values[count++] =
      (tl_field_value){"data", {TL_VALUE_BYTES, (uint32_t)input->data_size, .as.bytes = (const char *)input->data}};
  return tl_dialect_client_command(self, type, values, count, command->sequence) != TL_INPUT_UNMAPPED;
}

static void take(tl_dialect_client *self, const uint8_t *bytes, size_t size) {
  tl_input_command command;
  tl_host_counters(self->host)->malformed +=
      tl_input_command_decode(bytes, size, &command, NULL) != TL_OK || !take_command(self, &command);
}

const tl_dialect_kind tl_component_dialect = {.name = "component",
                                              .transport = TL_TCP,
                                              .has_single_reads = true,
                                              .is_paced = true,
                                              .message_max = MESSAGE_MAX,
                                              .rate_max = 1000,
                                              .fields = fields,
                                              .state_size = sizeof(component_client),
                                              .encode = encode,
                                              .count_messages = count_messages,
                                              .send = send_updates,
                                              .take = take};
