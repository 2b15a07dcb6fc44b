/* The first half of a tick: each entity that is awake takes in its changes, and gets the keyframes that it needs.
 * Workers take runs of entities. Work that reaches beyond one entity is deferred to the main thread. */
#include "server/interest/error_budget.h"
#include "server/interest/interest.h"
#include "server/keyframes/screen.h"
#include "world/hierarchy.h"

enum {
  WORDS_PER_RUN = 8, /* a cache line of each bit set */
  BATCH_MIN = 512,
  BATCH_MAX = BATCH_MIN + 64,
  CHECKS_MIN = 16, /* tracks that are checked together */
  AHEAD = 4,       /* how many entities each stage of prefetching leads the next by */
  GROUP_BYTES = 4 * TL_CACHE_LINE
};

static void defer(tl_server *server, uint32_t index) { tl_bit_set(server->deferred_entities.items, index); }

static void take_despawn(tl_worker *worker, uint32_t index) {
  tl_world *world = worker->server->world;
  const tl_entity *entity = &world->entities.items[index];
  if (entity->died == world->tick) {
    TL_EACH_TRACK(group, lane, entity) tl_track_finish(&worker->track_worker, group->tracks[lane]);
  }
  tl_tracks_mark(&worker->server->tracks, entity, TL_MARK_REVIEW);
  tl_bit_clear(world->awake.items, index);
  if (!entity->tracks && !world->links.items[index].frozen_tracks) defer(worker->server, index);
}

static uint64_t orienting_field(const tl_kind *kind) {
  return kind->orientation == TL_NO_FIELD ? 0 : TL_BIT(kind->orientation);
}

/* Deals with a despawn, a jump, a turn or a change to a watched field. Returns whether the entity is still to be
 * advanced. */
static bool take_unusual_changes(tl_worker *worker, uint32_t index) {
  tl_server *server = worker->server;
  tl_entity *entity = &server->world->entities.items[index];
  const uint64_t *watched = server->rules->watched[entity->kind];
  int team = tl_kind_of(server->world, entity)->team;
  if (entity->flags & TL_DESPAWNED) return take_despawn(worker, index), false;
  if (entity->changed & watched[TL_OF_ENTITY]) entity->flags |= TL_TIER_DIRTY;
  if (entity->changed & watched[TL_OF_VIEWER]) entity->flags |= TL_TIER_DIRTY | TL_VIEWER_DIRTY;
  if (team != TL_NO_FIELD && entity->changed & watched[TL_OF_VIEWER] & TL_BIT(team))
    entity->flags |= TL_RELEVANCE_DIRTY;
  if (entity->flags & TL_RELEVANCE_DIRTY) tl_tracks_mark(&server->tracks, entity, TL_MARK_REVIEW);
  if (entity->flags & (TL_ANY_DIRTY | TL_JUMPED)) defer(server, index);
  if (entity->first_child && entity->changed & orienting_field(tl_kind_of(server->world, entity))) defer(server, index);
  if (entity->flags & TL_JUMPED) {
    worker->changed_smooth = 1;
    tl_world_reset_motion(server->world, index);
  }
  return true;
}

/* A leap may take an entity far out of a view, or its view far away, which must not wait for the routine refresh. */
static void note_leap(tl_worker *worker, uint32_t index) {
  tl_entity *entity = &worker->server->world->entities.items[index];
  if (!(entity->flags & TL_RELEVANCE_DIRTY)) tl_tracks_mark(&worker->server->tracks, entity, TL_MARK_REVIEW);
  entity->flags |= TL_RELEVANCE_DIRTY;
  defer(worker->server, index);
}

/* What all the entities of one kind share on a tick. */
typedef struct kind_pass {
  const tl_kind *kind;
  const tl_motion_layout *layout;
  uint64_t watched, eventful; /* masks of fields */
  float leap;                 /* the least jerk that counts as one */
} kind_pass;

static kind_pass kind_pass_of(const tl_server *server, size_t index) {
  const tl_motion_layout *layout = &server->world->layouts[index];
  const uint64_t *watched = server->rules->watched[index];
  double leap = tl_square(server->rules->rescan_distance * layout->per_unit * TL_FINE);
  const tl_kind *kind = &server->world->schema->kinds.items[index];
  return (kind_pass){kind, layout, watched[TL_OF_ENTITY] | watched[TL_OF_VIEWER] | orienting_field(kind),
                     server->tracks.eventful[index], leap < 0x1p127 ? (float)leap : 0x1p127F};
}

