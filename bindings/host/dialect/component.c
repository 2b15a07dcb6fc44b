/* The component protocol: state updates go out, and input commands come in. */

#include "host/dialect/dialect.h"
#include "tidelock/formats.h"

#define DATA_PREFIX "data."
#define SEQUENCE_NAME "input_sequence"

enum {
  MESSAGE_MAX = 4096,
  USUAL_PRIORITY = 128,
  TYPES = TL_COMPONENT_ITEM + 1,
  HEAD_BYTES = 23,
  SEQUENCE_AT = 17,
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
  size_t count, size;
  uint8_t data[TYPES][TL_COMPONENT_BYTES_MAX];
} parts;

/* A client drops a connection that announces a longer message. */
static void add_part(parts *all, const char *name, const void *data, size_t size) {
  size_t cost = LENGTH_BYTES + strlen(name) + size;
  if (all->size + cost > MESSAGE_MAX) return;
  all->list[all->count++] = (tl_named_data){name, strlen(name), data, size};
  all->size += cost;
}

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

static bool encode(const tl_foreigner *self, const tl_news *news, tl_bytes *out) {
  parts all;
  all.count = 0;
  all.size = HEAD_BYTES;
  uint32_t processed = (uint32_t)self->processed;
  if (news->type != TL_NEWS_LEAVE) {
    for (tl_component_type type = 0; type <= TL_COMPONENT_ITEM; type++) add_component(&all, news, type);
    if (news->is_avatar && self->has_processed) add_part(&all, SEQUENCE_NAME, &processed, sizeof processed);
    for (const tl_told_field *told = news->fields; told < news->fields + news->count; told++)
      if (told->has_changed && !strncmp(told->name, DATA_PREFIX, strlen(DATA_PREFIX)))
        add_part(&all, told->name + strlen(DATA_PREFIX), told->value.as.bytes, told->value.count);
    if (!all.count) return true;
  }
  tl_state_update update = {
      .entity_id = news->id, .priority = USUAL_PRIORITY, .components = all.list, .count = all.count};
  if (!tl_reserve(&self->host->memory, out, out->count + all.size)) return false;
  if (tl_state_update_encode(&update, out->items + out->count, all.size, &all.size, NULL) == TL_OK)
    out->count += (uint32_t)all.size;
  return true;
}

static void send_updates(tl_foreigner *self, tl_piece *pieces, size_t count) {
  int64_t now = count ? tl_unix_nanoseconds() : 0;
  for (size_t i = 0; i < count; i++, self->book->sequence++) {
    memcpy(pieces[i].bytes, &now, sizeof now);
    memcpy(pieces[i].bytes + SEQUENCE_AT, &self->book->sequence, sizeof self->book->sequence);
    tl_foreigner_send(self, pieces[i].bytes, pieces[i].size);
  }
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
static bool take_command(tl_foreigner *self, const tl_input_command *command) {
  const tl_named_data *input = &command->input;
  char name[TL_NAME_MAX + 1] = {0};
  if (input->name_size > TL_NAME_MAX || memchr(input->name, 0, input->name_size)) return false;
  memcpy(name, input->name, input->name_size);
  const tl_kind *type = self->host->input_types ? tl_schema_find(self->host->input_types, name) : NULL;
  tl_field_value values[TL_COUNT(fields)];
  size_t count = 0;
  for (tl_component_type as = 0; as <= TL_COMPONENT_ITEM; as++)
    if (type || !strcmp(name, tl_component_name(as))) count += read_as(as, input, values + count);
  if (!type) {
    if (count && tl_foreigner_write(self, self->session->avatar_id, values, count) != TL_ANSWER_DONE)
      tl_foreigner_restate(self, self->session->avatar_id);
    return count;
  }
  values[count++] =
      (tl_field_value){"data", {TL_VALUE_BYTES, (uint32_t)input->data_size, .as.bytes = (const char *)input->data}};
  return tl_foreigner_command(self, type, values, count, command->sequence) != TL_INPUT_UNMAPPED;
}

static void take(tl_foreigner *self, const uint8_t *bytes, size_t size) {
  tl_input_command command;
  self->host->replicator.stats.malformed +=
      tl_input_command_decode(bytes, size, &command, NULL) != TL_OK || !take_command(self, &command);
}

const tl_dialect_kind tl_component_dialect = {.name = "component",
                                              .transport = TL_TCP,
                                              .message_max = MESSAGE_MAX,
                                              .rate_max = 1000,
                                              .fields = fields,
                                              .encode = encode,
                                              .send = send_updates,
                                              .take = take};
