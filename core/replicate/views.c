#include "replicate/replicator.h"

#define REFRESH_SECONDS 0.1
/* An entity keeps its tier until it is this much past the tier's bound. */
#define TIER_HYSTERESIS 1.05
/* With more arrivals than this, searching the grid is cheaper than trying each. */
enum { ARRIVALS_MAX = 512 };
/* A view is four cells wide; it straddles a fifth, and by rounding perhaps a sixth. */
enum { CELLS_ACROSS_MAX = 6 };
#define CELL_SLACK 1.01

typedef struct viewer {
  tl_replicator *replicator;
  tl_session *session;
  const tl_rules *rules;
  const tl_place *places;
  const tl_entity *entities;
} viewer;

TL_INLINE bool is_inside(const tl_view *view, const double offset[3], double squared, bool is_held) {
  double margin = is_held ? view->margin : 0;
  if (view->shape == TL_VIEW_RADIUS) return squared <= (view->reach[0] + margin) * (view->reach[0] + margin);
  return view->shape == TL_VIEW_ALL ||
         (fabs(offset[0]) <= view->reach[0] + margin && fabs(offset[1]) <= view->reach[1] + margin &&
          fabs(offset[2]) <= view->reach[2] + margin);
}

typedef struct sight {
  double squared; /* the distance to the nearest eye */
  bool in_layer, in_view;
} sight;

TL_INLINE sight look(const viewer *v, const tl_place *place, bool is_held) {
  const tl_session *session = v->session;
  sight seen = {HUGE_VAL, false, false};
  if (!session->eye_count) seen.in_layer = seen.in_view = !place->layer;
  for (const tl_eye *eye = session->eyes; eye < session->eyes + session->eye_count; eye++) {
    if (!place->has_position) seen.in_layer = seen.in_view |= !place->layer || place->layer == eye->layer;
    if (!place->has_position || place->layer != eye->layer) continue;
    double offset[3] = {place->at[0] - eye->at[0], place->at[1] - eye->at[1], place->at[2] - eye->at[2]};
    double squared = offset[0] * offset[0] + offset[1] * offset[1] + offset[2] * offset[2];
    seen.in_layer = true;
    seen.in_view |= is_inside(&v->rules->views[place->kind], offset, squared, is_held);
    if (squared < seen.squared) seen.squared = squared;
  }
  return seen;
}

static bool has_slot(const viewer *v, uint32_t index) { return tl_map_get(&v->session->slot_of, index); }

/* A child's position means nothing without its parents, so they come with it. */
static bool carries_one_in_view(const viewer *v, uint32_t parent, bool is_held) {
  for (uint32_t child = v->entities[parent].first_child; child; child = v->entities[child].next_sibling)
    if (look(v, &v->places[child], is_held || has_slot(v, child)).in_view || carries_one_in_view(v, child, is_held))
      return true;
  return false;
}

/* The first tier that matches; where distance rules out them all, the last that matches otherwise. */
TL_INLINE unsigned decide(const viewer *v, uint32_t index, unsigned current) {
  const tl_place *place = &v->places[index];
  sight seen = look(v, place, current != TL_NO_TIER);
  if (!seen.in_view)
    seen.in_view =
        index == v->session->avatar || (place->has_children && carries_one_in_view(v, index, current != TL_NO_TIER));
  if (!seen.in_view && (!seen.in_layer || place->bucket != TL_BUCKET_EVERYWHERE)) return TL_NO_TIER;
  unsigned last = TL_NO_TIER;
  for (unsigned t = 0; t < v->rules->tier_count; t++) {
    const tl_tier *tier = &v->rules->tiers[t];
    if (!tier->plans[place->kind].matches || (!seen.in_view && !tier->always)) continue;
    if (seen.squared <= tier->within_squared * (t == current ? TIER_HYSTERESIS * TIER_HYSTERESIS : 1)) return t;
    last = t;
  }
  return seen.in_view ? last : TL_NO_TIER;
}

static bool are_teammates(const tl_world *world, const tl_entity *a, const tl_entity *b) {
  const tl_kind *a_kind = tl_kind_of(world, a), *b_kind = tl_kind_of(world, b);
  if (b_kind->team == TL_NO_FIELD) return false;
  const tl_field *a_field = &a_kind->fields.items[a_kind->team], *b_field = &b_kind->fields.items[b_kind->team];
  tl_lane a_team = a->lanes[a_field->lane], b_team = b->lanes[b_field->lane];
  if (a_field->type != b_field->type) return false;
  if (a_field->type == TL_ENUM)
    return !strcmp(tl_value_name(a_field, a_team.number), tl_value_name(b_field, b_team.number));
  return a_field->type == TL_STRING ? tl_blob_equal(a_team.blob, b_team.blob) : a_team.number == b_team.number;
}

