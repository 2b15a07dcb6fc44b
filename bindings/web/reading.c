/* Builds JavaScript values from what a game reads of the client: entities, events and statistics. */
#include "schema/statistics.h"
#include "web/web.h"

#define SAFE_INTEGER_MAX (((int64_t)1 << 53) - 1)

void tl_web_push_integer(uint64_t bits) {
  int64_t value = (int64_t)bits;
  if (value >= -SAFE_INTEGER_MAX && value <= SAFE_INTEGER_MAX)
    js_push_number((double)value);
  else
    js_push_big_int(value);
}

static void push_numbers(const double *numbers, uint32_t count) {
  js_push_array();
  for (uint32_t i = 0; i < count; i++) js_push_number(numbers[i]), js_append();
}

void tl_web_push_ids(const tl_id *ids, size_t count) {
  js_push_array();
  for (size_t i = 0; i < count; i++) tl_web_push_integer(ids[i]), js_append();
}

void tl_web_set_numbers(const char *key, const double *numbers, uint32_t count) {
  js_push_name(key), push_numbers(numbers, count), js_assign();
}

static void set_integer(const char *key, uint64_t value) { js_push_name(key), tl_web_push_integer(value), js_assign(); }
static void set_number(const char *key, double value) { js_push_name(key), js_push_number(value), js_assign(); }

/* The set_optional functions leave the key out if there is no value. */
static void set_optional_id(const char *key, uint64_t id) {
  if (id) set_integer(key, id);
}

static void set_optional_name(const char *key, const char *name) {
  if (name) js_push_name(key), js_push_name(name), js_assign();
}

static void push_value(const tl_value *value, tl_type scalar) {
  switch (value->type) {
    case TL_VALUE_NIL: js_push_null(); break;
    case TL_VALUE_BOOL: js_push_boolean(value->integer != 0); break;
    case TL_VALUE_INT: tl_web_push_integer((uint64_t)value->integer); break;
    case TL_VALUE_NUMBER: js_push_number(value->as.number); break;
    case TL_VALUE_VECTOR: push_numbers(value->as.vector, value->count); break;
    case TL_VALUE_BYTES:
      (tl_field_types[scalar].traits & TL_TYPE_BINARY ? js_push_bytes : js_push_text)(value->as.bytes, value->count);
      break;
    case TL_VALUE_LIST:
      js_push_array();
      for (uint32_t i = 0; i < value->count; i++) push_value(&value->as.items[i], scalar), js_append();
      break;
    case TL_VALUE_MAP:
      js_push_object();
      for (uint32_t i = 0; i < 2 * value->count; i += 2)
        push_value(&value->as.items[i], TL_STRING), push_value(&value->as.items[i + 1], scalar), js_assign();
      break;
  }
}

/* A value does not say whether its bytes are text. The schema's field does, and the value's name points into that. */
static void set_fields(const tl_state *state) {
  for (const tl_field_value *read = state->fields; read < state->fields + state->field_count; read++) {
    const tl_field *field = (const tl_field *)(read->name - offsetof(tl_field, name));
    js_push_name(read->name), push_value(&read->value, field->scalar), js_assign();
  }
}

void tl_web_push_fields(const tl_state *message) { js_push_object(), set_fields(message); }

static void set_animation(const tl_animation *animation) {
  js_push_name(animation->field);
  js_push_object();
  set_optional_name("state", animation->state);
  set_optional_name("previous", animation->previous);
  set_number("time", animation->time);
  set_number("blend", animation->blend);
  set_number("rate", animation->rate);
  set_number("speed", animation->speed);
  set_number("frame", animation->frame);
  js_push_name("loop"), js_push_boolean(animation->loop), js_assign();
  js_assign();
}

/* Left out if the game has a field of the same name, which must not be hidden. */
static void set_optional_vector(const tl_state *state, const char *key, const double *numbers, uint32_t count) {
  if (count && !tl_state_field(state, key)) tl_web_set_numbers(key, numbers, count);
}

void tl_web_push_state(const tl_state *state, bool is_sample) {
  js_push_object();
  set_integer("id", state->id);
  set_optional_name("kind", state->kind);
  set_optional_id("owner", state->owner);
  set_optional_id("parent", state->parent);
  set_fields(state);
  if (!is_sample) return;
  set_optional_vector(state, "velocity", state->velocity, state->dimensions);
  set_optional_vector(state, "worldPosition", state->world_position, state->dimensions);
  set_optional_vector(state, "worldRotation", state->world_rotation, state->has_rotation ? 4 : 0);
  if (state->has_rotation && !tl_state_field(state, "worldYaw")) set_number("worldYaw", tl_yaw(state->world_rotation));
  for (const tl_animation *layer = state->animations; layer; layer = layer->next) set_animation(layer);
}

/* Pushes nothing if there is no such entity. */
TL_WASM_EXPORT(state) void tl_web_state(tl_id id, bool is_sample) {
  const tl_state *state = (is_sample ? tl_client_sample : tl_client_get)(tl_web_client, id);
  if (state) tl_web_push_state(state, is_sample);
}

TL_WASM_EXPORT(id) void tl_web_id(void) {
  if (tl_web_client->stats.id) tl_web_push_integer(tl_web_client->stats.id);
}

TL_WASM_EXPORT(entities) void tl_web_entities(bool drawn) {
  size_t count;
  const tl_id *ids = tl_client_entities(tl_web_client, drawn, &count);
  tl_web_push_ids(ids, count);
}

TL_WASM_EXPORT(events) void tl_web_events(void) {
  static const char *const types[] = {"spawn", "despawn", "animation", "error", "event", "created"};
  js_push_array();
  for (const tl_event *event; (event = tl_client_next_event(tl_web_client)); js_append()) {
    js_push_object();
    set_optional_name("type", types[event->type]);
    set_optional_id("id", event->id);
    set_optional_id("sequence", event->sequence);
    set_optional_name("kind", event->kind);
    set_optional_name(event->type == TL_EVENT_ERROR ? "code" : "state", event->text);
    set_optional_name("layer", event->layer);
    if (!event->message) continue;
    set_optional_name("name", event->message->kind);
    js_push_name("fields"), tl_web_push_fields(event->message), js_assign();
  }
}

static void push_camel_case(const char *name) {
  char key[32];
  size_t size = 0;
  for (; *name && size < sizeof key; name++) key[size++] = (char)(*name == '_' ? *++name - 'a' + 'A' : *name);
  js_push_text(key, size);
}

TL_WASM_EXPORT(stats) void tl_web_stats(void) {
  const tl_client_stats *stats = tl_client_statistics(tl_web_client);
  js_push_object();
  for (const tl_statistic *row = tl_client_statistic_table; row->name; row++) {
    tl_value value = tl_statistic_read(row, stats);
    if (value.type == TL_VALUE_NIL) continue;
    push_camel_case(row->name);
    push_value(&value, TL_STRING);
    js_assign();
  }
}
