/* Gives the game spawns, animations, its own events and despawns as the playback reaches them, in the order of their
 * ticks. Within a tick, spawns come first and despawns last. An event about an entity waits for the entity to be drawn,
 * and the entity does not despawn before it. */
#include "client/state.h"

/* An unreliable event waits no longer than this for its entity, since others are behind it. */
#define UNRELIABLE_WAIT_SECONDS 0.5

enum { DELAYED_EVENTS_MAX = 1 << 17, PLAYED_NODES = 8 };

static tl_delayed_event *oldest_in(const tl_ring *queue) {
  return queue->head != queue->tail ? tl_ring_at(queue, tl_delayed_event, queue->head) : NULL;
}

static void remove_oldest(tl_client *client, tl_ring *queue, bool delivers) {
  const tl_delayed_event *event = tl_ring_at(queue, tl_delayed_event, queue->head++);
  client->playback.delayed_bytes -= event->fields->size;
  TL_ASSERT(!event->replica || event->replica->pending_events);
  if (event->replica) event->replica->pending_events--;
  if (delivers)
    tl_client_queue_event(client, (tl_event){.type = TL_EVENT_MESSAGE, .id = event->about}, event->fields);
  else
    tl_blob_release(event->fields);
}

bool tl_client_delay_event(tl_client *client, tl_event_head head, tl_replica *replica, const tl_reader *fields,
                           bool is_unreliable) {
  tl_ring *reliable = &client->playback.reliable, *unreliable = &client->playback.unreliable;
  tl_ring *queue = is_unreliable ? unreliable : reliable;
  tl_delayed_event event = {head.tick, client->host.tick, reliable->tail + unreliable->tail, head.about, replica, NULL};
  if (!tl_ring_reserve(&client->memory, queue, tl_delayed_event, 1) ||
      !tl_blob_create(&client->memory, fields->bytes, fields->size, &event.fields))
    return false;
  *tl_ring_at(queue, tl_delayed_event, queue->tail++) = event;
  if (replica) replica->pending_events++;
  client->playback.delayed_bytes += event.fields->size;
  while (reliable->tail - reliable->head + unreliable->tail - unreliable->head > DELAYED_EVENTS_MAX ||
         client->playback.delayed_bytes > (size_t)16 * TL_EVENT_BYTES_MAX)
    remove_oldest(client, oldest_in(unreliable) ? unreliable : reliable, true);
  return true;
}

/* The oldest event that is due by that tick, or NULL. Events about an entity that was never shown are dropped. */
static const tl_delayed_event *next_due(tl_client *client, tl_ring *queue, double through_tick) {
  for (const tl_delayed_event *event; (event = oldest_in(queue)); remove_oldest(client, queue, false)) {
    if ((double)event->tick > through_tick) return NULL;
    if (!event->replica || event->replica->is_announced || isinf(through_tick)) return event;
    bool is_stale = queue == &client->playback.unreliable &&
                    client->playback.tick > (double)event->arrived + UNRELIABLE_WAIT_SECONDS * client->host.tick_rate;
    if (!event->replica->is_missed && !is_stale) return NULL;
  }
  return NULL;
}

static void deliver_events(tl_client *client, double through_tick) {
  for (;;) {
    const tl_delayed_event *reliable = next_due(client, &client->playback.reliable, through_tick);
    const tl_delayed_event *unreliable = next_due(client, &client->playback.unreliable, through_tick);
    if (!reliable && !unreliable) return;
    bool is_unreliable_first =
        unreliable && (!reliable || unreliable->tick < reliable->tick ||
                       (unreliable->tick == reliable->tick && unreliable->serial < reliable->serial));
    remove_oldest(client, is_unreliable_first ? &client->playback.unreliable : &client->playback.reliable, true);
  }
}

static void announce(tl_client *client, const tl_replica *replica, tl_event_type type) {
  if (!replica->is_withdrawn)
    tl_client_push_event(client, (tl_event){.type = type, .id = replica->id, .kind = replica->kind->name});
}

