#include "protocol/prediction.h"

/* A player whose input has been repeated for this long has gone, and must not drive on. */
#define REPEAT_SECONDS 1.0

void tl_code_prediction_settings(tl_coder c, tl_prediction_settings *settings, const tl_schema *schema,
                                 const tl_schema *input_types) {
  if (!(settings->has_ticks = tl_code_flag(c, settings->has_ticks))) return;
  settings->steady_input =
      (uint32_t)tl_code_number(c, settings->steady_input, 0, input_types ? input_types->kinds.count : 0);
  settings->missing_input = (tl_missing_input)tl_code_number(c, settings->missing_input, 0, TL_MISSING_REPEATS);
  settings->catch_up = (uint32_t)tl_code_number(c, settings->catch_up, 6, TL_CATCH_UP_TICKS_MAX);
  tl_code_bytes(c, &settings->id_secret, sizeof settings->id_secret);
  for (uint32_t k = 0; k < schema->kinds.count; k++)
    if (tl_code_flag(c, tl_bit_test(settings->kinds, k))) tl_bit_set(settings->kinds, k);
}

void tl_last_input_keep(tl_last_input *last, const tl_unpacked *input, int64_t tick) {
  last->tick = tick;
  last->size = tl_input_repack(input->kind, input->lanes, ~(input->kind->bulk | input->kind->refs), last->bytes);
}

/* A heading is a state and not a push, so a neutral input keeps it. */
static uint64_t headings_of(const tl_kind *kind) {
  uint64_t fields = 0;
  TL_EACH_BIT (f, kind->smooth)
    if (kind->fields.items[f].type_class != TL_CLASS_REAL) fields |= TL_BIT(f);
  return fields;
}

const tl_state *tl_missing_input_make(tl_memory *memory, const tl_schema *input_types,
                                      const tl_prediction_settings *settings, double tick_rate, int64_t tick,
                                      tl_last_input *last, tl_unpacked *into) {
  const tl_kind *kind = &input_types->kinds.items[settings->steady_input - 1];
  const tl_state *state = last->size ? tl_message_unpack(memory, input_types, last->bytes, last->size, into) : NULL;
  bool has_last = state && into->kind == kind;
  if (has_last && settings->missing_input == TL_MISSING_REPEATS &&
      (double)(tick - last->tick) <= REPEAT_SECONDS * tick_rate)
    return state;
  last->size = tl_input_repack(kind, into->lanes, has_last ? headings_of(kind) : 0, last->bytes);
  return last->size ? tl_message_unpack(memory, input_types, last->bytes, last->size, into) : NULL;
}

bool tl_code_predicted_entry(tl_coder c, tl_predicted_entry *entry) {
  if (!tl_code_flag(c, entry)) return false;
  entry->gap = tl_code_number(c, entry->gap, 0, TL_SLOTS_MAX);
  entry->keyframe = tl_code_number(c, entry->keyframe, 0, TL_BIT(TL_FULL_TICK_BITS));
  /* Few entities have kept layers, and the others pay nothing for them. */
  enum { ROLES = TL_PREDICTED_PLAYER + 1 };
  uint64_t code = tl_code_number(c, entry->role + (uint64_t)ROLES * entry->kept, 0, ROLES * (UINT8_MAX + 1) - 1);
  entry->role = (tl_predicted_role)(code % ROLES), entry->kept = (uint8_t)(code / ROLES);
  if (entry->role != TL_PREDICTED_PLAYER) return true;
  entry->input.tick = (int64_t)tl_code_number(c, (uint64_t)entry->input.tick, 0, TL_CATCH_UP_TICKS_MAX);
  entry->input.size = (uint8_t)tl_code_number(c, entry->input.size, 2, TL_INPUT_BYTES_MAX);
  tl_code_bytes(c, entry->input.bytes, entry->input.size);
  return true;
}

bool tl_code_correction_count(tl_coder c, tl_correction_count *count, const tl_schema *schema) {
  if (!tl_code_flag(c, count)) return false;
  count->kind = (uint16_t)tl_code_number(c, count->kind, 2, schema->kinds.count - 1);
  count->field = (uint16_t)tl_code_number(c, count->field, 2, TL_FIELDS_MAX - 1);
  count->count = (uint32_t)tl_code_number(c, count->count, 2, UINT32_MAX);
  tl_code_require(c, count->field < schema->kinds.items[count->kind].fields.count);
  return true;
}
