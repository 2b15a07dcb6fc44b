/* Keeps each client's slots in step with what it sees. */
#include "replicate/sight.h"

/* A view is four cells wide; it straddles a fifth, and by rounding perhaps a sixth. */
enum { CELLS_ACROSS_MAX = 6 };
#define CELL_SLACK 1.01

/* A little narrower than the truth, so that rounding only ever causes a needless review. */
static void set_band(tl_session *session, uint32_t index, const tl_decision *decision) {
  session->bands.items[index] = (tl_band){session->slots.items[index].entity, (float)(decision->low * (1 + 1e-6)),
                                          (float)(decision->high * (1 - 1e-6))};
}

static tl_decision decide(const tl_viewer *v, uint32_t entity, unsigned current) {
  tl_decision decision = tl_sight_decide(v, entity, current);
  v->session->is_waiting |= decision.tier == TL_VERDICT_WAIT;
  return decision;
}

static bool would_enter(const tl_viewer *v, uint32_t entity) {
  return decide(v, entity, TL_NO_TIER).tier < TL_TIERS_MAX;
}

static void review(const tl_viewer *v, uint32_t index) {
  tl_slot *slot = &v->session->slots.items[index];
  const tl_tracks *tracks = &v->replicator->tracks;
  slot->tier = tracks->all.items[slot->track].tier;
  bool was_asked = tracks->signals.items[slot->track] & TL_SIGNAL_REVIEW || slot->is_withheld;
  bool is_gone = was_asked && v->entities[slot->entity].flags & TL_DESPAWNED;
  tl_decision decision = is_gone ? (tl_decision){.tier = TL_NO_TIER} : decide(v, slot->entity, slot->tier);
  if (decision.tier == TL_NO_TIER) {
    tl_slot_end(v->replicator, v->session, index);
    return;
  }
  set_band(v->session, index, &decision);
  slot->is_withheld = decision.tier == TL_VERDICT_WAIT;
  if (slot->is_withheld) return;
  unsigned audience = tl_sight_audience(v, slot->entity);
  if (decision.tier != slot->tier || audience != slot->audience || (was_asked && tracks->all.items[slot->track].merges))
    tl_slot_move(v->replicator, v->session, index, decision.tier, audience);
}

/* Newcomers are taken in the order of their ids, so that nothing hidden can sway their slots. */
static void nominate(const tl_viewer *v, uint32_t index) {
  tl_replicator *replicator = v->replicator;
  for (; index; index = v->entities[index].parent)
    if (!tl_heap_push(replicator->world->memory, &replicator->heap, (int64_t)v->entities[index].id, index))
      v->session->must_refresh = true;
}

static void admit_nominees(const tl_viewer *v) {
  uint32_t entities[64], count = 0;
  for (; count < TL_COUNT(entities) && count < v->replicator->heap.count; count++) {
    entities[count] = (uint32_t)v->replicator->heap.items[count].item;
    tl_map_prefetch(&v->session->slot_of, entities[count]);
  }
  if (count) tl_tracks_warm(&v->replicator->tracks, entities, count, true);
  while (v->replicator->heap.count) {
    uint32_t index = (uint32_t)tl_heap_pop(&v->replicator->heap).item;
    unsigned tier = tl_session_has(v->session, index) ? TL_NO_TIER : decide(v, index, TL_NO_TIER).tier;
    if (tier < TL_TIERS_MAX && !tl_slot_open(v->replicator, v->session, index, tier, tl_sight_audience(v, index)))
      v->session->must_refresh = true;
  }
}

static void search_bucket(const tl_viewer *v, uint32_t bucket) {
  const uint64_t *seen = v->replicator->seen.items;
  for (uint32_t at = v->replicator->world->grid.heads.items[bucket]; at; at = v->places[at].next)
    if (!tl_bit_test(seen, at) && would_enter(v, at)) nominate(v, at);
}

static void try_candidates(const tl_viewer *v, const uint32_t *entities, uint32_t count) {
  for (uint32_t i = 0; i < count; i++) __builtin_prefetch(v->entities[entities[i]].lanes);
  for (uint32_t i = 0; i < count; i++)
    if (would_enter(v, entities[i])) nominate(v, entities[i]);
}