static bool is_over(const tl_client *client, const tl_replica *replica) {
  return (double)replica->ended <= client->playback.tick;
}

/* Whether a child may spawn before its parent. Events keep their order, so those that hold back the despawn of the
 * parent's earlier lifetime may be queued behind the child's. */
static bool may_precede(const tl_replica *child, const tl_replica *parent) {
  for (const tl_replica *earlier = parent->earlier; earlier && child->pending_events; earlier = earlier->earlier)
    if (earlier->pending_events || !tl_replica_is_closed(earlier)) return true;
  return false;
}

/* Returns whether the replica is announced. Its parents are announced first; `depth` ends a loop of them. */
static bool spawn(tl_client *client, tl_replica *replica, int depth) {
  if (replica->is_announced) return true;
  if (replica->unconfirmed_at || replica->earlier || replica->is_missed ||
      (double)replica->began > client->playback.tick)
    return false;
  tl_replica *parent;
  if (replica->awaited ||
      (tl_replica_awaits_parent(client, replica, &parent) &&
       !(parent && depth < TL_ANCESTORS_MAX && (spawn(client, parent, depth + 1) || may_precede(replica, parent))))) {
    replica->is_missed = is_over(client, replica);
    return false;
  }
  announce(client, replica, TL_EVENT_SPAWN);
  return replica->is_announced = true;
}

/* Returns whether the replica is gone. The next lifetime of its id may then begin. */
static bool despawn(tl_client *client, tl_replica *replica) {
  if (!tl_replica_is_closed(replica) || replica->pending_events ||
      !(replica->is_announced ? !replica->hides_last_values : replica->is_missed))
    return false;
  TL_ASSERT(tl_replica_in(client, replica->slot) != replica);
  if (replica->is_announced) {
    tl_animation_advance(client, replica);
    announce(client, replica, TL_EVENT_DESPAWN);
  }
  tl_replica *next = tl_replica_find(client, replica->id);
  while (next && next->earlier != replica) next = next->earlier;
  int64_t ended = replica->ended;
  tl_replica_retire(client, replica);
  if (next && next->began <= ended) spawn(client, next, 0);
  return true;
}

static void prefetch_dirty(const tl_client *client, uint32_t first) {
  const tl_node *nodes[TL_PREFETCH_BATCH];
  uint32_t count = (uint32_t)tl_min(client->replicas.dirty.count - first, TL_PREFETCH_BATCH);
  for (uint32_t i = 0; i < count; i++)
    tl_prefetch(client->replicas.dirty.items[first + i], sizeof(tl_replica) + sizeof(tl_animation_player));
  for (uint32_t i = 0; i < count; i++) nodes[i] = client->replicas.dirty.items[first + i]->oldest;
  tl_nodes_prefetch(nodes, count, PLAYED_NODES);
}

static void announce_due(tl_client *client) {
  tl_heap *due = &client->playback.heap;
  TL_ASSERT(!due->count && due->capacity >= 2 * client->replicas.dirty.count);
  tl_replica **dirty = client->replicas.dirty.items;
  for (uint32_t i = 0; i < client->replicas.dirty.count; i++) {
    if (i % TL_PREFETCH_BATCH == 0) prefetch_dirty(client, i);
    const tl_replica *replica = dirty[i];
    if (!replica->is_announced && (double)replica->began <= client->playback.tick)
      tl_heap_push(&client->memory, due, 2 * tl_min(replica->began, replica->ended), i);
    if (is_over(client, replica)) tl_heap_push(&client->memory, due, 2 * replica->ended + 1, i);
  }
  while (due->count) {
    tl_ranked next = tl_heap_pop(due);
    deliver_events(client, (double)(next.rank - 1) / 2);
    if (!(next.rank & 1))
      spawn(client, dirty[next.item], 0);
    else if (despawn(client, dirty[next.item]))
      dirty[next.item] = NULL;
  }
  deliver_events(client, client->playback.tick);
}

