#include "schema/base_states.h"

static bool meets(const tl_condition *condition, const tl_field *field, tl_lane lane) {
  if (tl_is_text(field->type)) return tl_blob_equal(lane.blob, condition->text);
  if (condition->bits) return ((uint64_t)lane.number & condition->bits) != 0;
  int64_t value = tl_is_smooth(field->type) ? tl_steps_of(field, lane.number) : lane.number;
  return value >= condition->low && value <= condition->high;
}

bool tl_when_holds(const tl_when *conditions, const tl_kind *kind, const tl_lane *lanes) {
  uint64_t asked = 0, met = 0;
  for (uint32_t i = 0; i < conditions->count; i++) {
    const tl_condition *condition = &conditions->items[i];
    const tl_field *field = &kind->fields.items[condition->field];
    asked |= TL_BIT(condition->field);
    met |= (uint64_t)meets(condition, field, lanes[field->lane]) << condition->field;
  }
  return asked == met;
}

void tl_when_destroy(const tl_when *conditions) {
  for (uint32_t i = 0; i < conditions->count; i++) tl_blob_release(conditions->items[i].text);
  tl_release(conditions->items);
}

void tl_mappings_destroy(tl_mapping *mappings, uint32_t count) {
  for (uint32_t layer = 0; mappings && layer < count; layer++) {
    for (uint32_t i = 0; i < mappings[layer].rules.count; i++)
      tl_when_destroy(&mappings[layer].rules.items[i].conditions);
    tl_release(mappings[layer].rules.items);
  }
  tl_release(mappings);
}
