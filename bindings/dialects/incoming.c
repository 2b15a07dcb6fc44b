/* Turns what a foreign client says into the same inputs and writes that a native one gives. */
#include "dialects/dialect.h"

typedef struct converted {
  tl_field_value fields[TL_FIELDS_MAX];
  size_t count;
  bool has_left_out;
} converted;

/* Where several states share an id, the entity's present one stays, and otherwise the first is meant. */
static tl_value state_of(const tl_dialect_client *self, const tl_kind *kind, int64_t id, const tl_value *present) {
  const tl_clip_library *clip_library = &tl_host_policy(self->host)->rules->clip_library;
  bool is_quantized = self->map->options.dialect == TL_DIALECT_QUANTIZED;
  if (present && tl_clip_format_id(tl_clip_of(clip_library, kind, (uint8_t)present->integer), is_quantized) == id)
    return tl_int(present->integer);
  for (int state = 0; state < TL_STATES_MAX; state++)
    if (tl_clip_format_id(tl_clip_of(clip_library, kind, (uint8_t)state), is_quantized) == id) return tl_int(state);
  return tl_int(0);
}

static tl_value fit_number(const tl_field *field, tl_value value) {
  double number = value.type == TL_VALUE_NUMBER ? value.as.number : (double)value.integer;
  if (value.type != TL_VALUE_NUMBER && value.type != TL_VALUE_INT && value.type != TL_VALUE_BOOL) return value;
  if (field->type_class == TL_CLASS_BOOL) return tl_bool(number != 0);
  if (tl_is_smooth(field->type)) return tl_number(number);
  return value.type == TL_VALUE_NUMBER ? tl_number(round(number)) : tl_int(value.integer);
}

/* A format with no z leaves the entity's as it is. Its positions are the world's, but a child's own is relative. */
static tl_value fit_vector(const tl_field *field, tl_value value, const tl_state *entity, const tl_value *present) {
  if (value.type != TL_VALUE_VECTOR) return value;
  for (unsigned i = 0; field->type == TL_POSITION && present && entity->parent && i < value.count && i < field->width;
       i++)
    value.as.vector[i] -= entity->world_position[i] - present->as.vector[i];
  if (value.count == 2) value.as.vector[2] = present && present->count > 2 ? present->as.vector[2] : 0;
  value.count = field->width;
  return value;
}

static void convert(const tl_dialect_client *self, const tl_kind *kind, const tl_state *entity, uint64_t allowed,
                    const tl_field_value *values, size_t value_count, converted *result) {
  size_t count;
  result->count = 0;
  result->has_left_out = false;
  uint64_t given = 0;
  for (const tl_field_map_entry *entry = tl_field_map_entries(self->map, kind, &count); count; count--, entry++) {
    const tl_value *value =
        tl_state_field(&(tl_state){.fields = values, .field_count = (uint32_t)value_count}, entry->name);
    if (!value || entry->is_measured || given >> entry->field & 1) continue;
    given |= TL_BIT(entry->field);
    result->has_left_out |= !(allowed >> entry->field & 1);
    if (!(allowed >> entry->field & 1)) continue;
    const tl_field *field = &kind->fields.items[entry->field];
    const tl_value *present = tl_state_field(entity, field->name);
    result->fields[result->count++] = (tl_field_value){
        field->name, entry->shape == TL_SHAPE_NUMBER      ? fit_number(field, *value)
                     : entry->shape == TL_SHAPE_VECTOR    ? fit_vector(field, *value, entity, present)
                     : entry->shape == TL_SHAPE_ANIMATION ? state_of(self, kind, value->integer, present)
                                                          : *value};
  }
}

static tl_intake queue_input(tl_dialect_client *self, const tl_kind *type, const converted *input, uint64_t sequence) {
  tl_host *host = self->host;
  tl_bytes *bytes = &self->map->event;
  bytes->count = 0;
  if (tl_message_pack(tl_host_memory(host), tl_host_settings(host)->inputs,
                      &(tl_message_form){"input", TL_INPUT_BYTES_MAX}, type->name, input->fields, input->count, bytes,
                      NULL) != TL_OK)
    return TL_INPUT_INVALID;
  if (!tl_ring_reserve(tl_host_memory(host), &self->sequences, uint64_t, 1) ||
      !tl_session_queue_input(tl_host_server(host), self->session, bytes->items, bytes->count))
    return TL_INPUT_TOO_MANY;
  *tl_ring_at(&self->sequences, uint64_t, self->sequences.tail++) = sequence;
  return TL_INPUT_TAKEN;
}

void tl_dialect_client_commit_inputs(tl_dialect_client *self, uint64_t count) {
  tl_session_commit_inputs(self->session, self->committed = self->sequences.tail = count);
}

/* All that one message gave go in, or none. */
static tl_intake settle_inputs(tl_dialect_client *self, tl_intake intake) {
  tl_dialect_client_commit_inputs(self, intake == TL_INPUT_TAKEN ? self->sequences.tail : self->committed);
  tl_host_counters(self->host)->malformed += intake == TL_INPUT_INVALID;
  return intake;
}

tl_intake tl_dialect_client_input(tl_dialect_client *self, const tl_field_value *values, size_t count,
                                  uint64_t sequence) {
  const tl_schema *types = tl_host_settings(self->host)->inputs;
  tl_intake intake = TL_INPUT_UNMAPPED;
  for (uint32_t k = 0; types && k < types->kinds.count && intake <= TL_INPUT_UNMAPPED; k++) {
    converted input;
    convert(self, &types->kinds.items[k], NULL, UINT64_MAX, values, count, &input);
    if (input.count) intake = queue_input(self, &types->kinds.items[k], &input, sequence);
  }
  return settle_inputs(self, intake);
}

tl_intake tl_dialect_client_command(tl_dialect_client *self, const tl_kind *type, const tl_field_value *values,
                                    size_t count, uint64_t sequence) {
  converted input;
  convert(self, type, NULL, UINT64_MAX, values, count, &input);
  bool is_bare = !type->fields.count;
  return settle_inputs(self, input.count || is_bare ? queue_input(self, type, &input, sequence) : TL_INPUT_UNMAPPED);
}

tl_answer tl_dialect_client_write(tl_dialect_client *self, tl_id id, const tl_field_value *values, size_t count) {
  tl_host *host = self->host;
  tl_answer answer = tl_session_check_owner(tl_host_server(self->host), self->session, id);
  if (answer != TL_ANSWER_DONE) return answer;
  const tl_world *world = tl_host_world(host);
  const tl_kind *kind = tl_kind_of(world, &world->entities.items[tl_world_find(world, id)]);
  converted write;
  convert(self, kind, tl_host_get(host, id), tl_write_rule(tl_host_server(host), kind->index)->writable, values, count,
          &write);
  tl_bytes *packed = &self->map->event;
  packed->count = 0;
  if (!write.count || tl_message_pack(tl_host_memory(host), tl_host_world(host)->schema, TL_WRITE_FORM, kind->name,
                                      write.fields, write.count, packed, NULL) != TL_OK)
    return tl_session_refuse(tl_host_server(host), self->session, TL_ANSWER_INVALID_STATE, id), TL_ANSWER_INVALID_STATE;
  answer = tl_session_set_fields(tl_host_server(host), self->session, id, packed->items, packed->count);
  return answer == TL_ANSWER_DONE && write.has_left_out ? TL_ANSWER_CLAMPED : answer;
}
