/* Opens, suspends, resumes, restarts, finds and closes sessions. */
#include <inttypes.h>
#include <stdio.h>

#include "server/animation/animator.h"
#include "server/interest/slots.h"

/* The dates of a client's inputs and writes travel as low bits, which are unambiguous for twice this many ticks. */
enum { ABSENCE_TICKS_MAX = (1 << TL_DRAWN_BITS) / TL_DRAWN_PARTS / 4 };

static bool queue_hello(const tl_server *server, tl_session *session) {
  const tl_world *world = server->world;
  tl_hello hello = {TL_FEATURES,   TL_REQUIRED_FEATURES, server->rules->tick_rate, session->player.id,
                    world->schema, server->input_types,  server->event_types};
  /* It is far shorter than its bound, which each client would otherwise keep room for. */
  tl_bytes *scratch = &server->workers->arena;
  if (!tl_reserve(world->memory, scratch, scratch->count + 1 + tl_hello_bytes_max(&hello) + TL_WRITER_SLACK))
    return false;
  tl_writer writer = {.bytes = scratch->items + scratch->count};
  tl_code_message_type(TL_WRITING(&writer), TL_MESSAGE_HELLO);
  tl_code_hello(TL_WRITING(&writer), NULL, &hello);
  if (!tl_sender_add(world->memory, &session->link.sender, writer.bytes, tl_whole_bytes(writer.bits))) return false;
  if (!tl_animator_greet(server, session)) return false;
  session->link.hello_end = tl_sender_end(&session->link.sender);
  return true;
}

static bool begin_connection(tl_server *server, tl_session *session) {
  int64_t tick = server->world->tick, stagger = (int64_t)(session->player.id % (uint64_t)server->rules->tick_rate);
  session->interest.must_refresh = true;
  session->scheduler = (tl_scheduler){.sent_tick = TL_NEVER,
                                      .report_tick = TL_NEVER,
                                      .snapshot_tick = TL_NEVER,
                                      .checksum_tick = tick - stagger,
                                      .wants_throttle = true};
  session->link = (tl_session_link){.acknowledged_tick = TL_NEVER, .marked_tick = tick, .began_tick = tick};
  return queue_hello(server, session) &&
         tl_ring_reserve(server->world->memory, &session->link.packets, tl_sent_packet, 64);
}

static void destroy_view(tl_worker *worker, tl_client_view *view) {
  for (uint32_t i = 0; i < view->pages.count; i++)
    tl_pool_give(&worker->track_worker.pools[TL_POOL_PAGES], view->pages.items[i]);
  tl_release_all(view->slots.items, view->pages.items, view->tier_bounds.items, view->cold.items, view->to_review.items,
                 view->pending.items, view->regular.items, view->predicted.items, view->kept.items, view->slot_of.items,
                 view->sightings.items);
  tl_map_destroy(&view->kept_of);
  tl_map_destroy(&view->refused);
  tl_map_destroy(&view->family.map);
  tl_map_destroy(&view->ended_ids);
  tl_map_destroy(&view->ended_births);
}

static void end_connection(tl_server *server, tl_session *session) {
  tl_session_link *link = &session->link;
  tl_flights_destroy(server->workers, &link->flights);
  for (uint32_t slot = 0; slot < session->view.slots.count; slot++) {
    tl_bulk_release(tl_cold_at(session, slot));
    tl_slot_free(server->workers, session, slot);
  }
  destroy_view(server->workers, &session->view);
  tl_sender_destroy(&link->sender);
  tl_messages_destroy(session->messages);
  tl_release_all(link->packets.items, session->scheduler.pacer.spendings.items, session->scheduler.bulk_waiting.items);
  memset(session, 0, offsetof(tl_session, player));
}

void tl_session_suspend(tl_server *server, tl_session *session) {
  /* Slots end differently with a queue, and an event about a hidden entity could be what makes one. */
  tl_session_messages(server, session);
  session->player.transport_kind = NULL;
  session->player.transport = NULL;
  session->player.is_blocked = true;
}

/* The client will still say which of the packets in flight it took, but they tell nothing of the new path. */
static void forget_path(tl_session_link *link, int64_t tick) {
  for (uint64_t at = link->packets.head; at != link->packets.tail; at++) {
    tl_sent_packet *packet = tl_ring_at(&link->packets, tl_sent_packet, at);
    packet->time = NAN;
    packet->bytes = 0;
  }
  tl_sender_expire(&link->sender, INT64_MAX);
  link->congestion = (tl_congestion){0};
  link->datagrams = 0;
  /* As on a first connection, packets give the whole tick, and the first answer sets the round trip. */
  link->acknowledged_tick = TL_NEVER;
  link->marked_sequence = link->sequence;
  link->marked_tick = tick;
}

bool tl_session_resume(tl_server *server, tl_session *session) {
  tl_session_link *link = &session->link;
  int64_t tick = server->world->tick;
  double absence = tl_session_silence(server, session);
  tl_message_queue *messages = tl_session_messages(server, session);
  if (!messages || tl_session_has_overflowed(session) || tl_ticks_in(server, absence) > ABSENCE_TICKS_MAX) return false;
  forget_path(link, tick);
  /* The client may still have been catching up on its last absence. */
  bool is_repeated = (double)(tick - link->resumed_tick) < tl_ticks_in(server, absence + TL_LATE_SECONDS_MAX);
  link->absence = fmax(absence, is_repeated ? link->absence : 0);
  link->resumed_tick = tick;
  session->scheduler.owes_heartbeat = true;
  /* An unsent entity that despawns is kept only for a client that is being sent to. */
  session->scheduler.sent_tick = tick;
  /* The client may have missed the last input ack. */
  messages->heard_tick = tick;
  messages->outage_began = tick - llround(tl_ticks_in(server, absence));
  messages->outage_ended = tick + llround(tl_ticks_in(server, link->rtt));
  return true;
}

