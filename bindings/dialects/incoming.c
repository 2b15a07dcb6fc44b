/* Turns the values that a dialect has decoded into the same inputs and writes that a native client sends. */
#include "dialects/client.h"
#include "world/hierarchy.h"

/* A client's values under the schema's field names. */
typedef struct mapped_values {
  tl_field_value fields[TL_FIELDS_MAX];
  size_t count;
  bool has_forbidden; /* a value was left out, because the client may not write its field */
} mapped_values;

/* The animation state that has this id in the format. If several have, the entity keeps its current one if it can. */
static tl_value state_of(const tl_dialect_client *self, const tl_kind *kind, int64_t id, const tl_value *current) {
  const tl_clip_library *library = &tl_host_policy(self->host)->rules->clip_library;
  bool is_quantized = self->endpoint->options.dialect == TL_DIALECT_QUANTIZED;
  if (current && tl_clip_format_id(tl_clip_of(library, kind, 0, (uint8_t)current->integer), is_quantized) == id)
    return tl_int(current->integer);
  for (int state = 0; state < TL_STATES_MAX; state++)
    if (tl_clip_format_id(tl_clip_of(library, kind, 0, (uint8_t)state), is_quantized) == id) return tl_int(state);
  return tl_int(0);
}

static tl_value fit_number(const tl_field *field, tl_value value) {
  if (value.type != TL_VALUE_NUMBER && value.type != TL_VALUE_INT && value.type != TL_VALUE_BOOL) return value;
  double number = value.type == TL_VALUE_NUMBER ? value.as.number : (double)value.integer;
  if (field->type_class == TL_CLASS_BOOL) return tl_bool(number != 0);
  if (tl_is_smooth(field->type)) return tl_number(number);
  return value.type == TL_VALUE_NUMBER ? tl_number(round(number)) : tl_int(value.integer);
}

/* A missing z stays as it is. */
static tl_value fit_vector(const tl_field *field, tl_value value, const tl_state *entity, const tl_value *current) {
  if (value.type != TL_VALUE_VECTOR) return value;
  if (value.count == 2 && entity && field->type == TL_POSITION)
    value.as.vector[2] = entity->world_position[2];
  else if (value.count == 2)
    value.as.vector[2] = current && current->count > 2 ? current->as.vector[2] : 0;
  value.count = field->width;
  return value;
}

/* False unless the value is that many finite numbers. */
static bool read_numbers(const tl_value *value, unsigned count, double *numbers) {
  if (count == 1) return tl_value_as_number(value, numbers) && isfinite(*numbers);
  if (value->count != count || (value->type != TL_VALUE_VECTOR && value->type != TL_VALUE_LIST)) return false;
  for (unsigned i = 0; i < count; i++) {
    tl_value item = value->type == TL_VALUE_LIST ? value->as.items[i] : tl_number(value->as.vector[i]);
    if (!tl_value_as_number(&item, &numbers[i]) || !isfinite(numbers[i])) return false;
  }
  return true;
}

/* A format's positions and facings are in world space, but a child's are relative to its parent. A malformed value is
 * left as it is, to be refused. */
static void move_to_parent(const tl_world *world, uint32_t index, mapped_values *values) {
  const tl_entity *entity = &world->entities.items[index];
  const tl_kind *kind = tl_kind_of(world, entity);
  tl_transform frame = tl_world_transform(world, entity->parent), local;
  for (tl_field_value *given = values->fields; given != values->fields + values->count; given++) {
    int f = tl_kind_find(kind, given->name);
    const tl_field *field = &kind->fields.items[f];
    tl_transform placed = tl_world_transform(world, index);
    double numbers[TL_WIDTH_MAX] = {0};
    if (!(tl_placing_fields(kind) >> f & 1) || !read_numbers(&given->value, field->width, numbers)) continue;
    if (field->circle)
      tl_rotation_from_yaw(*numbers, placed.rotation);
    else
      memcpy(f == kind->position ? placed.at : placed.rotation, numbers, field->width * sizeof *numbers);
    tl_transform_under(kind, &frame, &placed, &local);
    given->value = f == kind->position ? tl_position_value(kind, &local) : tl_orientation_value(kind, &local);
  }
}

