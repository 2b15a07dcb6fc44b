/* Applies what an actor's owner sends: the actor's state in revision 1, and keys, actions and the mouse in revision 2.
 * It also keeps the echo filters. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "dialects/actor/actor.h"

/* Values. A vector is an object of x, y, z and w, and a ref is an actor's id. */

tl_id tl_actor_id(const json_t *string) {
  tl_id id = json_is_string(string) ? strtoull(json_string_value(string), NULL, 10) : 0;
  char text[24];
  snprintf(text, sizeof text, "%" PRIu64, id);
  return tl_actor_is_text(string, text) ? id : 0;
}

static tl_value read_vector(const json_t *object, unsigned width) {
  static const char *const axes[TL_WIDTH_MAX] = {"x", "y", "z", "w"};
  tl_value value = {.type = TL_VALUE_VECTOR};
  for (; value.count < width && json_is_number(json_object_get(object, axes[value.count])); value.count++)
    value.as.vector[value.count] = tl_actor_number(object, axes[value.count]);
  return value;
}

/* How many values read_value may need for the items of arrays and objects. */
static size_t count_items(json_t *json) {
  size_t count = json_array_size(json) + 2 * json_object_size(json);
  const char *key;
  json_t *item;
  for (size_t i = 0; i < json_array_size(json); i++) count += count_items(json_array_get(json, i));
  json_object_foreach(json, key, item) count += count_items(item);
  return count;
}

/* Items go in `*room`, which moves past them. A value of the wrong type is passed on, for its field to refuse. */
static tl_value read_value(const tl_field *field, json_t *json, bool is_element, tl_value **room) {
  if (json_is_null(json)) return (tl_value){.type = TL_VALUE_NIL};
  if (json_is_boolean(json)) return tl_bool(json_is_true(json));
  if (json_is_integer(json)) return tl_int(json_integer_value(json));
  if (json_is_real(json)) return tl_number(json_real_value(json));
  if (field->scalar_class == TL_CLASS_REF && tl_actor_id(json)) return tl_int((int64_t)tl_actor_id(json));
  if (json_is_string(json))
    return (tl_value){TL_VALUE_BYTES, (uint32_t)json_string_length(json), .as.bytes = json_string_value(json)};
  if (json_is_object(json) && is_element && field->width > 1) return read_vector(json, field->width);
  tl_value *items = *room, *next = items;
  size_t length = json_array_size(json), pairs = json_object_size(json);
  const char *key;
  json_t *item;
  *room += length + 2 * pairs;
  for (size_t i = 0; i < length; i++) *next++ = read_value(field, json_array_get(json, i), true, room);
  json_object_foreach(json, key, item) {
    *next++ = tl_string(key);
    *next++ = read_value(field, item, true, room);
  }
  return (tl_value){json_is_array(json) ? TL_VALUE_LIST : TL_VALUE_MAP, (uint32_t)(length + pairs), .as.items = items};
}

/* Echo filters. */

/* An unused filter, or else the one that was least recently used. */
static tl_echo_filter *spare_filter(tl_actor_client *client) {
  if (client->filter_count < TL_ACTOR_FILTERS_MAX) return &client->filters[client->filter_count++];
  tl_echo_filter *oldest = client->filters;
  for (uint32_t i = 1; i < client->filter_count; i++)
    if (client->filters[i].used_tick < oldest->used_tick) oldest = &client->filters[i];
  return oldest;
}

/* Records a message in its actor's filter, which is added if there is none. */
static tl_echo_filter *note_message(tl_dialect_client *self, tl_id id, const json_t *message, bool is_by_input) {
  tl_echo_filter *filter = tl_echo_filter_find(self, id);
  if (!filter) *(filter = spare_filter(self->state)) = (tl_echo_filter){.id = id};
  filter->used_tick = self->world->tick;
  filter->sequence = (uint64_t)tl_actor_number(message, "sequence");
  filter->is_by_input = is_by_input;
  return filter;
}

static uint32_t hash_field(const tl_world *world, const tl_entity *entity, uint64_t index) {
  const tl_field *field = &tl_kind_of(world, entity)->fields.items[index];
  const tl_lane *lanes = entity->lanes + field->lane;
  if (!tl_is_bulk(field->type)) return (uint32_t)tl_hash_bytes(lanes, field->width * sizeof *lanes);
  return lanes->blob ? (uint32_t)tl_hash_bytes(lanes->blob->bytes, lanes->blob->size) : 0;
}

/* Has the host's values of these fields sent to the client. They may be back at what was last sent, in which case the
 * scheduler sees no change; so the actor is restated. */
