/* Encodes and decodes the component format: its nine components, state updates and input commands. */
#include "formats/components.h"

#include "formats/size_checks.h"

enum { COMMAND_HEADER = 20, NAME_LENGTH = 2, DATA_LENGTH = TL_NAMED_DATA_LENGTH_BYTES - NAME_LENGTH };

TL_INLINE tl_status add_size(const tl_named_data *item, size_t *total, tl_error *error) {
  TL_TRY(tl_check_count("bytes in a name", item->name_size, UINT16_MAX, error));
  TL_TRY(tl_check_count("bytes of data", item->data_size, UINT32_MAX, error));
  if (TL_ADD_OVERFLOWS(*total, (uint64_t)item->name_size + item->data_size + TL_NAMED_DATA_LENGTH_BYTES, total))
    return tl_fail(error, TL_LIMIT, "the message is larger than memory");
  return TL_OK;
}

/* Names and data are mostly short, and two overlapping moves cost less than a call to memcpy. */
TL_INLINE uint8_t *copy(uint8_t *to, const void *source, size_t size) {
  const uint8_t *from = source;
  if (size >= 8 && size <= 16) {
    memcpy(to, from, 8);
    memcpy(to + size - 8, from + size - 8, 8);
  } else if (size >= 4 && size < 8) {
    memcpy(to, from, 4);
    memcpy(to + size - 4, from + size - 4, 4);
  } else if (size) {
    memcpy(to, from, size);
  }
  return to + size;
}

TL_INLINE uint8_t *store_item(uint8_t *at, tl_named_data item) {
  tl_store_le(at, item.name_size, NAME_LENGTH);
  at = copy(at + NAME_LENGTH, item.name, item.name_size);
  tl_store_le(at, item.data_size, DATA_LENGTH);
  return copy(at + DATA_LENGTH, item.data, item.data_size);
}

TL_INLINE tl_status load_item(const uint8_t **cursor, const uint8_t *end, tl_named_data *item, tl_error *error) {
  const uint8_t *at = *cursor;
  TL_TRY(tl_check_present("a name's length", NAME_LENGTH, (size_t)(end - at), error));
  size_t name_size = (size_t)tl_load_le(at, NAME_LENGTH);
  const uint8_t *name = at + NAME_LENGTH;
  TL_TRY(tl_check_present("a name", name_size, (size_t)(end - name), error));
  at = name + name_size;
  TL_TRY(tl_check_present("the data's length", DATA_LENGTH, (size_t)(end - at), error));
  size_t data_size = (size_t)tl_load_le(at, DATA_LENGTH);
  const uint8_t *data = at + DATA_LENGTH;
  TL_TRY(tl_check_present("the data", data_size, (size_t)(end - data), error));
  *item = (tl_named_data){(const char *)name, name_size, data, data_size};
  *cursor = data + data_size;
  return TL_OK;
}

tl_status tl_state_update_encode(const tl_state_update *update, uint8_t *bytes, size_t room, size_t *size,
                                 tl_error *error) {
  size_t count = update->count, total = TL_STATE_UPDATE_HEADER_BYTES;
  const tl_named_data *components = update->components;
  TL_TRY(tl_check_count("components", count, UINT16_MAX, error));
  for (size_t i = 0; i < count; i++) TL_TRY(add_size(&components[i], &total, error));
  TL_TRY(tl_check_room("the state update", total, room, size, error));
  tl_state_update_stamp(bytes, update->timestamp, update->sequence);
  tl_store_le(bytes + 8, update->entity_id, 8);
  bytes[16] = update->priority;
  tl_store_le(bytes + 21, count, 2);
  uint8_t *at = bytes + TL_STATE_UPDATE_HEADER_BYTES;
  for (size_t i = 0; i < count; i++) at = store_item(at, components[i]);
  return TL_OK;
}