static unsigned audience_of(const viewer *v, uint32_t index) {
  const tl_world *world = v->replicator->world;
  unsigned offered = world->schema->kinds.items[v->places[index].kind].audiences, audience = 0;
  const tl_entity *entity = &v->entities[index];
  if (offered & TL_AS_OWNER && entity->owner == v->session->id) audience |= TL_AS_OWNER;
  if (offered & TL_AS_TEAM && v->session->avatar && are_teammates(world, entity, &v->entities[v->session->avatar]))
    audience |= TL_AS_TEAM;
  return audience;
}

/* A little narrower than the truth, so that rounding only ever causes a needless review. */
static void set_band(const viewer *v, uint32_t index) {
  const tl_slot *slot = &v->session->slots.items[index];
  const tl_place *place = &v->places[slot->entity];
  const tl_view *view = &v->rules->views[place->kind];
  double low = -1, high = v->rules->tiers[slot->tier].within_squared * TIER_HYSTERESIS * TIER_HYSTERESIS;
  for (unsigned t = 0; t < slot->tier; t++)
    if (v->rules->tiers[t].plans[place->kind].matches) low = fmax(low, v->rules->tiers[t].within_squared);
  if (view->shape != TL_VIEW_ALL)
    high = fmin(high, pow(fmin(fmin(view->reach[0], view->reach[1]), view->reach[2]) + view->margin, 2));
  if (!place->has_position) low = -1, high = HUGE_VAL;
  v->session->bands.items[index] = (tl_band){slot->entity, (float)(low * (1 + 1e-6)), (float)(high * (1 - 1e-6))};
}

static void review(const viewer *v, uint32_t index) {
  const tl_slot *slot = &v->session->slots.items[index];
  const tl_tracks *tracks = &v->replicator->tracks;
  bool was_asked = tracks->signals.items[slot->track] & TL_SIGNAL_REVIEW;
  bool is_gone = was_asked && v->entities[slot->entity].flags & TL_DESPAWNED;
  unsigned tier = is_gone ? TL_NO_TIER : decide(v, slot->entity, slot->tier);
  if (tier == TL_NO_TIER) {
    tl_slot_end(v->replicator, v->session, index);
    return;
  }
  unsigned audience = audience_of(v, slot->entity);
  if (tier != slot->tier || audience != slot->audience || (was_asked && tracks->all.items[slot->track].merges))
    tl_slot_move(v->replicator, v->session, index, tier, audience);
  if (slot->state == TL_SLOT_VIEWED) set_band(v, index);
}

/* Newcomers are taken in the order of their ids, so that nothing hidden can sway their slots. */
static void nominate(const viewer *v, uint32_t index) {
  tl_replicator *replicator = v->replicator;
  for (; index; index = v->entities[index].parent)
    if (!tl_heap_push(replicator->world->memory, &replicator->heap, (int64_t)v->entities[index].id, index))
      v->session->must_refresh = true;
}

static void admit_nominees(const viewer *v) {
  while (v->replicator->heap.count) {
    uint32_t index = (uint32_t)tl_heap_pop(&v->replicator->heap).item;
    unsigned tier = tl_map_get(&v->session->slot_of, index) ? TL_NO_TIER : decide(v, index, TL_NO_TIER);
    if (tier != TL_NO_TIER && !tl_slot_open(v->replicator, v->session, index, tier, audience_of(v, index)))
      v->session->must_refresh = true;
  }
}

static void search_bucket(const viewer *v, uint32_t bucket) {
  const uint64_t *seen = v->replicator->seen.items;
  for (uint32_t at = v->replicator->world->grid.heads.items[bucket]; at; at = v->places[at].next)
    if (!tl_bit_test(seen, at) && decide(v, at, TL_NO_TIER) != TL_NO_TIER) nominate(v, at);
}

TL_INLINE double distance_squared(const tl_place *place, const tl_eye *eye) {
  double x = place->at[0] - eye->at[0], y = place->at[1] - eye->at[1], z = place->at[2] - eye->at[2];
  return x * x + y * y + z * z;
}

static void search_around(const viewer *v, const tl_eye *eye) {
  const tl_grid *grid = &v->replicator->world->grid;
  const uint64_t *seen = v->replicator->seen.items;
  double reach = v->rules->reach, farthest = v->rules->farthest_squared;
  int64_t left = tl_grid_cell(grid, eye->at[0] - reach), right = tl_grid_cell(grid, eye->at[0] + reach);
  int64_t bottom = tl_grid_cell(grid, eye->at[1] - reach), top = tl_grid_cell(grid, eye->at[1] + reach);
  uint32_t cursors[CELLS_ACROSS_MAX * CELLS_ACROSS_MAX], count = 0;
  for (int64_t y = bottom; y <= top && y < bottom + CELLS_ACROSS_MAX; y++)
    for (int64_t x = left; x <= right && x < left + CELLS_ACROSS_MAX; x++) {
      double across = tl_grid_gap(grid, x, eye->at[0]), along = tl_grid_gap(grid, y, eye->at[1]);
      cursors[count] = grid->heads.items[tl_grid_bucket(grid, x, y, eye->layer)];
      count += across * across + along * along <= CELL_SLACK * farthest * grid->cells_per_unit * grid->cells_per_unit;
    }
  /* The buckets are walked abreast, so that their misses overlap. Place 0 ends each, and counts as seen. */
  for (uint32_t kept; count; count = kept) {
    kept = 0;
    for (uint32_t i = 0; i < count; i++) {
      uint32_t at = cursors[i];
      const tl_place *place = &v->places[at];
      if ((distance_squared(place, eye) <= farthest) & !tl_bit_test(seen, at) &&
          decide(v, at, TL_NO_TIER) != TL_NO_TIER)
        nominate(v, at);
      cursors[kept] = place->next;
      kept += place->next != 0;
    }
  }
}