/* `entity` is NULL for an input. Of several values that are mapped to one field, the first by name is used. */
static void map_values(const tl_dialect_client *self, const tl_kind *kind, const tl_state *entity, uint64_t allowed,
                       const tl_field_value *values, size_t value_count, mapped_values *result) {
  const tl_state given = {.fields = values, .field_count = (uint32_t)value_count};
  uint64_t seen = 0;
  size_t count;
  const tl_field_map_entry *entry = tl_field_map_entries(&self->endpoint->map, kind, &count);
  for (result->count = 0; count; count--, entry++) {
    const tl_value *value = tl_state_field(&given, entry->name);
    if (!value || entry->is_measured || seen >> entry->field & 1) continue;
    seen |= TL_BIT(entry->field);
    if (!(allowed >> entry->field & 1)) continue;
    const tl_field *field = &kind->fields.items[entry->field];
    const tl_value *current = tl_state_field(entity, field->name);
    result->fields[result->count++] = (tl_field_value){
        field->name, entry->shape == TL_SHAPE_NUMBER      ? fit_number(field, *value)
                     : entry->shape == TL_SHAPE_VECTOR    ? fit_vector(field, *value, entity, current)
                     : entry->shape == TL_SHAPE_ANIMATION ? state_of(self, kind, value->integer, current)
                                                          : *value};
  }
  result->has_forbidden = seen & ~allowed;
}

/* Packs the values as a native client would. NULL if a value does not fit its field. */
static const tl_bytes *pack(tl_dialect_client *self, const tl_schema *schema, const tl_message_form *form,
                            const tl_kind *kind, const mapped_values *values) {
  tl_bytes *out = &self->endpoint->message;
  out->count = 0;
  tl_status status = tl_message_pack(self->memory, schema, form, kind->name, values->fields, values->count, out, NULL);
  return status == TL_OK ? out : NULL;
}

tl_input_result tl_dialect_client_queue_inputs(tl_dialect_client *self, const tl_kind *only,
                                               const tl_field_value *values, size_t count, uint64_t sequence) {
  const tl_schema *types = tl_host_settings(self->host)->inputs;
  tl_ring *sequences = &self->inputs.sequences;
  uint64_t first = sequences->tail;
  for (uint32_t k = 0; types && k < types->kinds.count; k++) {
    const tl_kind *type = &types->kinds.items[k];
    if (only && type != only) continue;
    mapped_values input;
    map_values(self, type, NULL, UINT64_MAX, values, count, &input);
    if (!input.count && (!only || type->fields.count)) continue;
    const tl_bytes *packed = pack(self, types, &(tl_message_form){"input", TL_INPUT_BYTES_MAX}, type, &input);
    if (!packed) return TL_INPUT_INVALID;
    if (!tl_ring_reserve(self->memory, sequences, uint64_t, 1) ||
        !tl_session_queue_input(self->server, self->session, packed->items, packed->count))
      return TL_INPUT_TOO_MANY;
    *tl_ring_at(sequences, uint64_t, sequences->tail++) = sequence;
  }
  return sequences->tail == first ? TL_INPUT_UNMAPPED : TL_INPUT_QUEUED;
}

tl_input_result tl_dialect_client_commit_inputs(tl_dialect_client *self, tl_input_result result) {
  tl_dialect_inputs *inputs = &self->inputs;
  TL_ASSERT(inputs->committed <= inputs->sequences.tail);
  if (result != TL_INPUT_QUEUED) inputs->sequences.tail = inputs->committed;
  inputs->committed = inputs->sequences.tail;
  tl_session_commit_inputs(self->session, inputs->committed);
  tl_server_counters(self->server)->malformed += result == TL_INPUT_INVALID;
  return result;
}

tl_answer tl_dialect_client_write(tl_dialect_client *self, tl_id id, const tl_field_value *values, size_t count) {
  tl_answer answer = tl_session_check_owner(self->server, self->session, id);
  if (answer != TL_ANSWER_DONE) return answer;
  uint32_t index = tl_world_find(self->world, id);
  const tl_kind *kind = tl_kind_of(self->world, &self->world->entities.items[index]);
  uint64_t writable = tl_write_rule(self->server, kind->index)->writable;
  mapped_values write;
  map_values(self, kind, tl_host_get(self->host, id), writable, values, count, &write);
  if (self->world->entities.items[index].parent) move_to_parent(self->world, index, &write);
  const tl_bytes *packed = write.count ? pack(self, self->world->schema, TL_WRITE_FORM, kind, &write) : NULL;
  if (!packed) {
    tl_session_refuse(self->server, self->session, TL_ANSWER_INVALID_STATE, id);
    return TL_ANSWER_INVALID_STATE;
  }
  answer = tl_session_set_fields(self->server, self->session, id, packed->items, packed->count);
  return answer == TL_ANSWER_DONE && write.has_forbidden ? TL_ANSWER_CLAMPED : answer;
}