static void correct(tl_dialect_client *self, tl_echo_filter *filter, uint64_t fields) {
  filter->suppressed &= ~fields;
  if (fields) tl_dialect_client_restate(self, filter->id);
}

/* An actor that has gone or has a new owner is spawned anew for the client, so its filter and sequence are dropped. */
void tl_echo_filters_review(tl_dialect_client *self, bool corrects_all) {
  tl_actor_client *client = self->state;
  for (uint32_t i = client->filter_count; i--;) {
    tl_echo_filter *filter = &client->filters[i];
    if (corrects_all) correct(self, filter, UINT64_MAX);
    uint32_t index = tl_world_find(self->world, filter->id);
    const tl_entity *entity = &self->world->entities.items[index];
    if (!index || entity->born > filter->used_tick || entity->owned_since > filter->used_tick) {
      *filter = client->filters[--client->filter_count];
      continue;
    }
    TL_EACH_BIT (f, filter->suppressed)
      if (filter->hashes[f] != hash_field(self->world, entity, f)) correct(self, filter, TL_BIT(f));
  }
}

/* Revision 1: state. */

typedef struct actor_state {
  tl_field_value values[TL_FIELDS_MAX];
  unsigned fields[TL_FIELDS_MAX]; /* the index in the kind that each value is mapped to */
  size_t count;
} actor_state;

static void read_state(const tl_field_map *map, const tl_kind *kind, json_t *json, tl_value *room, actor_state *state) {
  size_t count;
  state->count = 0;
  for (const tl_field_map_entry *entry = tl_field_map_entries(map, kind, &count); count; count--, entry++) {
    const tl_field *field = &kind->fields.items[entry->field];
    const char *property = tl_after_prefix(TL_ACTOR_PROPERTY, entry->name);
    json_t *delta = json_object_get(json_object_get(json, "deltaState"), property ? property : entry->name);
    tl_value value;
    if (!strcmp(entry->name, "position"))
      value = read_vector(json_object_get(json, "position"), 2);
    else if (!strcmp(entry->name, "rotation"))
      value = tl_number(tl_actor_angle(tl_actor_number(json, "rotation"), 2 * TL_PI, 360));
    else if (delta)
      value = read_value(field, delta, !tl_is_collection(field->type), &room);
    else
      continue;
    state->fields[state->count] = entry->field;
    state->values[state->count++] = (tl_field_value){entry->name, value};
  }
}

static bool is_near(const tl_field *field, double given, double current) {
  return fabs(field->circle ? remainder(given - current, 360) : given - current) * field->per_unit <= 0.501;
}

/* Whether the host has what was given, to the field's step. Lists and maps are not compared, and so are sent back. */
static bool matches(const tl_field *field, const tl_value *given, const tl_value *current) {
  if (current->type == TL_VALUE_NUMBER && given->type == TL_VALUE_INT)
    return is_near(field, (double)given->integer, current->as.number);
  if (current->type != given->type) return false;
  if (given->type == TL_VALUE_BOOL || given->type == TL_VALUE_INT) return given->integer == current->integer;
  if (given->type == TL_VALUE_NUMBER) return is_near(field, given->as.number, current->as.number);
  if (given->type == TL_VALUE_BYTES)
    return given->count == current->count && !memcmp(given->as.bytes, current->as.bytes, given->count);
  for (uint32_t i = 0; given->type == TL_VALUE_VECTOR && i < given->count; i++)
    if (!is_near(field, given->as.vector[i], current->as.vector[i])) return false;
  return given->type < TL_VALUE_LIST;
}

/* After a write, suppresses the fields that are as the client gave them, and corrects those that are not. */
static void filter_write(tl_dialect_client *self, tl_echo_filter *filter, const actor_state *given, bool is_exact) {
  uint32_t index = tl_world_find(self->world, filter->id);
  if (!index) return;
  const tl_entity *entity = &self->world->entities.items[index];
  const tl_state *current = is_exact ? NULL : tl_host_get(self->host, filter->id);
  uint64_t differing = 0;
  for (size_t i = 0; i < given->count; i++) {
    unsigned f = given->fields[i];
    const tl_field *field = &tl_kind_of(self->world, entity)->fields.items[f];
    filter->suppressed |= TL_BIT(f);
    filter->hashes[f] = hash_field(self->world, entity, f);
    if (!is_exact && !matches(field, &given->values[i].value, tl_state_field(current, field->name)))
      differing |= TL_BIT(f);
  }
  correct(self, filter, differing);
}