bool tl_session_restart(tl_server *server, tl_session *session) {
  tl_message_queue *old = session->messages;
  bool has_lost = tl_session_has_overflowed(session);
  if (old) has_lost |= tl_messages_keep_unsent(session);
  session->messages = NULL;
  end_connection(server, session);
  bool is_ready = begin_connection(server, session) && tl_messages_carry_over(server, session, old, has_lost);
  tl_messages_destroy(old);
  return is_ready;
}

tl_session *tl_session_open(tl_server *server, const char *identity, const char *role, const tl_sink *sink) {
  tl_memory *memory = server->world->memory;
  tl_session *session = tl_allocate(memory, sizeof *session);
  if (!session) return NULL;
  session->player = (tl_player){tl_id_source_next(&server->client_ids, TL_CLIENT_ID_BITS),
                                .identity = session->identity_text, .role = session->role_text, .sink = sink};
  session->interest.viewpoints = session->interest.viewpoint_storage;
  snprintf(session->identity_text, sizeof session->identity_text, "%s", identity);
  snprintf(session->role_text, sizeof session->role_text, "%s", role);
  /* With room for every client as an owner, giving one an avatar cannot fail. */
  if (!begin_connection(server, session) || !tl_world_reserve_owners(server->world, server->sessions.count + 1) ||
      !tl_map_reserve(memory, &server->session_of, 1) || !tl_push(memory, &server->sessions, session))
    return end_connection(server, session), tl_release(session), NULL;
  tl_map_put(memory, &server->session_of, session->player.id, server->sessions.count);
  server->unsorted_count++;
  return session;
}

tl_session *tl_session_find(const tl_server *server, tl_client_id id) {
  uint64_t place = tl_map_get(&server->session_of, id);
  return place ? server->sessions.items[place - 1] : NULL;
}

tl_status tl_session_require(const tl_server *server, tl_client_id id, tl_session **session, tl_error *error) {
  *session = tl_session_find(server, id);
  return *session ? TL_OK : tl_fail(error, TL_NOT_FOUND, "no client has id %" PRId64, (int64_t)id);
}

uint32_t tl_server_session_count(const tl_server *server) { return server->sessions.count; }
tl_session *tl_server_session(const tl_server *server, uint32_t index) {
  TL_ASSERT(index < server->sessions.count);
  return server->sessions.items[index];
}

tl_id_source *tl_server_client_ids(const tl_server *server) { return (tl_id_source *)&server->client_ids; }
tl_player *tl_player_of(const tl_session *session) { return (tl_player *)&session->player; }
void tl_session_set_rtt(tl_session *session, double seconds) { session->link.rtt = seconds; }

tl_client_info tl_session_info(const tl_server *server, const tl_session *session) {
  const tl_player *player = &session->player;
  return (tl_client_info){player->id, tl_world_find(server->world, player->avatar_id) ? player->avatar_id : 0,
                          player->identity, player->role};
}

static void return_entities(tl_world *world, const tl_session *session) {
  for (uint32_t index; (index = tl_world_first_owned(world, session->player.id));) tl_world_set_owner(world, index, 0);
}

void tl_session_close(tl_server *server, tl_session *session) {
  tl_memory *memory = server->world->memory;
  return_entities(server->world, session);
  tl_client_ledger_forget(server, session->player.id);
  end_connection(server, session);
  uint64_t place = tl_map_get(&server->session_of, session->player.id);
  TL_ASSERT(place && server->sessions.items[place - 1] == session);
  tl_session *last = server->sessions.items[--server->sessions.count];
  server->sessions.items[place - 1] = last;
  tl_map_put(memory, &server->session_of, last->player.id, place);
  tl_map_remove(&server->session_of, session->player.id);
  tl_release(session);
}

static uint64_t spread_bits(uint64_t bits) {
  bits = (bits | bits << 8) & 0x00FF00FF;
  bits = (bits | bits << 4) & 0x0F0F0F0F;
  bits = (bits | bits << 2) & 0x33333333;
  return (bits | bits << 1) & 0x55555555;
}

/* Neighbours read the same keyframes, so serving them together spares the cache. The order is by layer, and then along
 * a Z curve through the cells of the grid's fullest level. */
void tl_sessions_sort(tl_server *server) {
  const tl_grid *grid = &server->world->grid;
  tl_memory *memory = server->world->memory;
  tl_heap *heap = &server->workers->heap;
  uint32_t count = server->sessions.count;
  if (!tl_reserve(memory, heap, count)) return;
  server->unsorted_count = 0;
  unsigned level = TL_LEVEL_LAYER;
  for (unsigned other = 1; other < TL_LEVELS; other++)
    if (grid->counts[other] > grid->counts[level]) level = other;
  for (uint32_t i = 0; i < count; i++) {
    const tl_active_viewpoint *viewpoint = server->sessions.items[i]->interest.viewpoints;
    uint64_t x = (uint16_t)tl_grid_cell(grid, level, viewpoint->at[0]),
             y = (uint16_t)tl_grid_cell(grid, level, viewpoint->at[1]);
    uint64_t place = (uint64_t)(viewpoint->layer & 1023) << 32 | spread_bits(y) << 1 | spread_bits(x);
    tl_heap_push(memory, heap, (int64_t)(place << 20 | i), (uintptr_t)server->sessions.items[i]);
  }
  for (uint32_t i = 0; i < count; i++) {
    tl_session *session = server->sessions.items[i] = (tl_session *)(uintptr_t)tl_heap_pop(heap).item;
    tl_map_put(memory, &server->session_of, session->player.id, i + 1);
  }
}