TL_INLINE void update_entity(tl_worker *worker, tl_entity *entity, uint32_t index, const kind_pass *pass,
                             tl_motion_tick tick) {
  tl_server *server = worker->server;
  tl_world *world = server->world;
  const tl_motion_layout *layout = pass->layout;
  const uint64_t changed = entity->changed;
  if (TL_UNLIKELY(entity->flags | (changed & pass->watched)) && !take_unusual_changes(worker, index)) {
    entity->changed = 0;
    entity->flags &= TL_ANY_DIRTY | TL_DESPAWNED;
    return;
  }
  tl_motion *motions = (tl_motion *)(entity->lanes + layout->offset);
  bool settles = layout->count && tl_motion_advance(motions, layout->motions, entity->lanes, tick);
  for (size_t m = 1; TL_UNLIKELY(m < layout->count); m++)
    settles |= tl_motion_advance(motions + m, layout->motions + m, entity->lanes, tick);
  if (changed & 1 && pass->kind->position != TL_NO_FIELD) {
    if (TL_UNLIKELY(tl_motion_jerk(motions, layout, tick) > pass->leap)) note_leap(worker, index);
    if (!tl_motion_update_place(&world->grid, entity, index, layout)) defer(server, index);
  }
  /* An entity that has moved stays awake until it has settled, and its record of moves is all zeroes. */
  uint32_t least = changed & pass->kind->smooth ? server->tracks.awake_ticks : 0;
  if (TL_UNLIKELY(settles | entity->flags | (changed & pass->eventful))) {
    if (changed & pass->kind->refs) tl_tracks_mark(&server->tracks, entity, TL_MARK_REFS);
    tl_screen_note_changes(&server->tracks, entity, settles);
    if (entity->jumped == world->tick) least = 0;
    entity->flags &= TL_ANY_DIRTY;
  }
  worker->changed_smooth |= changed & pass->kind->smooth;
  entity->changed = 0;
  entity->awake_ticks = (uint32_t)tl_max((int64_t)entity->awake_ticks - 1, least);
  if (TL_UNLIKELY(!entity->awake_ticks)) tl_bit_clear(world->awake.items, index);
  tl_screen_run(&worker->track_worker, entity, pass->kind, layout, motions, tick.slot);
}

/* `indexes` has a few more than `count`, to prefetch. Keyframes are made as it goes, which hides those cache misses. */
TL_CLONED static void update_batch(tl_worker *worker, const uint32_t *indexes, size_t count) {
  const tl_server *server = worker->server;
  tl_entity *entities = server->world->entities.items;
  const tl_place *places = server->world->grid.places.items;
  const tl_motion_tick tick = tl_motion_tick_of(server->world, server->tracks.settle_ticks);
  size_t kind = entities[*indexes].kind;
  kind_pass pass = kind_pass_of(server, kind);
  for (const uint32_t *at = indexes; at != indexes + count; at++) {
    TL_PREFETCH(&entities[at[3 * AHEAD]]);
    tl_prefetch(entities[at[2 * AHEAD]].lanes, (size_t)4 * TL_CACHE_LINE);
    TL_PREFETCH(&places[at[2 * AHEAD]]);
    const tl_track_group *group = entities[at[2 * AHEAD]].tracks;
    if (group) tl_prefetch(group, GROUP_BYTES);
    if ((group = entities[at[AHEAD]].tracks)) tl_prefetch(group->next ? group->next : group, GROUP_BYTES);
    tl_entity *entity = &entities[*at];
    if (TL_UNLIKELY(entity->kind != kind)) pass = kind_pass_of(server, kind = entity->kind);
    update_entity(worker, entity, *at, &pass, tick);
    if (worker->track_worker.to_check.count >= worker->track_worker.fetched + CHECKS_MIN)
      tl_tracks_update(&worker->track_worker);
  }
}

