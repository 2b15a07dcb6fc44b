/* Keeps a player's session from one connection to the next. A client that will reconnect presents the same secret
 * ticket with each token, since an identity may be connected twice and so cannot say which player is meant. */
#include <sodium.h>

#include "host/host.h"
#include "host/listen/listener.h"
#include "server/sink.h"

/* A tick takes only so many of one client's messages, and its last ones wait no longer than this. */
#define LAST_MESSAGES_SECONDS 10.0

static uint64_t hash_of(tl_reconnect_slots *reconnect_slots, const uint8_t *ticket) {
  uint64_t hash;
  if (!reconnect_slots->by_ticket.count) randombytes_buf(reconnect_slots->hash_key, sizeof reconnect_slots->hash_key);
  crypto_shorthash((uint8_t *)&hash, ticket, TL_TICKET_BYTES, reconnect_slots->hash_key);
  return hash;
}

bool tl_host_may_connect(const tl_host *host) {
  return tl_host_has_room(host) || (host->reconnect_slots.by_ticket.count && !tl_server_is_closing(host->server));
}

static void stop_waiting(tl_host *host, const tl_session *session) {
  tl_reconnect_slot last = host->reconnect_slots.empty.items[tl_player_of(session)->reconnect_slot] =
      host->reconnect_slots.empty.items[--host->reconnect_slots.empty.count];
  tl_player_of(tl_session_find(host->server, last.id))->reconnect_slot = tl_player_of(session)->reconnect_slot;
}

static void give_up(tl_host *host, tl_session *session) {
  if (tl_player_of(session)->ticket) tl_map_remove(&host->reconnect_slots.by_ticket, tl_player_of(session)->ticket);
  tl_host_dismiss(host, session);
}

static bool keep_slot(tl_host *host, tl_session *session, double seconds, bool has_left) {
  tl_player_of(session)->is_blocked = true;
  tl_player_of(session)->reconnect_slot = host->reconnect_slots.empty.count;
  return tl_push(&host->memory, &host->reconnect_slots.empty,
                 ((tl_reconnect_slot){tl_player_of(session)->id, tl_now() + seconds, has_left}));
}

void tl_host_disconnect(tl_host *host, tl_session *session, bool was_accident) {
  tl_player_of(session)->transport_kind = NULL;
  tl_player_of(session)->transport = NULL;
  if (was_accident && tl_player_of(session)->ticket && host->options.grace > 0 && !tl_session_kick_cause(session) &&
      !tl_server_is_closing(host->server)) {
    if (tl_session_restart(host->server, session) && keep_slot(host, session, host->options.grace, false)) return;
  } else if (tl_session_has_messages(host->server, session) && keep_slot(host, session, LAST_MESSAGES_SECONDS, true)) {
    if (tl_player_of(session)->ticket) tl_map_remove(&host->reconnect_slots.by_ticket, tl_player_of(session)->ticket);
    tl_player_of(session)->ticket = 0;
    return;
  }
  give_up(host, session);
}

/* Each token that a guest fetches may have another name. */
static bool is_same_player(const tl_session *session, const char *identity, const char *role) {
  return !strcmp(tl_player_of(session)->role, role) &&
         (!strcmp(tl_player_of(session)->identity, identity) || !strcmp(role, "guest"));
}

/* The old connection may not have timed out yet. */
static bool reclaim(tl_host *host, tl_session *session, const char *identity, const char *role) {
  bool was_away = !tl_player_of(session)->transport_kind;
  if (was_away)
    stop_waiting(host, session);
  else
    tl_player_of(session)->transport_kind->detach(tl_player_of(session)->transport);
  tl_player_of(session)->transport_kind = NULL;
  if (is_same_player(session, identity, role) && !tl_session_kick_cause(session) &&
      (was_away || tl_session_restart(host->server, session)))
    return true;
  give_up(host, session);
  return false;
}

tl_session *tl_host_connect(tl_host *host, const uint8_t user_data[TL_USER_DATA_BYTES], const uint8_t *ticket,
                            const tl_transport_kind *transport_kind, void *transport) {
  if (tl_server_is_closing(host->server)) return NULL;
  char identity[TL_IDENTITY_MAX + 1] = {0}, role[TL_ROLE_MAX + 1] = "player";
  memcpy(identity, user_data, TL_IDENTITY_MAX);
  if (user_data[TL_USER_DATA_ROLE_AT]) memcpy(role, user_data + TL_USER_DATA_ROLE_AT, TL_ROLE_MAX);
  tl_reconnect_slots *reconnect_slots = &host->reconnect_slots;
  tl_session *session =
      ticket ? tl_session_find(host->server, tl_map_get(&reconnect_slots->by_ticket, hash_of(reconnect_slots, ticket)))
             : NULL;
  if (session && reclaim(host, session, identity, role)) {
    tl_player_of(session)->transport_kind = transport_kind;
    tl_player_of(session)->transport = transport;
    tl_player_of(session)->is_blocked = false;
    tl_host_counters(host)->reconnections++;
    return session;
  }
  if (ticket && !tl_map_reserve(&host->memory, &reconnect_slots->by_ticket, 1)) return NULL;
  session = tl_host_admit(host, &(tl_client_info){.identity = identity, .role = role}, &tl_native_sink, transport_kind,
                          transport);
  if (session && ticket)
    tl_map_put(&host->memory, &reconnect_slots->by_ticket,
               tl_player_of(session)->ticket = hash_of(reconnect_slots, ticket), tl_player_of(session)->id);
  return session;
}

void tl_reconnect_slots_update(tl_host *host, double now) {
  tl_reconnect_slots *reconnect_slots = &host->reconnect_slots;
  for (uint32_t i = reconnect_slots->empty.count; i--;) {
    tl_reconnect_slot slot = reconnect_slots->empty.items[i];
    tl_session *session = tl_session_find(host->server, slot.id);
    bool is_awaited = slot.has_left ? tl_session_has_messages(host->server, session) : !tl_session_kick_cause(session);
    if (now < slot.kept_until && is_awaited) continue;
    stop_waiting(host, session);
    give_up(host, session);
  }
}

void tl_reconnect_slots_destroy(tl_host *host) {
  tl_map_destroy(&host->reconnect_slots.by_ticket);
  tl_release(host->reconnect_slots.empty.items);
}