/* Returns whether there is more to announce later. */
static bool follow(tl_client *client, tl_replica *replica) {
  if (!replica->is_announced) return true;
  bool has_more = tl_animation_advance(client, replica);
  has_more |= tl_replica_follow_parent(client, replica);
  /* This frame shows the last values. */
  if (client->playback.tick >= (double)tl_node_keyframe(replica->newest)->tick) replica->hides_last_values = false;
  return replica->is_dirty = has_more || replica->ended != INT64_MAX;
}

void tl_client_announce(tl_client *client) {
  announce_due(client);
  uint32_t kept = 0;
  for (uint32_t i = 0; i < client->replicas.dirty.count; i++) {
    tl_replica *replica = client->replicas.dirty.items[i];
    if (replica && follow(client, replica)) client->replicas.dirty.items[kept++] = replica;
  }
  client->replicas.dirty.count = kept;
  client->playback.sequence = client->receive.inbox.ack.newest;
  tl_client_sweep_anchors(client);
}

/* Each round lets another lifetime of each id begin. */
static void announce_all_lifetimes(tl_client *client) {
  for (uint32_t left = UINT32_MAX; client->replicas.all.count < left;) {
    left = client->replicas.all.count;
    tl_client_announce(client);
  }
}

/* Nothing more will come, so nothing waits any longer. */
static void announce_the_rest(tl_client *client) {
  client->playback.tick = fmax(client->playback.tick, (double)client->host.tick + 1);
  for (uint32_t i = 0; i < client->replicas.dirty.count; i++) {
    tl_replica *replica = client->replicas.dirty.items[i];
    replica->unconfirmed_at = 0;
    replica->awaits_marker = replica->hides_last_values = false;
  }
  announce_all_lifetimes(client);
  /* Events whose entities have yet to come are delivered too, as are those of a packet that is being read. */
  deliver_events(client, HUGE_VAL);
  for (uint32_t i = 0; i < client->replicas.dirty.count; i++)
    client->replicas.dirty.items[i]->is_missed = !client->replicas.dirty.items[i]->is_announced;
  announce_all_lifetimes(client);
}

void tl_client_announce_the_end(tl_client *client) {
  announce_the_rest(client);
  for (uint32_t i = 0; i < client->replicas.all.count; i++)
    if (client->replicas.all.items[i]->is_announced) announce(client, client->replicas.all.items[i], TL_EVENT_DESPAWN);
}

void tl_client_disconnect(tl_client *client, const char *reason) {
  if (client->stats.connection == TL_DISCONNECTED) return;
  if (!strcmp(reason, "OUT_OF_MEMORY")) return tl_client_out_of_memory(client);
  client->stats.connection = TL_DISCONNECTED;
  client->stats.reason = reason;
  if (client->host.tick_rate > 0) {
    tl_clock_finish(&client->playback.clock, (double)(client->host.tick + 1) / client->host.tick_rate);
    announce_the_rest(client);
  }
  tl_client_push_event(client, (tl_event){.type = TL_EVENT_ERROR, .text = reason});
}

void tl_playback_destroy(tl_client *client) {
  tl_playback *playback = &client->playback;
  while (oldest_in(&playback->reliable)) remove_oldest(client, &playback->reliable, false);
  while (oldest_in(&playback->unreliable)) remove_oldest(client, &playback->unreliable, false);
  TL_ASSERT(!playback->delayed_bytes);
  tl_parents_destroy(&playback->parents);
  tl_state_ring_destroy(&playback->states);
  void *blocks[] = {playback->reliable.items, playback->unreliable.items, playback->heap.items, playback->ids.items,
                    playback->unsorted_ids.items};
  for (size_t i = 0; i < TL_COUNT(blocks); i++) tl_release(blocks[i]);
}
