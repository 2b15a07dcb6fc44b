/* Turns what a foreign client says into the same inputs and writes that a native one gives. */
#include "dialects/dialect.h"

typedef struct converted {
  tl_field_value fields[TL_FIELDS_MAX];
  size_t count;
  bool has_left_out;
} converted;

/* Where several states share an id, the entity's present one stays, and otherwise the first is meant. */
static tl_value state_of(const tl_dialect_client *self, const tl_kind *kind, int64_t id, const tl_value *present) {
  const tl_clip_library *clip_library = &self->host->server.rules->clip_library;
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
  if (field->type == TL_BOOL) return tl_bool(number != 0);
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
  tl_ring *inputs = &self->session->messages->inputs;
  tl_bytes *bytes = &host->event_bytes;
  bytes->count = 0;
  if (tl_message_pack(&host->memory, host->input_types, &(tl_message_form){"input", TL_INPUT_BYTES_MAX}, type->name,
                      input->fields, input->count, bytes, NULL) != TL_OK)
    return TL_INPUT_INVALID;
  if (inputs->tail - inputs->head >= TL_INPUTS_MAX || !tl_ring_reserve(&host->memory, inputs, tl_input, 1) ||
      !tl_ring_reserve(&host->memory, &self->sequences, uint64_t, 1))
    return TL_INPUT_TOO_MANY;
  tl_input *queued = tl_ring_at(inputs, tl_input, inputs->tail++);
  int64_t behind = llround(self->session->rtt * host->options.tick_rate);
  *queued = (tl_input){(host->world.tick - behind) * TL_DRAWN_PARTS, (uint8_t)bytes->count, {0}};
  memcpy(queued->bytes, bytes->items, bytes->count);
  *tl_ring_at(&self->sequences, uint64_t, self->sequences.tail++) = sequence;
  return TL_INPUT_TAKEN;
}

/* All that one message gave go in, or none. */
static tl_intake settle_inputs(tl_dialect_client *self, tl_intake intake) {
  tl_message_queue *messages = self->session->messages;
  if (intake == TL_INPUT_TAKEN) messages->received = messages->inputs.tail;
  messages->inputs.tail = self->sequences.tail = messages->received;
  self->host->server.stats.malformed += intake == TL_INPUT_INVALID;
  return intake;
}

tl_intake tl_dialect_client_input(tl_dialect_client *self, const tl_field_value *values, size_t count,
                                  uint64_t sequence) {
  const tl_schema *types = self->host->input_types;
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

void tl_dialect_client_note_processed(tl_dialect_client *self) {
  tl_ring *sequences = &self->sequences;
  uint64_t applied = self->session->messages->inputs.head;
  if (sequences->head == applied) return;
  sequences->head = applied;
  self->processed = *tl_ring_at(sequences, uint64_t, applied - 1);
  self->has_processed = true;
  tl_dialect_client_restate(self, self->session->avatar_id);
}

/* The entity as the client was last told of it; NULL if it has not been, or may mean an earlier one with that id. */
static const tl_keyframe *last_told(const tl_dialect_client *self, tl_id id) {
  uint64_t place = tl_map_get(&self->session->slot_of, tl_world_find(&self->host->world, id));
  bool is_meant = tl_host_may_name(self->host, self->session, id, tl_host_event_tick(self->host, self->session));
  return is_meant ? self->session->slots.items[place - 1].acknowledged[0] : NULL;
}

tl_answer tl_dialect_client_check_owner(tl_dialect_client *self, tl_id id) {
  tl_host *host = self->host;
  const tl_keyframe *told = last_told(self, id);
  const tl_entity *entity = &host->world.entities.items[tl_world_find(&host->world, id)];
  bool is_open =
      told && (entity->owner ? entity->owner == self->session->id : tl_host_rule(host, entity->kind)->is_shared);
  if (is_open) return TL_ANSWER_DONE;
  tl_answer answer = told ? TL_ANSWER_INVALID_OWNERSHIP : TL_ANSWER_UNKNOWN_ACTOR;
  tl_host_count_refusal(host, self->session, answer,
                        told && entity->owned_since > told->tick ? TL_EXCUSED : TL_NOT_OWNER, id);
  return answer;
}

tl_answer tl_dialect_client_write(tl_dialect_client *self, tl_id id, const tl_field_value *values, size_t count) {
  tl_host *host = self->host;
  tl_answer answer = tl_dialect_client_check_owner(self, id);
  if (answer != TL_ANSWER_DONE) return answer;
  const tl_keyframe *told = last_told(self, id);
  const tl_kind *kind = &host->world.schema->kinds.items[told->kind];
  converted write;
  convert(self, kind, tl_host_get(host, id), tl_host_rule(host, kind->index)->writable, values, count, &write);
  tl_bytes *packed = &self->map->event;
  packed->count = 0;
  if (!write.count || tl_message_pack(&host->memory, host->world.schema, TL_WRITE_FORM, kind->name, write.fields,
                                      write.count, packed, NULL) != TL_OK)
    return tl_host_count_refusal(host, self->session, TL_ANSWER_INVALID_STATE, TL_FORBIDDEN, id),
           TL_ANSWER_INVALID_STATE;
  tl_write_request request = {TL_VERB_SET, .id = id, .date = host->world.tick * TL_DRAWN_PARTS, .seen = told->tick};
  answer =
      tl_host_carry_out(host, self->session, &request, &(tl_reader){.bytes = packed->items, .size = packed->count});
  return answer == TL_ANSWER_DONE && write.has_left_out ? TL_ANSWER_CLAMPED : answer;
}
