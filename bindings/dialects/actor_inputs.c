/* Revision 2: an owner sends keys, actions and the mouse, which become the game's inputs. */
#include "dialects/actor.h"

/* A longer frame is one tick's, so that the jitter of a client at the host's rate costs it no input. */
#define SHORT_FRAME_TICKS 0.9
/* Inputs that were kept early are made up for by merging later ones, up to so many. */
#define OWED_TICKS_MAX 1.5

enum { INPUTS_MAX = 120, FIXED_VALUES = 4 };

static bool lists(const json_t *array, const char *name) {
  for (size_t i = 0; i < json_array_size(array); i++)
    if (tl_actor_is_text(json_array_get(array, i), name)) return true;
  return false;
}

static uint64_t add_to_hash(uint64_t hash, int64_t value) { return (hash ^ (uint64_t)value) * 0x100000001b3 + 1; }

/* A tap within one input counts for that one. */
static bool is_down(const tl_actor_keys *before, const json_t *keys, const char *key, tl_actor_keys *after) {
  bool is_pressed = lists(json_object_get(keys, "pressed"), key), was_held = false;
  bool is_released = lists(json_object_get(keys, "released"), key);
  for (uint32_t i = 0; i < before->count; i++) was_held |= before->names[i] == key;
  after->has_repeated |= is_pressed && was_held;
  after->has_released |= is_released;
  bool lists_all = before->has_repeated && !before->has_released;
  bool is_held = (is_pressed || (was_held && !lists_all)) && !is_released;
  if (is_held && after->count < TL_ACTOR_HELD_MAX) after->names[after->count++] = key;
  return is_pressed || is_held;
}

static size_t read_input(const tl_dialect_client *self, const json_t *input, tl_field_value *values,
                         uint64_t *pressed) {
  const tl_field_map *map = self->map;
  tl_actor_client *client = tl_actor_client_of(self);
  const tl_actor_frames *frames = &client->frames;
  tl_actor_keys held = {.has_repeated = client->held.has_repeated, .has_released = client->held.has_released};
  const json_t *keys = json_object_get(input, "keys"), *mouse = json_object_get(input, "mouse");
  tl_field_value *next = values;
  int64_t buttons = (int64_t)json_number_value(json_object_get(mouse, "buttons"));
  *pressed = add_to_hash(0, buttons);
  for (const tl_field_map_entry *entry = map->entries.items; entry != map->entries.items + map->entries.count;
       entry++) {
    const char *key = tl_actor_after(TL_ACTOR_KEY, entry->name), *action = tl_actor_after(TL_ACTOR_ACTION, entry->name);
    if (!key && !action) continue;
    bool is_listed = key ? is_down(&client->held, keys, key, &held) : lists(json_object_get(input, "actions"), action);
    *next++ = (tl_field_value){entry->name, tl_bool(is_listed)};
    *pressed = add_to_hash(*pressed, is_listed);
  }
  client->held = held;
  *next++ = (tl_field_value){"deltaTime", tl_number(frames->delta_time)};
  if (!json_is_object(mouse)) return (size_t)(next - values);
  *next++ = (tl_field_value){"mouse.position", tl_actor_vector(json_object_get(mouse, "position"))};
  *next++ = (tl_field_value){"mouse.buttons", tl_int(buttons)};
  *next++ = (tl_field_value){"mouse.delta", tl_vec2(frames->mouse_delta[0], frames->mouse_delta[1])};
  return (size_t)(next - values);
}

static void add_frame(tl_actor_frames *frames, const json_t *input, double tick_rate) {
  const json_t *mouse = json_object_get(input, "mouse");
  double seconds = json_number_value(json_object_get(input, "deltaTime")), ticks = seconds * tick_rate;
  frames->ticks += ticks > 0 && ticks < SHORT_FRAME_TICKS ? ticks : 1;
  frames->delta_time += seconds;
  frames->mouse_delta[0] += json_number_value(json_object_get(mouse, "deltaX"));
  frames->mouse_delta[1] += json_number_value(json_object_get(mouse, "deltaY"));
}

/* A tick earns one input, so a faster display's would pile up. A frame that presses or releases something is kept. */
static tl_intake take_frame(tl_dialect_client *self, const json_t *input, tl_field_value *values, uint64_t sequence) {
  tl_actor_frames *frames = &tl_actor_client_of(self)->frames;
  add_frame(frames, input, tl_host_settings(self->host)->tick_rate);
  uint64_t pressed;
  size_t count = read_input(self, input, values, &pressed);
  if (frames->ticks < 0.5 && pressed == frames->pressed) return TL_INPUT_UNMAPPED;
  *frames = (tl_actor_frames){.ticks = fmax(frames->ticks - 1, -OWED_TICKS_MAX), .pressed = pressed};
  return tl_dialect_client_input(self, values, count, sequence);
}

static bool has_inputs(const tl_field_map *map) {
  for (uint32_t i = 0; i < map->entries.count; i++)
    if (map->entries.items[i].of == TL_MAPPED_INPUT) return true;
  return false;
}

/* All of a message's inputs go in, or none. */
static tl_intake queue_inputs(tl_dialect_client *self, const json_t *inputs, uint64_t previous, uint64_t sequence) {
  tl_bytes *room = &self->map->scratch;
  uint64_t start = self->committed;
  if (!tl_reserve(tl_host_memory(self->host), room, (self->map->entries.count + FIXED_VALUES) * sizeof(tl_field_value)))
    return TL_INPUT_TOO_MANY;
  tl_field_value *values = (tl_field_value *)room->items;
  for (size_t i = 0; i < json_array_size(inputs); i++) {
    tl_intake intake = take_frame(self, json_array_get(inputs, i), values, previous | TL_ACTOR_PARTIAL);
    if (intake > TL_INPUT_UNMAPPED) {
      tl_dialect_client_commit_inputs(self, start);
      return intake;
    }
  }
  if (self->committed == start) return TL_INPUT_UNMAPPED;
  *tl_ring_at(&self->sequences, uint64_t, self->committed - 1) = sequence;
  return TL_INPUT_TAKEN;
}

static const char *fault_of(const tl_dialect_client *self, tl_id id, const json_t *inputs) {
  if (!has_inputs(self->map)) return "the game takes no inputs";
  if (id != tl_player_of(self->session)->avatar_id) return "inputs are for the client's avatar alone";
  return json_array_size(inputs) > INPUTS_MAX ? "a message holds at most 120 inputs" : NULL;
}

void tl_actor_take_inputs(tl_dialect_client *self, tl_id id, json_t *message) {
  const json_t *inputs = json_object_get(message, "inputs");
  const char *fault = fault_of(self, id, inputs);
  if (fault) return tl_actor_refuse_offence(self, message, "INVALID_INPUT", fault);
  tl_actor_rein *rein = tl_actor_take_rein(self, id);
  tl_intake intake = queue_inputs(self, inputs, rein->sequence, tl_actor_sequence(message));
  rein->sequence = tl_actor_sequence(message);
  rein->is_by_input = true;
  rein->agreed = 0;
  if (intake == TL_INPUT_UNMAPPED) tl_actor_acknowledge(self, message);
  if (intake <= TL_INPUT_UNMAPPED) return;
  tl_actor_correct(self, rein);
  if (intake == TL_INPUT_INVALID)
    tl_actor_refuse_offence(self, message, "INVALID_INPUT", "a value is out of the game's range");
  else
    tl_actor_refuse(self, message, "RATE_LIMITED", "too many inputs wait");
}