static void search_around(const tl_viewer *v, const tl_eye *eye) {
  const tl_grid *grid = &v->replicator->world->grid;
  const uint64_t *seen = v->replicator->seen.items;
  double reach = v->rules->reach, farthest = v->rules->farthest_squared;
  int64_t left = tl_grid_cell(grid, eye->at[0] - reach), right = tl_grid_cell(grid, eye->at[0] + reach);
  int64_t bottom = tl_grid_cell(grid, eye->at[1] - reach), top = tl_grid_cell(grid, eye->at[1] + reach);
  uint32_t cursors[CELLS_ACROSS_MAX * CELLS_ACROSS_MAX] = {0}, count = 0;
  for (int64_t y = bottom; y <= top && y < bottom + CELLS_ACROSS_MAX; y++)
    for (int64_t x = left; x <= right && x < left + CELLS_ACROSS_MAX; x++) {
      double across = tl_grid_gap(grid, x, eye->at[0]), along = tl_grid_gap(grid, y, eye->at[1]);
      cursors[count] = grid->heads.items[tl_grid_bucket(grid, x, y, eye->layer)];
      count += across * across + along * along <= CELL_SLACK * farthest * grid->cells_per_unit * grid->cells_per_unit;
    }
  uint32_t candidates[64], candidate_count = 0;
  /* The buckets are walked abreast, so that their misses overlap. Place 0 ends each, and counts as seen. */
  for (uint32_t kept; count; count = kept) {
    kept = 0;
    for (uint32_t i = 0; i < count; i++) {
      uint32_t at = cursors[i];
      const tl_place *place = &v->places[at];
      if ((tl_distance_squared(place->at, eye->at) <= farthest) & !tl_bit_test(seen, at)) {
        __builtin_prefetch(&v->entities[candidates[candidate_count++] = at]);
        if (candidate_count == TL_COUNT(candidates))
          try_candidates(v, candidates, candidate_count), candidate_count = 0;
      }
      cursors[kept] = place->next;
      kept += place->next != 0;
    }
  }
  try_candidates(v, candidates, candidate_count);
}

static void refresh(const tl_viewer *v, bool is_routine) {
  tl_session *session = v->session;
  uint64_t *seen = v->replicator->seen.items;
  const tl_band *bands = session->bands.items;
  tl_prefetch(bands, (size_t)tl_min(session->slots.count, 1024) * sizeof *bands);
  for (uint32_t first = 0; first < session->slots.count; first += 64) {
    uint64_t doubtful = 0;
    for (uint32_t i = first; i < first + 64 && i < session->slots.count; i++) {
      double squared = tl_distance_squared(v->places[bands[i].entity].at, session->eyes->at);
      doubtful |=
          (uint64_t)((!is_routine | (squared <= bands[i].low) | (squared >= bands[i].high)) & (bands[i].entity != 0))
          << i % 64;
      tl_bit_set(seen, bands[i].entity);
    }
    uint32_t entities[64], count = 0;
    TL_EACH_BIT (bit, doubtful) {
      tl_prefetch_slot(session, first + bit);
      __builtin_prefetch(&v->entities[entities[count++] = bands[first + bit].entity]);
    }
    tl_tracks_warm(&v->replicator->tracks, entities, count, true);
    TL_EACH_BIT (bit, doubtful) {
      tl_bit_clear(seen, bands[first + bit].entity);
      review(v, first + (uint32_t)bit);
      tl_bit_set(seen, bands[first + bit].entity);
    }
  }
  tl_bit_set(seen, 0);
  search_bucket(v, TL_BUCKET_EVERYWHERE);
  for (uint32_t i = 0; v->rules->reach > 0 && i < session->eye_count; i++) search_around(v, &session->eyes[i]);
  for (uint32_t cell = 0; !session->eye_count && cell <= v->replicator->world->grid.cell_mask; cell++)
    search_bucket(v, TL_BUCKET_FIRST_CELL + cell);
  if (session->avatar && !tl_bit_test(seen, session->avatar)) nominate(v, session->avatar);
  for (uint32_t i = 0; i < session->slots.count; i++) seen[bands[i].entity / 64] = 0;
}

