/* The first half of a tick: each entity that is awake takes in its changes, and gets the keyframes that it needs.
 * Workers take whole words of entities. What reaches beyond one entity is left as an errand for the one thread. */
#include <float.h>

#include "server/internal.h"

enum {
  WORDS_PER_SHARE = 8, /* a cache line of each bit set */
  BATCH_MIN = 64,
  BATCH_MAX = BATCH_MIN + 64
};

static void leave_errand(tl_server *server, uint32_t index) { tl_bit_set(server->errands.items, index); }

/* Returns whether the entity is still to be advanced and screened. */
static bool take_events(tl_worker *worker, uint32_t index) {
  tl_server *server = worker->server;
  tl_world *world = server->world;
  tl_entity *entity = &world->entities.items[index];
  const uint64_t *watched = server->rules->watched[entity->kind];
  if (entity->flags & TL_DESPAWNED) {
    tl_tracks_ask_review(&worker->track_worker, entity);
    tl_bit_clear(world->awake.items, index);
    if (!entity->tracks && !world->links.items[index].frozen_tracks) leave_errand(server, index);
    return false;
  }
  if (entity->changed & watched[TL_OF_ENTITY]) entity->flags |= TL_TIER_DIRTY;
  if (entity->changed & watched[TL_OF_VIEWER]) entity->flags |= TL_RELEVANCE_DIRTY;
  if (entity->flags & (TL_RELEVANCE_DIRTY | TL_TIER_DIRTY))
    tl_tracks_ask_review(&worker->track_worker, entity), leave_errand(server, index);
  if (!(entity->flags & TL_JUMPED)) return true;
  worker->saw_motion = true;
  tl_world_reset_motion(world, index);
  leave_errand(server, index);
  if (!tl_tracks_screen(&worker->track_worker, entity, &(tl_accelerations){0})) tl_bit_clear(world->awake.items, index);
  return false;
}

/* A leap may take an entity far out of a view, or its view far away, which must not wait for the routine refresh. */
static void note_leap(tl_worker *worker, uint32_t index) {
  tl_entity *entity = &worker->server->world->entities.items[index];
  if (!(entity->flags & (TL_RELEVANCE_DIRTY | TL_TIER_DIRTY))) tl_tracks_ask_review(&worker->track_worker, entity);
  entity->flags |= TL_RELEVANCE_DIRTY;
  leave_errand(worker->server, index);
}

/* Entities of one kind that have neither jumped nor died. */
static void update_alike(tl_worker *worker, const uint32_t *indexes, size_t count) {
  tl_server *server = worker->server;
  tl_world *world = server->world;
  tl_entity *entities = world->entities.items;
  const tl_sieve *sieve = &server->tracks.sieves[entities[*indexes].kind];
  tl_accelerations accelerations[BATCH_MAX];
  tl_mover movers[BATCH_MAX], *mover = movers;
  uint64_t changed = 0;
  const tl_kind *kind = tl_kind_of(world, &entities[*indexes]);
  float rescan_distance =
      kind->position == TL_NO_FIELD
          ? INFINITY
          : (float)fmin(server->rules->rescan_distance * kind->fields.items->per_unit * TL_FINE, FLT_MAX);
  tl_world_advance_motion(world, indexes, count, accelerations, server->errands.items);
  for (uint32_t i = 0; i < count; i++) {
    tl_entity *entity = &entities[indexes[i]];
    changed |= entity->changed;
    if (TL_UNLIKELY(accelerations[i][0] > rescan_distance)) note_leap(worker, indexes[i]);
    if (TL_LIKELY(!(entity->flags | (entity->changed & sieve->eventful)) && entity->moving)) {
      *mover = (tl_mover){entity->tracks, i};
      mover += entity->tracks != 0;
    } else if (!tl_tracks_screen(&worker->track_worker, entity, &accelerations[i]) && !entity->moving) {
      tl_bit_clear(world->awake.items, indexes[i]);
    }
  }
  worker->saw_motion |= (changed & kind->smooth) != 0;
  tl_tracks_screen_movers(&worker->track_worker, sieve, accelerations, movers, (size_t)(mover - movers));
}

/* Brings those of the first one's kind to the front, and returns how many they are. */
static size_t gather_alike(const tl_entity *entities, uint32_t *indexes, size_t count) {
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
    bool has_events = entity->flags | (entity->changed & (watched[TL_OF_ENTITY] | watched[TL_OF_VIEWER]));
    if (!TL_UNLIKELY(has_events) || take_events(worker, indexes[i])) *end++ = indexes[i];
  }
  for (uint32_t *first = plain; first != end;) {
    size_t left = (size_t)(end - first), alike = kinds_differ ? gather_alike(entities, first, left) : left;
    update_alike(worker, first, alike);
    first += alike;
  }
  tl_tracks_update(&worker->track_worker);
  for (size_t i = 0; i < count; i++) {
    entities[indexes[i]].changed = 0;
    entities[indexes[i]].flags &= TL_RELEVANCE_DIRTY | TL_TIER_DIRTY | TL_DESPAWNED;
  }
}

static void update_words(void *argument, uint32_t member) {
  tl_server *server = argument;
  const uint64_t *awake = server->world->awake.items;
  const tl_entity *entities = server->world->entities.items;
  uint32_t indexes[BATCH_MAX];
  for (uint32_t word, end; tl_work_take(&server->shares, &word, &end);)
    while (word < end) {
      size_t count = 0;
      for (; word < end && count < BATCH_MIN; word++)
        TL_EACH_BIT (bit, awake[word]) TL_PREFETCH(&entities[indexes[count++] = word * 64 + (uint32_t)bit]);
      if (count) update_batch(&server->workers[member], indexes, count);
    }
}

static void run_errand(tl_server *server, uint32_t index) {
  tl_world *world = server->world;
  unsigned flags = world->entities.items[index].flags;
  if (flags & TL_DESPAWNED) return tl_world_reclaim(world, index);
  if (flags & (TL_RELEVANCE_DIRTY | TL_TIER_DIRTY)) {
    tl_server_choose_level(server, index);
    server->arrivals.entities.items[server->arrivals.entities.count++] = index;
  }
  tl_world_update_place(world, index);
}

void tl_server_update_entities(tl_server *server) {
  tl_world *world = server->world;
  uint32_t words = (uint32_t)tl_min((world->entities.count + 63) / 64, world->awake.capacity);
  tl_server_update_filing(server, words);
  tl_parallel_for(&world->thread_pool, &server->shares, words, WORDS_PER_SHARE, update_words, server);
  for (uint32_t word = 0; word < words; word++) {
    if (!server->errands.items[word]) continue;
    TL_EACH_BIT (bit, server->errands.items[word]) run_errand(server, word * 64 + (uint32_t)bit);
    server->errands.items[word] = 0;
  }
  tl_arrivals_gather(server);
  for (uint32_t i = 0; i < tl_worker_count(server); i++) {
    if (server->workers[i].saw_motion) server->stirred_tick = world->tick;
    server->workers[i].saw_motion = false;
  }
}