static void update_words(void *argument, uint32_t worker_index) {
  tl_server *server = argument;
  tl_worker *worker = &server->workers[worker_index];
  const uint64_t *awake = server->world->awake.items;
  uint32_t indexes[BATCH_MAX + 3 * AHEAD];
  for (uint32_t word, end; tl_work_take(&server->work, &word, &end);)
    while (word < end) {
      size_t count = 0;
      for (; word < end && count < BATCH_MIN; word++)
        TL_EACH_BIT (bit, awake[word]) indexes[count++] = word * 64 + (uint32_t)bit;
      if (!count) break;
      for (size_t i = 0; i < 3 * AHEAD; i++) indexes[count + i] = indexes[count - 1];
      update_batch(worker, indexes, count);
    }
  tl_tracks_finish_updates(&worker->track_worker);
}

/* A review may also find that a bound was crossed, which would tell a client when a hidden field changed. So there is
 * one only if the policy's answer has changed. */
static void retest_policy(tl_server *server, uint32_t index) {
  const tl_entity *entity = &server->world->entities.items[index];
  const tl_place *place = &server->world->grid.places.items[index];
  uint32_t tiers_met = place->tiers_met;
  tl_server_choose_level(server, index);
  if (entity->flags & TL_RELEVANCE_DIRTY) return;
  if (place->tiers_met != tiers_met)
    tl_tracks_mark(&server->tracks, entity, TL_MARK_REVIEW);
  else if (server->rules->classify)
    tl_tracks_mark(&server->tracks, entity, TL_MARK_CLASSIFY);
}

/* A sudden turn makes a far child leap. Each is judged by itself, so that a hidden one has no other reviewed. */
static void note_swung_children(tl_server *server, uint32_t parent, const tl_transform *frame) {
  const tl_world *world = server->world;
  const tl_entity *entities = world->entities.items;
  for (uint32_t child = entities[parent].first_child; child; child = entities[child].next_sibling) {
    tl_transform local = tl_world_local_transform(world, child), placed = tl_transform_compose(frame, &local);
    if (tl_distance_squared(placed.at, world->grid.places.items[child].at) > tl_square(server->rules->rescan_distance))
      note_leap(server->workers, child);
    else
      note_swung_children(server, child, &placed);
  }
}

/* It must run before any child's place is updated. */
static void note_turn(tl_server *server, uint32_t index) {
  const tl_world *world = server->world;
  const tl_entity *entity = &world->entities.items[index];
  if (!entity->first_child) return;
  int orientation = tl_kind_of(world, entity)->orientation;
  if (orientation == TL_NO_FIELD || tl_ticks_paused(world, entity, (uint64_t)orientation)) return;
  tl_transform frame = tl_world_transform(world, index);
  note_swung_children(server, index, &frame);
}

static void finish_deferred(tl_server *server, uint32_t index) {
  tl_world *world = server->world;
  unsigned flags = world->entities.items[index].flags;
  if (flags & TL_DESPAWNED) return tl_world_reclaim(world, index);
  if (flags & TL_ANY_DIRTY) {
    retest_policy(server, index);
    TL_ASSERT(server->arrivals.entities.count < server->arrivals.entities.capacity);
    server->arrivals.entities.items[server->arrivals.entities.count++] = index;
  }
  if (world->entities.items[index].parent) tl_need_note_move(server, index);
  tl_world_update_place(world, index);
}

void tl_server_update_entities(tl_server *server) {
  tl_world *world = server->world;
  uint32_t words = (uint32_t)tl_min((world->entities.count + 63) / 64, world->awake.capacity);
  tl_server_update_levels(server, words);
  tl_parallel_for(&world->thread_pool, &server->work, words, WORDS_PER_RUN, update_words, server);
  for (uint32_t word = 0; word < words; word++)
    TL_EACH_BIT (bit, server->deferred_entities.items[word]) note_turn(server, word * 64 + (uint32_t)bit);
  for (uint32_t word = 0; word < words; word++) {
    if (!server->deferred_entities.items[word]) continue;
    TL_EACH_BIT (bit, server->deferred_entities.items[word]) finish_deferred(server, word * 64 + (uint32_t)bit);
    server->deferred_entities.items[word] = 0;
  }
  tl_arrivals_gather(server);
  for (uint32_t i = 0; i < tl_worker_count(server); i++) {
    if (server->workers[i].changed_smooth) server->motion_tick = world->tick;
    server->workers[i].changed_smooth = 0;
  }
}