static void refresh(const viewer *v, bool is_routine) {
  tl_session *session = v->session;
  uint64_t *seen = v->replicator->seen.items;
  const tl_band *bands = session->bands.items;
  tl_prefetch(bands, (size_t)tl_min(session->slots.count, 1024) * sizeof *bands);
  for (uint32_t first = 0; first < session->slots.count; first += 64) {
    uint64_t doubtful = 0;
    for (uint32_t i = first; i < first + 64 && i < session->slots.count; i++) {
      double squared = distance_squared(&v->places[bands[i].entity], session->eyes);
      doubtful |=
          (uint64_t)((!is_routine | (squared <= bands[i].low) | (squared >= bands[i].high)) & (bands[i].entity != 0))
          << i % 64;
      tl_bit_set(seen, bands[i].entity);
    }
    TL_EACH_BIT (bit, doubtful) {
      tl_prefetch_slot(session, first + bit);
      __builtin_prefetch(&v->replicator->tracks.all.items[session->watched.items[first + bit]]);
      tl_prefetch(&v->entities[bands[first + bit].entity], sizeof(tl_entity));
    }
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

/* A client whose avatar despawns goes on seeing from where it was. */
static void follow_avatar(const viewer *v) {
  tl_session *session = v->session;
  if (!session->avatar) return;
  const tl_entity *avatar = &v->entities[session->avatar];
  const tl_place *place = &v->places[session->avatar];
  if (avatar->id != session->avatar_id || avatar->flags & TL_DESPAWNED) {
    session->avatar = 0, session->avatar_id = 0;
    session->must_refresh = true;
    return;
  }
  session->must_refresh |= (avatar->flags & TL_ARRIVED) != 0;
  if (!place->has_position) return;
  session->eyes[0] = (tl_eye){{place->at[0], place->at[1], place->at[2]}, place->layer};
  session->eye_count = 1;
}

static viewer viewer_of(tl_replicator *replicator, tl_session *session) {
  return (viewer){replicator, session, replicator->rules, replicator->world->grid.places.items,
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
      tl_prefetch_slot(session, first + bit);
      __builtin_prefetch(&replicator->tracks.all.items[watched[bit]]);
    }
  }
}

void tl_session_take_signals(tl_replicator *replicator, tl_session *session) {
  viewer v = viewer_of(replicator, session);
  for (uint32_t first = 0; replicator->tracks.signalled.count && first < session->slots.count; first += 64) {
    TL_EACH_BIT (bit, session->signalled.items[first / 64]) {
      uint32_t slot = first + (uint32_t)bit;
      unsigned signal = replicator->tracks.signals.items[session->watched.items[slot]];
      if (signal & TL_SIGNAL_KEY) tl_slot_mark_pending(session, slot, replicator->world->tick);
      if (signal & TL_SIGNAL_REVIEW) review(&v, slot);
    }
  }
}

void tl_session_update_view(tl_replicator *replicator, tl_session *session) {
  const tl_world *world = replicator->world;
  viewer v = viewer_of(replicator, session);
  follow_avatar(&v);

  uint64_t interval = (uint64_t)fmax(1, REFRESH_SECONDS * v.rules->tick_rate);
  bool is_its_turn =
      v.rules->uses_distance && session->eye_count && ((uint64_t)world->tick + session->id) % interval == 0;
  if (session->must_refresh || is_its_turn || replicator->arrivals.count > ARRIVALS_MAX) {
    bool is_routine = !session->must_refresh && session->eye_count == 1;
    session->must_refresh = false;
    refresh(&v, is_routine);
  } else {
    for (uint32_t i = 0; i < replicator->arrivals.count; i++)
      if (decide(&v, replicator->arrivals.items[i], TL_NO_TIER) != TL_NO_TIER)
        nominate(&v, replicator->arrivals.items[i]);
  }
  /* A child that is in view already may have taken a parent that is not. */
  for (uint32_t i = 0; i < replicator->arrivals.count; i++)
    if (v.entities[replicator->arrivals.items[i]].parent && has_slot(&v, replicator->arrivals.items[i]))
      nominate(&v, replicator->arrivals.items[i]);
  admit_nominees(&v);
}
