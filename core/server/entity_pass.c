/* The first half of a tick: each entity that is awake takes in its changes, and gets the keyframes that it needs.
 * Workers take 64 entities at a time. Work that reaches beyond one entity is deferred to the main thread. */
#include "server/interest/interest.h"

enum {
  WORDS_PER_RUN = 8, /* a cache line of each bit set */
  BATCH_MIN = 128,
  BATCH_MAX = BATCH_MIN + 64
};

static void defer(tl_server *server, uint32_t index) { tl_bit_set(server->deferred_entities.items, index); }

static void take_despawn(tl_worker *worker, uint32_t index) {
  tl_world *world = worker->server->world;
  const tl_entity *entity = &world->entities.items[index];
  if (entity->died == world->tick) {
    TL_EACH_TRACK(group, lane, entity) tl_track_finish(&worker->track_worker, group->tracks[lane]);
  }
  tl_tracks_ask_review(&worker->track_worker, entity);
  tl_bit_clear(world->awake.items, index);
  if (!entity->tracks && !world->links.items[index].frozen_tracks) defer(worker->server, index);
}

/* Deals with a despawn, a jump or a change to a watched field. Returns whether the entity is still to be advanced. */
static bool take_unusual_changes(tl_worker *worker, uint32_t index) {
  tl_server *server = worker->server;
  tl_entity *entity = &server->world->entities.items[index];
  const uint64_t *watched = server->rules->watched[entity->kind];
  if (entity->flags & TL_DESPAWNED) return take_despawn(worker, index), false;
  if (entity->changed & watched[TL_OF_ENTITY]) entity->flags |= TL_TIER_DIRTY;
  if (entity->changed & watched[TL_OF_VIEWER]) entity->flags |= TL_RELEVANCE_DIRTY;
  if (entity->flags & (TL_RELEVANCE_DIRTY | TL_TIER_DIRTY)) tl_tracks_ask_review(&worker->track_worker, entity);
  if (entity->flags & (TL_RELEVANCE_DIRTY | TL_TIER_DIRTY | TL_JUMPED)) defer(server, index);
  if (entity->flags & TL_JUMPED) {
    worker->saw_motion = true;
    tl_world_reset_motion(server->world, index);
  }
  return true;
}

/* A leap may take an entity far out of a view, or its view far away, which must not wait for the routine refresh. */
static void note_leap(tl_worker *worker, uint32_t index) {
  tl_entity *entity = &worker->server->world->entities.items[index];
  if (!(entity->flags & (TL_RELEVANCE_DIRTY | TL_TIER_DIRTY))) tl_tracks_ask_review(&worker->track_worker, entity);
  entity->flags |= TL_RELEVANCE_DIRTY;
  defer(worker->server, index);
}

/* Takes live entities of one kind. */
static void update_same_kind(tl_worker *worker, const uint32_t *indexes, size_t count) {
  tl_server *server = worker->server;
  tl_world *world = server->world;
  tl_entity *entities = world->entities.items;
  const tl_kind *kind = tl_kind_of(world, &entities[*indexes]);
  TL_ASSERT(count > 0 && count <= BATCH_MAX);
  uint8_t found[BATCH_MAX];
  tl_world_advance_motion(
      world, &(tl_motion_batch){indexes, count, server->tracks.settle_ticks, server->rules->rescan_distance, found,
                                server->deferred_entities.items});
  const uint64_t eventful = server->tracks.eventful[kind->index], smooth = kind->smooth;
  for (size_t i = 0; i < count; i++) {
    const tl_entity *entity = &entities[indexes[i]];
    if (TL_LIKELY(!(found[i] | entity->flags | (entity->changed & eventful)))) continue;
    if (found[i] & TL_MOTION_LEAPS) note_leap(worker, indexes[i]);
    if (entity->changed & kind->refs) tl_tracks_mark_refs(&server->tracks, entity);
    tl_screen_note_changes(&server->tracks, entity, found[i] & TL_MOTION_SETTLES);
  }
  tl_screen_run(&worker->track_worker, indexes, count);
  tl_tracks_update(&worker->track_worker, kind);

  /* An entity that has moved stays awake until it has settled, and its record of moves is all zeroes. */
  const uint32_t after_move = (uint32_t)tl_max(server->tracks.settle_ticks, TL_MOTION_TICKS) + 1;
  uint64_t changed = 0;
  for (size_t i = 0; i < count; i++) {
    tl_entity *entity = &entities[indexes[i]];
    uint32_t least = (entity->changed & smooth) && entity->jumped != world->tick ? after_move : 1;
    entity->awake_ticks = (entity->awake_ticks > least ? entity->awake_ticks : least) - 1;
    if (TL_UNLIKELY(!entity->awake_ticks)) tl_bit_clear(world->awake.items, indexes[i]);
    changed |= entity->changed;
    entity->changed = 0;
    entity->flags &= TL_RELEVANCE_DIRTY | TL_TIER_DIRTY;
  }
  worker->saw_motion |= (changed & smooth) != 0;
}