static void refuse_state(tl_dialect_client *self, const json_t *message, tl_answer answer) {
  if (answer == TL_ANSWER_RATE_LIMITED)
    return tl_actor_refuse(self, message, "RATE_LIMITED", "more updates than the game allows");
  if (answer == TL_ANSWER_UNKNOWN_ACTOR)
    return tl_actor_refuse(self, message, "UNKNOWN_ACTOR", "the state names an actor that there is not");
  if (answer == TL_ANSWER_STALE)
    return tl_actor_refuse(self, message, "INVALID_STATE", "the server has changed the actor since");
  tl_actor_refuse(self, message, "INVALID_STATE", "the game does not allow that state");
}

void tl_actor_apply_state(tl_dialect_client *self, tl_id id, json_t *message) {
  TL_ASSERT(tl_world_find(self->world, id));
  const tl_kind *kind = tl_kind_of(self->world, &self->world->entities.items[tl_world_find(self->world, id)]);
  json_t *json = json_object_get(message, "state");
  tl_bytes *room = &self->endpoint->scratch;
  if (!tl_reserve(self->memory, room, count_items(json) * sizeof(tl_value)))
    return tl_dialect_client_drop(self, "out of memory");
  actor_state given;
  read_state(&self->endpoint->map, kind, json, (tl_value *)room->items, &given);
  tl_answer answer = tl_dialect_client_write(self, id, given.values, given.count);
  tl_echo_filter *filter = note_message(self, id, message, false);
  if (answer > TL_ANSWER_CONFLICT) {
    correct(self, filter, UINT64_MAX);
    return refuse_state(self, message, answer);
  }
  filter_write(self, filter, &given, answer == TL_ANSWER_DONE);
  tl_actor_acknowledge(self, message);
}

/* Revision 2: inputs. */

/* A frame longer than this counts as one tick, so that jitter costs a client at the host's rate no input. */
#define SHORT_FRAME_TICKS 0.9
/* A frame that is kept before its time is made up for by merging later ones, but by no more than this. */
#define OWED_TICKS_MAX 1.5

/* The fixed values are deltaTime and the mouse's three. */
enum { INPUTS_MAX = 120, FIXED_VALUES = 4 };

static bool lists(const json_t *object, const char *key, const char *name) {
  const json_t *array = json_object_get(object, key);
  for (size_t i = 0; i < json_array_size(array); i++)
    if (tl_actor_is_text(json_array_get(array, i), name)) return true;
  return false;
}

static uint64_t add_to_hash(uint64_t hash, int64_t value) { return (hash ^ (uint64_t)value) * 0x100000001b3 + 1; }

/* Also adds the key to `after` if it stays down. A key pressed and released within one input is down for that input. */
static bool is_down(const tl_actor_keys *before, const json_t *keys, const char *key, tl_actor_keys *after) {
  bool is_pressed = lists(keys, "pressed", key), is_released = lists(keys, "released", key), was_held = false;
  for (uint32_t i = 0; i < before->count; i++) was_held |= before->names[i] == key;
  after->has_repeated |= is_pressed && was_held;
  after->has_released |= is_released;
  bool lists_all = before->has_repeated && !before->has_released;
  bool is_held = (is_pressed || (was_held && !lists_all)) && !is_released;
  if (is_held && after->count < TL_ACTOR_HELD_MAX) after->names[after->count++] = key;
  return is_pressed || is_held;
}

/* Gives a value for each mapped key and action, and returns how many there are. */
static size_t read_keys(tl_dialect_client *self, const json_t *input, tl_field_value *values) {
  const tl_field_map *map = &self->endpoint->map;
  tl_actor_keys *held = &tl_actor_client_of(self)->held, before = *held;
  size_t count = 0;
  held->count = 0;
  for (const tl_field_map_entry *entry = map->items; entry != map->items + map->count; entry++) {
    const char *name = entry->name, *key = tl_after_prefix(TL_ACTOR_KEY, name);
    const char *action = tl_after_prefix(TL_ACTOR_ACTION, name);
    if (!key && !action) continue;
    bool is_on = key ? is_down(&before, json_object_get(input, "keys"), key, held) : lists(input, "actions", action);
    values[count++] = (tl_field_value){name, tl_bool(is_on)};
  }
  return count;
}

/* The server applies one input a tick, so those of a faster display would pile up. A short frame is therefore merged
 * into the next, unless it presses or releases something. */
