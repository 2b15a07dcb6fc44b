/* The first half of a tick: each entity that is awake takes in its changes, and gets the keyframes that it needs.
 * Workers take 64 entities at a time. Work that reaches beyond one entity is deferred to the main thread. */
#include <float.h>

#include "server/interest/interest.h"

enum {
  WORDS_PER_RUN = 8, /* a cache line of each bit set */
  BATCH_MIN = 64,
  BATCH_MAX = BATCH_MIN + 64
};

static void defer(tl_server *server, uint32_t index) { tl_bit_set(server->deferred_entities.items, index); }

/* Deals with a despawn, a jump or a change to a watched field. Returns whether the entity is still to be advanced. */
static bool take_unusual_changes(tl_worker *worker, uint32_t index) {
  tl_server *server = worker->server;
  tl_world *world = server->world;
  tl_entity *entity = &world->entities.items[index];
  const uint64_t *watched = server->rules->watched[entity->kind];
  if (entity->flags & TL_DESPAWNED) {
    tl_tracks_ask_review(&worker->track_worker, entity);
    tl_bit_clear(world->awake.items, index);
    if (!entity->tracks && !world->links.items[index].frozen_tracks) defer(server, index);
    return false;
  }
  if (entity->changed & watched[TL_OF_ENTITY]) entity->flags |= TL_TIER_DIRTY;
  if (entity->changed & watched[TL_OF_VIEWER]) entity->flags |= TL_RELEVANCE_DIRTY;
  if (entity->flags & (TL_RELEVANCE_DIRTY | TL_TIER_DIRTY)) {
    tl_tracks_ask_review(&worker->track_worker, entity);
    defer(server, index);
  }
  if (!(entity->flags & TL_JUMPED)) return true;
  worker->saw_motion = true;
  tl_world_reset_motion(world, index);
  defer(server, index);
  if (!tl_tracks_prefilter(&worker->track_worker, entity, &(tl_accelerations){0}))
    tl_bit_clear(world->awake.items, index);
  return false;
}

/* A leap may take an entity far out of a view, or its view far away, which must not wait for the routine refresh. */
static void note_leap(tl_worker *worker, uint32_t index) {
  tl_entity *entity = &worker->server->world->entities.items[index];
  if (!(entity->flags & (TL_RELEVANCE_DIRTY | TL_TIER_DIRTY))) tl_tracks_ask_review(&worker->track_worker, entity);
  entity->flags |= TL_RELEVANCE_DIRTY;
  defer(worker->server, index);
}

/* Takes entities of one kind that have neither jumped nor despawned. */
static void update_same_kind(tl_worker *worker, const uint32_t *indexes, size_t count) {
  tl_server *server = worker->server;
  tl_world *world = server->world;
  tl_entity *entities = world->entities.items;
  const tl_prefilter *prefilter = &server->tracks.prefilters[entities[*indexes].kind];
  TL_ASSERT(count > 0 && count <= BATCH_MAX);
  tl_accelerations accelerations[BATCH_MAX];
  tl_mover movers[BATCH_MAX], *mover = movers;
  uint64_t changed = 0;
  const tl_kind *kind = tl_kind_of(world, &entities[*indexes]);
  float rescan_distance =
      kind->position == TL_NO_FIELD
          ? INFINITY
          : (float)fmin(server->rules->rescan_distance * kind->fields.items->per_unit * TL_FINE, FLT_MAX);
  tl_world_advance_motion(world, indexes, count, accelerations, server->deferred_entities.items);
  for (uint32_t i = 0; i < count; i++) {
    tl_entity *entity = &entities[indexes[i]];
    changed |= entity->changed;
    if (TL_UNLIKELY(accelerations[i][0] > rescan_distance)) note_leap(worker, indexes[i]);
    if (TL_LIKELY(!(entity->flags | (entity->changed & prefilter->eventful)) && entity->moving)) {
      *mover = (tl_mover){entity->tracks, i};
      mover += entity->tracks != 0;
    } else if (!tl_tracks_prefilter(&worker->track_worker, entity, &accelerations[i]) && !entity->moving) {
      tl_bit_clear(world->awake.items, indexes[i]);
    }
  }
  worker->saw_motion |= (changed & kind->smooth) != 0;
  tl_tracks_prefilter_movers(&worker->track_worker, prefilter, accelerations, movers, (size_t)(mover - movers));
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
  tl_entity *entities = worker->server->world->entities.items;
  const tl_track *tracks = worker->server->tracks.all.items;
  uint32_t plain[BATCH_MAX], *end = plain, kinds_differ = 0, kind = entities[*indexes].kind;
  for (size_t i = 0; i < count; i++) {
    const tl_entity *entity = &entities[indexes[i]];
    TL_PREFETCH(&tracks[entity->tracks]);
    kinds_differ |= entity->kind ^ kind;
    const uint64_t *watched = worker->server->rules->watched[entity->kind];
    bool is_unusual = entity->flags | (entity->changed & (watched[TL_OF_ENTITY] | watched[TL_OF_VIEWER]));
    if (!TL_UNLIKELY(is_unusual) || take_unusual_changes(worker, indexes[i])) *end++ = indexes[i];
  }
  for (uint32_t *first = plain; first != end;) {
    size_t left = (size_t)(end - first), alike = kinds_differ ? gather_same_kind(entities, first, left) : left;
    update_same_kind(worker, first, alike);
    first += alike;
  }
  tl_tracks_update(&worker->track_worker);
  for (size_t i = 0; i < count; i++) {
    entities[indexes[i]].changed = 0;
    entities[indexes[i]].flags &= TL_RELEVANCE_DIRTY | TL_TIER_DIRTY | TL_DESPAWNED;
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
