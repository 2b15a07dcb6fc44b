#include "server/animation/state_numbers.h"

/* Every id gets a number of its own, since a game may also set an id that has no name. */
typedef struct numbering {
  tl_layer_states *states;
  bool has_number[TL_STATES_MAX]; /* by id */
  bool is_taken[TL_STATES_MAX];   /* by number */
} numbering;

static void give(numbering *n, unsigned id, unsigned number) {
  n->has_number[id] = n->is_taken[number] = true;
  n->states->to_number[id] = n->states->to_id[number] = (uint8_t)(id ^ number);
}

static bool is_free(const numbering *n, unsigned number, bool must_be_unused) {
  return !n->is_taken[number] && !(must_be_unused && tl_bit_test(n->states->used, number));
}

static void give_first_free(numbering *n, unsigned id, bool must_be_unused) {
  for (unsigned number = 0; number < TL_STATES_MAX && !n->has_number[id]; number++)
    if (is_free(n, number, must_be_unused)) give(n, id, number);
}

/* Numbers the remaining ids that have names, or else those that have none. Each prefers its own id. */
static void give_rest(numbering *n, const bool *is_named, bool of_named) {
  for (unsigned id = 0; id < TL_STATES_MAX; id++)
    if (is_named[id] == of_named && !n->has_number[id] && is_free(n, id, of_named)) give(n, id, id);
  for (unsigned id = 0; id < TL_STATES_MAX; id++)
    if (is_named[id] == of_named) give_first_free(n, id, of_named), give_first_free(n, id, false);
}

/* Once fewer numbers are unused than there are new states, only the last policy's are still avoided. */
static void note_used(numbering *n, const tl_layer_states *old, const uint64_t *latest, unsigned wanted) {
  unsigned unused = TL_STATES_MAX;
  for (size_t i = 0; i < TL_COUNT(old->used); i++) unused -= tl_count_bits(old->used[i] | latest[i]);
  for (size_t i = 0; i < TL_COUNT(old->used); i++)
    n->states->used[i] = latest[i] | (unused < wanted ? 0 : old->used[i]);
}

static void number_layer(tl_clip_library *new, const tl_clip_library *old, const tl_kind *kind, unsigned layer) {
  numbering n = {.states = &new->layers[kind->first_animation + layer]};
  uint64_t latest[TL_STATES_MAX / 64] = {0};
  bool is_named[TL_STATES_MAX];
  unsigned wanted = 0;
  for (unsigned id = 0; id < TL_STATES_MAX; id++) {
    if (tl_find_clip(old, kind, layer, (uint8_t)id)) tl_bit_set(latest, tl_state_number(old, kind, layer, (uint8_t)id));
    const tl_clip *clip = tl_find_clip(new, kind, layer, (uint8_t)id);
    int old_id = clip ? tl_state_named(old, kind, layer, clip->name) : -1;
    if (old_id >= 0) give(&n, id, tl_state_number(old, kind, layer, (uint8_t)old_id));
    is_named[id] = clip;
    wanted += clip && old_id < 0;
  }
  note_used(&n, &old->layers[kind->first_animation + layer], latest, wanted);
  give_rest(&n, is_named, true);
  give_rest(&n, is_named, false);
}

void tl_keep_state_numbers(tl_clip_library *new, const tl_clip_library *old, const tl_schema *schema) {
  for (const tl_kind *kind = schema->kinds.items; kind < schema->kinds.items + schema->kinds.count; kind++)
    for (unsigned layer = 0; layer < kind->animation_count; layer++) number_layer(new, old, kind, layer);
}