static tl_viewer viewer_of(tl_replicator *replicator, tl_session *session) {
  return (tl_viewer){replicator, session, replicator->rules, replicator->world->grid.places.items,
                     replicator->world->entities.items};
}

void tl_session_find_signals(const tl_replicator *replicator, tl_session *session) {
  const uint8_t *signals = replicator->tracks.signals.items;
  for (uint32_t first = 0; replicator->tracks.signalled.count && first < session->slots.count; first += 64) {
    const uint32_t *watched = session->watched.items + first;
    uint64_t signalled = 0;
    for (uint32_t i = 0; i < 64 && first + i < session->slots.count; i += 8) {
      uint64_t eight = 0;
      for (uint32_t j = 0; j < 8; j++) eight |= (uint64_t)signals[watched[i + j]] << 8 * j;
      /* Gathers one bit from each byte. */
      signalled |= ((eight | eight >> 1) & 0x0101010101010101U) * 0x0102040810204080U >> 56 << i;
    }
    session->signalled.items[first / 64] = signalled;
    TL_EACH_BIT (bit, signalled) {
      if (signals[watched[bit]] & TL_SIGNAL_REVIEW) __builtin_prefetch(&session->bands.items[first + bit]);
      tl_prefetch_slot(session, first + bit);
      __builtin_prefetch(&replicator->tracks.all.items[watched[bit]]);
    }
  }
}

void tl_session_take_signals(tl_replicator *replicator, tl_session *session) {
  tl_viewer v = viewer_of(replicator, session);
  for (uint32_t first = 0; replicator->tracks.signalled.count && first < session->slots.count; first += 64) {
    TL_EACH_BIT (bit, session->signalled.items[first / 64]) {
      uint32_t slot = first + (uint32_t)bit;
      unsigned signal = replicator->tracks.signals.items[session->watched.items[slot]];
      if (signal & TL_SIGNAL_KEY) tl_slot_mark_pending(session, slot, replicator->world->tick);
      if (signal & TL_SIGNAL_REVIEW) review(&v, slot);
    }
  }
}

static void try_arrivals(const tl_viewer *v, bool has_refreshed) {
  const tl_session *session = v->session;
  const tl_arrival_spot *spots = v->replicator->spots.items;
  bool has_one_eye = session->eye_count == 1;
  const tl_eye eye = *session->eyes;
  for (uint32_t i = 0; i < v->replicator->spots.count; i++) {
    if (has_one_eye && tl_distance_squared(spots[i].at, eye.at) > spots[i].reach_squared) continue;
    uint32_t index = spots[i].entity;
    /* A refresh has found all but the new parent of a child that is in view already. */
    bool is_child = v->entities[index].parent;
    if (!is_child && has_refreshed) continue;
    if (tl_session_has(session, index) ? is_child : would_enter(v, index)) nominate(v, index);
  }
}

void tl_session_update_view(tl_replicator *replicator, tl_session *session) {
  const tl_world *world = replicator->world;
  tl_viewer v = viewer_of(replicator, session);
  tl_session_follow_eyes(world, session);
  bool migrates = session->has_old_rules && (session->must_refresh || replicator->migration_left > 0);
  bool is_routine = !session->must_refresh && !migrates;
  bool has_turns = (v.rules->uses_distance && session->eye_count) || v.rules->rereads;
  bool is_its_turn = has_turns && ((uint64_t)world->tick + session->id) % (uint64_t)v.rules->refresh_ticks == 0;
  bool refreshes = !is_routine || (is_its_turn && !session->has_old_rules) || session->is_waiting ||
                   replicator->spots.count > TL_ARRIVALS_MAX;
  session->must_refresh = session->is_waiting = false;
  if (refreshes) refresh(&v, is_routine && session->eye_count == 1);
  if (!refreshes || world->child_count) try_arrivals(&v, refreshes);
  /* Opening a slot is several times the work of moving one. */
  if (migrates)
    session->has_old_rules = false,
    replicator->migration_left -= session->slots.count + 2 * (int64_t)replicator->heap.count;
  admit_nominees(&v);
}