tl_status tl_state_update_decode(const uint8_t *bytes, size_t size, tl_state_update *update, tl_named_data *components,
                                 size_t capacity, tl_error *error) {
  TL_TRY(tl_check_present("a state update's header", TL_STATE_UPDATE_HEADER_BYTES, size, error));
  size_t count = (size_t)tl_load_le(bytes + 21, 2);
  TL_TRY(tl_check_present("a state update of this count",
                          TL_STATE_UPDATE_HEADER_BYTES + count * TL_NAMED_DATA_LENGTH_BYTES, size, error));
  TL_TRY(tl_check_count("components", count, capacity, error));
  const uint8_t *at = bytes + TL_STATE_UPDATE_HEADER_BYTES;
  for (size_t i = 0; i < count; i++) TL_TRY(load_item(&at, bytes + size, &components[i], error));
  *update = (tl_state_update){.timestamp = tl_load_le(bytes, 8),
                              .entity_id = tl_load_le(bytes + 8, 8),
                              .priority = bytes[16],
                              .sequence = (uint32_t)tl_load_le(bytes + 17, 4),
                              .components = components,
                              .count = count};
  return TL_OK;
}

tl_status tl_input_command_encode(const tl_input_command *command, uint8_t *bytes, size_t room, size_t *size,
                                  tl_error *error) {
  size_t total = COMMAND_HEADER;
  TL_TRY(add_size(&command->input, &total, error));
  TL_TRY(tl_check_room("the input command", total, room, size, error));
  tl_store_le(bytes, command->player_id, 8);
  tl_store_le(bytes + 8, command->timestamp, 8);
  tl_store_le(bytes + 16, command->sequence, 4);
  store_item(bytes + COMMAND_HEADER, command->input);
  return TL_OK;
}

tl_status tl_input_command_decode(const uint8_t *bytes, size_t size, tl_input_command *command, tl_error *error) {
  TL_TRY(tl_check_present("an input command", COMMAND_HEADER + TL_NAMED_DATA_LENGTH_BYTES, size, error));
  const uint8_t *at = bytes + COMMAND_HEADER;
  TL_TRY(load_item(&at, bytes + size, &command->input, error));
  command->player_id = tl_load_le(bytes, 8);
  command->timestamp = tl_load_le(bytes + 8, 8);
  command->sequence = (uint32_t)tl_load_le(bytes + 16, 4);
  return TL_OK;
}

/* A component's bytes are those of its member of the union. */
static const struct {
  const char *name;
  size_t size;
} component_types[] = {
    [TL_COMPONENT_POSITION] = {"position", 16}, [TL_COMPONENT_VELOCITY] = {"velocity", 16},
    [TL_COMPONENT_HEALTH] = {"health", 16},     [TL_COMPONENT_STATS] = {"stats", 24},
    [TL_COMPONENT_TEAM] = {"team", 8},          [TL_COMPONENT_LEVEL] = {"level", 8},
    [TL_COMPONENT_INPUT] = {"input", 2},        [TL_COMPONENT_ATTACK] = {"attack", 8},
    [TL_COMPONENT_ITEM] = {"item", 8},
};

const char *tl_component_name(tl_component_type type) {
  return (size_t)type < TL_COUNT(component_types) ? component_types[type].name : NULL;
}

static tl_status check_type(tl_component_type type, tl_error *error) {
  return tl_component_name(type) ? TL_OK : tl_fail(error, TL_INVALID, "there is no component type %d", (int)type);
}

tl_status tl_component_encode(const tl_component *component, uint8_t *bytes, size_t room, size_t *size,
                              tl_error *error) {
  TL_TRY(check_type(component->type, error));
  size_t needed = component_types[component->type].size;
  TL_TRY(tl_check_room(component_types[component->type].name, needed, room, size, error));
  memcpy(bytes, &component->as, needed);
  return TL_OK;
}

tl_status tl_component_decode(tl_component_type type, const uint8_t *bytes, size_t size, tl_component *component,
                              tl_error *error) {
  TL_TRY(check_type(type, error));
  if (size != component_types[type].size)
    return tl_fail(error, TL_INVALID, "wrong length: %s takes %zu bytes, not %zu", component_types[type].name,
                   component_types[type].size, size);
  *component = (tl_component){.type = type};
  memcpy(&component->as, bytes, size);
  return TL_OK;
}