static tl_input_result queue_frame(tl_dialect_client *self, const json_t *input, tl_field_value *values,
                                   uint64_t sequence) {
  tl_actor_frames *frames = &tl_actor_client_of(self)->frames;
  const json_t *mouse = json_object_get(input, "mouse");
  double seconds = tl_actor_number(input, "deltaTime"), ticks = seconds * tl_host_settings(self->host)->tick_rate;
  frames->ticks += ticks > 0 && ticks < SHORT_FRAME_TICKS ? ticks : 1;
  frames->delta_time += seconds;
  frames->mouse_delta[0] += tl_actor_number(mouse, "deltaX");
  frames->mouse_delta[1] += tl_actor_number(mouse, "deltaY");

  size_t count = read_keys(self, input, values);
  int64_t buttons = (int64_t)tl_actor_number(mouse, "buttons");
  uint64_t pressed = add_to_hash(0, buttons);
  for (size_t i = 0; i < count; i++) pressed = add_to_hash(pressed, values[i].value.integer);
  if (frames->ticks < 0.5 && pressed == frames->pressed) return TL_INPUT_UNMAPPED;

  values[count++] = (tl_field_value){"deltaTime", tl_number(frames->delta_time)};
  if (json_is_object(mouse)) {
    values[count++] = (tl_field_value){"mouse.position", read_vector(json_object_get(mouse, "position"), 2)};
    values[count++] = (tl_field_value){"mouse.buttons", tl_int(buttons)};
    values[count++] = (tl_field_value){"mouse.delta", tl_vec2(frames->mouse_delta[0], frames->mouse_delta[1])};
  }
  *frames = (tl_actor_frames){.ticks = fmax(frames->ticks - 1, -OWED_TICKS_MAX), .pressed = pressed};
  return tl_dialect_client_queue_inputs(self, NULL, values, count, sequence);
}

/* Only the last input gets the message's sequence. UNMAPPED means that no input came of the message. */
static tl_input_result queue_frames(tl_dialect_client *self, const json_t *inputs, uint64_t previous,
                                    uint64_t sequence) {
  tl_bytes *room = &self->endpoint->scratch;
  if (!tl_reserve(self->memory, room, (self->endpoint->map.count + FIXED_VALUES) * sizeof(tl_field_value)))
    return TL_INPUT_TOO_MANY;
  tl_field_value *values = (tl_field_value *)room->items;
  for (size_t i = 0; i < json_array_size(inputs); i++) {
    tl_input_result result = queue_frame(self, json_array_get(inputs, i), values, previous | TL_ACTOR_PARTIAL);
    if (result > TL_INPUT_UNMAPPED) return result;
  }
  tl_ring *sequences = &self->inputs.sequences;
  if (sequences->tail == self->inputs.committed) return TL_INPUT_UNMAPPED;
  *tl_ring_at(sequences, uint64_t, sequences->tail - 1) = sequence;
  return TL_INPUT_QUEUED;
}

/* Why the inputs cannot be taken, or NULL. */
static const char *check_inputs(const tl_dialect_client *self, tl_id id, const json_t *inputs) {
  const tl_field_map *map = &self->endpoint->map;
  bool has_inputs = false;
  for (uint32_t i = 0; i < map->count; i++) has_inputs |= map->items[i].of == TL_MAPPED_INPUT;
  if (!has_inputs) return "the game takes no inputs";
  if (id != tl_player_of(self->session)->avatar_id) return "inputs are for the client's avatar alone";
  return json_array_size(inputs) > INPUTS_MAX ? "a message holds at most 120 inputs" : NULL;
}

void tl_actor_apply_inputs(tl_dialect_client *self, tl_id id, json_t *message) {
  const json_t *inputs = json_object_get(message, "inputs");
  const char *fault = check_inputs(self, id, inputs);
  if (fault) return tl_actor_refuse_offence(self, message, "INVALID_INPUT", fault);
  tl_echo_filter *filter = tl_echo_filter_find(self, id);
  uint64_t previous = filter ? filter->sequence : 0;
  filter = note_message(self, id, message, true);
  filter->suppressed = 0;
  tl_input_result result = queue_frames(self, inputs, previous, filter->sequence);
  if (tl_dialect_client_commit_inputs(self, result) == TL_INPUT_QUEUED) return;
  if (result == TL_INPUT_UNMAPPED) return tl_actor_acknowledge(self, message);
  tl_dialect_client_restate(self, id);
  if (result == TL_INPUT_TOO_MANY) return tl_actor_refuse(self, message, "RATE_LIMITED", "too many inputs wait");
  tl_actor_refuse_offence(self, message, "INVALID_INPUT", "a value is out of the game's range");
}
