#include <stdio.h>

#include "animation/animator.h"

static bool queue_hello(const tl_replicator *replicator, tl_session *session) {
  const tl_world *world = replicator->world;
  const tl_schema *types[] = {replicator->input_types, replicator->event_types};
  size_t most = 32 + tl_schema_bytes_max(world->schema);
  for (size_t i = 0; i < TL_COUNT(types); i++) most += types[i] ? tl_schema_bytes_max(types[i]) : 0;
  tl_writer writer;
  if (!tl_sender_begin(world->memory, &session->sender, TL_MESSAGE_HELLO, most, &writer)) return false;
  tl_put(&writer, TL_PROTOCOL_VERSION, 16);
  tl_put_double(&writer, replicator->rules->tick_rate);
  tl_put_wide(&writer, session->id, 64);
  tl_schema_write(world->schema, &writer);
  for (size_t i = 0; i < TL_COUNT(types); i++) {
    tl_put(&writer, types[i] != NULL, 1);
    if (types[i]) tl_schema_write(types[i], &writer);
  }
  tl_sender_finish(&session->sender, &writer);
  if (!tl_animator_greet(replicator, session)) return false;
  session->hello_end = tl_sender_end(&session->sender);
  return true;
}

static void destroy(tl_memory *memory, tl_session *session) {
  tl_sender_destroy(memory, &session->sender);
  tl_post_destroy(memory, session->post);
  tl_map_destroy(memory, &session->slot_of);
  tl_map_destroy(memory, &session->freed_ids);
  void *blocks[] = {session->slots.items,           session->watched.items,
                    session->pending.items,         session->bands.items,
                    session->pacer.spendings.items, session->signalled.items,
                    session->packets.items,         session->flights.items,
                    session->bulk_waiting.items,    session};
  for (size_t i = 0; i < TL_COUNT(blocks); i++) tl_release(memory, blocks[i]);
}

tl_session *tl_session_open(tl_replicator *replicator, const char *identity, const char *role) {
  tl_memory *memory = replicator->world->memory;
  tl_session *session = tl_allocate(memory, sizeof *session);
  if (!session) return NULL;
  session->id = replicator->last_client_id + 1;
  session->must_refresh = session->wants_throttle = true;
  session->eyes = session->eye_room;
  session->audit_tick = replicator->world->tick - (int64_t)(session->id % (uint64_t)replicator->rules->tick_rate);
  session->restated_tick = session->sent_tick = session->report_tick = session->acknowledged_tick = TL_NEVER;
  snprintf(session->identity, sizeof session->identity, "%s", identity);
  snprintf(session->role, sizeof session->role, "%s", role);
  if (!queue_hello(replicator, session) || !tl_map_reserve(memory, &replicator->session_of, 1) ||
      !tl_ring_reserve(memory, &session->packets, tl_sent_packet, 64) ||
      !tl_push(memory, &replicator->sessions, session))
    return destroy(memory, session), NULL;
  tl_map_put(memory, &replicator->session_of, ++replicator->last_client_id, replicator->sessions.count);
  return session;
}

tl_session *tl_session_find(const tl_replicator *replicator, tl_client_id id) {
  uint64_t place = tl_map_get(&replicator->session_of, id);
  return place ? replicator->sessions.items[place - 1] : NULL;
}

static void return_entities(tl_world *world, const tl_session *session) {
  uint32_t avatar = tl_world_find(world, session->avatar_id);
  if (world->entities.items[avatar].owner == session->id) tl_world_set_owner(world, avatar, 0);
  for (uint32_t i = 1; session->owns_more && i < world->entities.count; i++)
    if (world->entities.items[i].owner == session->id) tl_world_set_owner(world, i, 0);
}

void tl_session_close(tl_replicator *replicator, tl_session *session) {
  tl_memory *memory = replicator->world->memory;
  return_entities(replicator->world, session);
  for (uint64_t at = session->flights.head; at != session->flights.tail; at++)
    tl_tracks_release_key(&replicator->tracks, tl_ring_at(&session->flights, tl_flight, at)->key);
  for (uint32_t slot = 0; slot < session->slots.count; slot++) {
    tl_bulk_release(memory, &session->slots.items[slot]);
    tl_slot_free(replicator, session, slot);
  }
  uint64_t place = tl_map_get(&replicator->session_of, session->id);
  tl_session *last = replicator->sessions.items[--replicator->sessions.count];
  replicator->sessions.items[place - 1] = last;
  tl_map_put(memory, &replicator->session_of, last->id, place);
  tl_map_remove(&replicator->session_of, session->id);
  destroy(memory, session);
}