/* Moves the entities of the first one's kind to the front, and returns how many they are. */
static size_t gather_same_kind(const tl_entity *entities, uint32_t *indexes, size_t count) {
  size_t alike = 1;
  for (size_t i = 1; i < count; i++) {
    uint32_t index = indexes[i];
    indexes[i] = indexes[alike];
    indexes[alike] = index;
    alike += entities[index].kind == entities[*indexes].kind;
  }
  return alike;
}

static void update_batch(tl_worker *worker, const uint32_t *indexes, size_t count) {
  const tl_world *world = worker->server->world;
  tl_entity *entities = world->entities.items;
  uint64_t(*watched)[2] = worker->server->rules->watched;
  uint32_t plain[BATCH_MAX], *end = plain, kinds_differ = 0, kind = entities[*indexes].kind;
  for (size_t i = 0; i < count; i++) {
    tl_entity *entity = &entities[indexes[i]];
    tl_prefetch(entity->lanes, (size_t)2 * TL_CACHE_LINE);
    tl_prefetch(entity->tracks, (size_t)4 * TL_CACHE_LINE);
    kinds_differ |= entity->kind ^ kind;
    uint64_t fields = watched[entity->kind][TL_OF_ENTITY] | watched[entity->kind][TL_OF_VIEWER];
    if (!TL_UNLIKELY(entity->flags | (entity->changed & fields)) || take_unusual_changes(worker, indexes[i]))
      *end++ = indexes[i];
    else
      entity->changed = 0, entity->flags &= TL_RELEVANCE_DIRTY | TL_TIER_DIRTY | TL_DESPAWNED;
  }
  for (uint32_t *first = plain; first != end;) {
    size_t left = (size_t)(end - first), alike = kinds_differ ? gather_same_kind(entities, first, left) : left;
    update_same_kind(worker, first, alike);
    first += alike;
  }
}

static void update_words(void *argument, uint32_t worker_index) {
  tl_server *server = argument;
  const uint64_t *awake = server->world->awake.items;
  const tl_entity *entities = server->world->entities.items;
  uint32_t indexes[BATCH_MAX];
  for (uint32_t word, end; tl_work_take(&server->work, &word, &end);)
    while (word < end) {
      size_t count = 0;
      for (; word < end && count < BATCH_MIN; word++)
        TL_EACH_BIT (bit, awake[word]) TL_PREFETCH(&entities[indexes[count++] = word * 64 + (uint32_t)bit]);
      if (count) update_batch(&server->workers[worker_index], indexes, count);
    }
}

static void finish_deferred(tl_server *server, uint32_t index) {
  tl_world *world = server->world;
  unsigned flags = world->entities.items[index].flags;
  if (flags & TL_DESPAWNED) return tl_world_reclaim(world, index);
  if (flags & (TL_RELEVANCE_DIRTY | TL_TIER_DIRTY)) {
    tl_server_choose_level(server, index);
    TL_ASSERT(server->arrivals.entities.count < server->arrivals.entities.capacity);
    server->arrivals.entities.items[server->arrivals.entities.count++] = index;
  }
  tl_world_update_place(world, index);
}

void tl_server_update_entities(tl_server *server) {
  tl_world *world = server->world;
  uint32_t words = (uint32_t)tl_min((world->entities.count + 63) / 64, world->awake.capacity);
  tl_server_update_levels(server, words);
  tl_parallel_for(&world->thread_pool, &server->work, words, WORDS_PER_RUN, update_words, server);
  for (uint32_t word = 0; word < words; word++) {
    if (!server->deferred_entities.items[word]) continue;
    TL_EACH_BIT (bit, server->deferred_entities.items[word]) finish_deferred(server, word * 64 + (uint32_t)bit);
    server->deferred_entities.items[word] = 0;
  }
  tl_arrivals_gather(server);
  for (uint32_t i = 0; i < tl_worker_count(server); i++) {
    if (server->workers[i].saw_motion) server->motion_tick = world->tick;
    server->workers[i].saw_motion = false;
  }
}
