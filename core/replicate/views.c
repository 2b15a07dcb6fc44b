#include "replicate/replicator.h"

#define REFRESH_SECONDS 0.1
/* An entity keeps its tier until it is this much past the tier's bound. */
#define TIER_HYSTERESIS 1.05
/* With more arrivals than this, searching the grid is cheaper than trying each. */
enum { ARRIVALS_MAX = 512 };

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

/* A child's position means nothing without its parents, so they come with it. */
static bool carries_one_in_view(const viewer *v, uint32_t parent, bool is_held) {
  for (uint32_t child = v->entities[parent].first_child; child; child = v->entities[child].next_sibling)
    if (look(v, &v->places[child], is_held).in_view || carries_one_in_view(v, child, is_held)) return true;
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

TL_INLINE void review(const viewer *v, uint32_t index) {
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

static void search_around(const viewer *v, const tl_eye *eye) {
  const tl_grid *grid = &v->replicator->world->grid;
  double reach = v->rules->reach;
  int64_t left = tl_grid_cell(grid, eye->at[0] - reach), right = tl_grid_cell(grid, eye->at[0] + reach);
  int64_t bottom = tl_grid_cell(grid, eye->at[1] - reach), top = tl_grid_cell(grid, eye->at[1] + reach);
  for (int64_t y = bottom; y <= top; y++)
    for (int64_t x = left; x <= right; x++) search_bucket(v, tl_grid_bucket(grid, x, y, eye->layer));
}

static void refresh(const viewer *v) {
  tl_session *session = v->session;
  uint64_t *seen = v->replicator->seen.items;
  for (uint32_t i = 0; i < session->slots.count; i++) {
    if (!session->watched.items[i]) continue;
    review(v, i);
    if (session->watched.items[i]) tl_bit_set(seen, session->slots.items[i].entity);
  }
  search_bucket(v, TL_BUCKET_EVERYWHERE);
  for (uint32_t i = 0; v->rules->reach > 0 && i < session->eye_count; i++) search_around(v, &session->eyes[i]);
  for (uint32_t cell = 0; !session->eye_count && cell <= v->replicator->world->grid.cell_mask; cell++)
    search_bucket(v, TL_BUCKET_FIRST_CELL + cell);
  if (session->avatar && !tl_bit_test(seen, session->avatar)) nominate(v, session->avatar);
  for (uint32_t i = 0; i < session->slots.count; i++) seen[session->slots.items[i].entity / 64] = 0;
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

static void take_signals(const viewer *v) {
  tl_session *session = v->session;
  int64_t tick = v->replicator->world->tick;
  for (uint32_t first = 0; first < session->slots.count; first += 64) {
    const uint32_t *watched = session->watched.items + first;
    const uint8_t *signals = v->replicator->tracks.signals.items;
    uint64_t signalled = 0;
    for (uint32_t i = 0; i < 64; i += 8) {
      uint64_t eight = 0;
      for (uint32_t j = 0; j < 8; j++) eight |= (uint64_t)signals[watched[i + j]] << 8 * j;
      /* Gathers one bit from each byte. */
      signalled |= ((eight | eight >> 1) & 0x0101010101010101U) * 0x0102040810204080U >> 56 << i;
    }
    TL_EACH_BIT (bit, signalled)
      __builtin_prefetch(&session->slots.items[first + bit]),
          __builtin_prefetch(&v->replicator->tracks.all.items[watched[bit]]);
    TL_EACH_BIT (bit, signalled) {
      uint32_t slot = first + (uint32_t)bit;
      unsigned signal = v->replicator->tracks.signals.items[watched[bit]];
      if (signal & TL_SIGNAL_KEY) tl_slot_mark_pending(session, slot, tick);
      if (signal & TL_SIGNAL_REVIEW) review(v, slot);
    }
  }
}

void tl_session_update_view(tl_replicator *replicator, tl_session *session) {
  const tl_world *world = replicator->world;
  viewer v = {replicator, session, replicator->rules, world->grid.places.items, world->entities.items};
  follow_avatar(&v);
  if (replicator->tracks.signalled.count) take_signals(&v);
  uint64_t interval = (uint64_t)fmax(1, REFRESH_SECONDS * v.rules->tick_rate);
  bool is_its_turn =
      v.rules->uses_distance && session->eye_count && ((uint64_t)world->tick + session->id) % interval == 0;
  if (session->must_refresh || is_its_turn || replicator->arrivals.count > ARRIVALS_MAX) {
    session->must_refresh = false;
    refresh(&v);
  } else {
    for (uint32_t i = 0; i < replicator->arrivals.count; i++)
      if (decide(&v, replicator->arrivals.items[i], TL_NO_TIER) != TL_NO_TIER)
        nominate(&v, replicator->arrivals.items[i]);
  }
  admit_nominees(&v);
}
