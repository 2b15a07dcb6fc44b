#include "protocol/animation_rules.h"

enum { STATE_BYTES_MAX = 6, HEAD_BYTES_MAX = 20, CONDITION_BYTES_MAX = 60 };

size_t tl_animation_rules_bytes_max(const tl_clip_library *library, const tl_mapping *mappings,
                                    const tl_schema *schema) {
  size_t size = (size_t)library->set_count * TL_STATES_MAX * STATE_BYTES_MAX;
  for (uint32_t layer = 0; layer < schema->animation_count; layer++) {
    size += HEAD_BYTES_MAX;
    for (uint32_t r = 0; r < mappings[layer].rules.count; r++) {
      const tl_when *when = &mappings[layer].rules.items[r].conditions;
      size += HEAD_BYTES_MAX;
      for (uint32_t i = 0; i < when->count; i++)
        size += CONDITION_BYTES_MAX + (when->items[i].text ? when->items[i].text->size : 0);
    }
  }
  return size;
}

static uint64_t fields_tested(const tl_mapping *mapping) {
  uint64_t fields = 0;
  for (uint32_t r = 0; r < mapping->rules.count; r++)
    for (uint32_t i = 0; i < mapping->rules.items[r].conditions.count; i++)
      fields |= TL_BIT(mapping->rules.items[r].conditions.items[i].field);
  return fields;
}

TL_ONE_WAY static int64_t code_integer(tl_coder c, int64_t value) {
  return tl_unzigzag(tl_code_number(c, tl_zigzag(value), 0, UINT64_MAX));
}

/* Whether another item follows in an array, which a reader gives one more that is blank. */
#define CODE_ITEM(c, memory, array, i, type) \
  (tl_code_flag(c, (i) < (array)->count) &&  \
   (!(c).reads || (!(c).reader->failed && tl_push(memory, array, (type){0})) || (tl_code_require(c, false), false)))

TL_ONE_WAY static void code_condition(tl_coder c, tl_memory *memory, const tl_kind *kind, tl_condition *condition) {
  tl_condition coded = *condition;
  coded.field = (uint32_t)tl_code_number(c, coded.field, 2, kind->fields.count - 1);
  coded.low = code_integer(c, coded.low);
  coded.high = code_integer(c, coded.high);
  coded.bits = tl_code_number(c, coded.bits, 0, UINT64_MAX);
  size_t size = (size_t)tl_code_number(c, coded.text ? coded.text->size : 0, 0, TL_BLOB_MAX);
  if (c.reads && size) tl_code_require(c, tl_blob_create(memory, NULL, size, &coded.text));
  if (coded.text) tl_code_bytes(c, coded.text->bytes, size);
  if (c.reads) *condition = coded;
}

/* To a client, rules that test what no client may see are like a function: only the host can run them. */
TL_ONE_WAY static void code_mapping(tl_coder c, tl_memory *memory, const tl_kind *kind, tl_mapping *mapping) {
  bool overrides = tl_code_flag(c, tl_mapping_exists(mapping) && mapping->overrides);
  if (c.reads) mapping->overrides = overrides;
  if (!tl_code_flag(c, !c.reads && mapping->rules.count && !(fields_tested(mapping) & ~kind->visible[kind->audiences])))
    return;
  tl_code_bytes(c, &mapping->hysteresis, sizeof mapping->hysteresis);
  for (uint32_t r = 0; CODE_ITEM(c, memory, &mapping->rules, r, tl_mapping_rule); r++) {
    tl_mapping_rule *rule = &mapping->rules.items[r];
    tl_code_bytes(c, &rule->state, sizeof rule->state);
    tl_code_bytes(c, &rule->faster_than, sizeof rule->faster_than);
    for (uint32_t i = 0; CODE_ITEM(c, memory, &rule->conditions, i, tl_condition); i++)
      code_condition(c, memory, kind, &rule->conditions.items[i]);
  }
  if (c.reads) mapping->fields_read = fields_tested(mapping);
}

TL_ONE_WAY void tl_code_animation_rules(tl_coder c, tl_memory *memory, tl_clip_library *library, tl_mapping *mappings,
                                        const tl_schema *schema) {
  if (c.reads && schema->animation_count) {
    mappings = library->mappings = tl_allocate(memory, schema->animation_count * sizeof *mappings);
    library->mapping_count = schema->animation_count;
  }
  if (!mappings) return tl_code_require(c, false);
  for (uint32_t s = 0; s < library->set_count; s++)
    for (unsigned state = 0; state < TL_STATES_MAX; state++) {
      tl_clip *clip = &library->sets[s]->clips[state];
      if (!library->sets[s]->names[state]) continue;
      bool hold = tl_code_flag(c, clip->hold);
      int64_t priority = code_integer(c, clip->priority);
      if (c.reads) clip->hold = hold, clip->priority = (int)priority;
    }
  for (const tl_kind *kind = schema->kinds.items; kind < schema->kinds.items + schema->kinds.count; kind++)
    for (unsigned layer = 0; layer < kind->animation_count; layer++)
      code_mapping(c, memory, kind, &mappings[kind->first_animation + layer]);
}
