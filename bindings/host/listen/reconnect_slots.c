/* Keeps a player's session from one connection to the next. A client that will reconnect presents the same secret
 * ticket with each token. Its identity would not do, since two players may be connected with the same one. */
#include <sodium.h>

#include "host/host.h"
#include "server/sink.h"

/* A tick takes only so many of one client's messages, so those of a client that has left may wait, up to this long. */
#define LAST_MESSAGES_SECONDS 10.0

static uint64_t hash_ticket(tl_listeners *self, const uint8_t *ticket) {
  uint64_t hash;
  if (!self->clients_by_ticket.count) randombytes_buf(self->ticket_hash_key, sizeof self->ticket_hash_key);
  crypto_shorthash((uint8_t *)&hash, ticket, TL_TICKET_BYTES, self->ticket_hash_key);
  return hash;
}

/* False when out of memory. */
static bool take_slot(tl_host *host, tl_player *player, double seconds, bool has_left) {
  player->is_blocked = true;
  player->reconnect_slot = host->listeners.reconnect_slots.count;
  tl_reconnect_slot slot = {player->id, tl_now() + seconds, has_left};
  return tl_push(&host->memory, &host->listeners.reconnect_slots, slot);
}

static void free_slot(tl_host *host, const tl_player *player) {
  tl_reconnect_slot *slots = host->listeners.reconnect_slots.items;
  uint32_t index = player->reconnect_slot;
  TL_ASSERT(index < host->listeners.reconnect_slots.count && slots[index].id == player->id);
  slots[index] = slots[--host->listeners.reconnect_slots.count];
  tl_player_of(tl_session_find(host->server, slots[index].id))->reconnect_slot = index;
}

static void give_up(tl_host *host, tl_session *session) {
  if (tl_player_of(session)->ticket) tl_map_remove(&host->listeners.clients_by_ticket, tl_player_of(session)->ticket);
  tl_host_dismiss(host, session);
}

void tl_host_disconnect(tl_host *host, tl_session *session, bool was_accident) {
  tl_player *player = tl_player_of(session);
  player->transport_kind = NULL;
  player->transport = NULL;
  bool may_return = was_accident && player->ticket && host->options.grace > 0 && !tl_session_kick_cause(session);
  if (may_return && !tl_server_is_closing(host->server)) {
    if (tl_session_restart(host->server, session) && take_slot(host, player, host->options.grace, false)) return;
  } else if (tl_session_has_messages(host->server, session) && take_slot(host, player, LAST_MESSAGES_SECONDS, true)) {
    if (player->ticket) tl_map_remove(&host->listeners.clients_by_ticket, player->ticket);
    player->ticket = 0;
    return;
  }
  give_up(host, session);
}

/* Readies a session for the client that has returned with its ticket, or else dismisses it and returns false. */
static bool reclaim(tl_host *host, tl_session *session, const char *identity, const char *role) {
  tl_player *player = tl_player_of(session);
  bool was_away = !player->transport_kind;
  if (was_away)
    free_slot(host, player);
  else
    player->transport_kind->detach(player->transport); /* The old connection has not timed out yet. */
  player->transport_kind = NULL;
  /* Each token that a guest fetches may have another name. */
  bool is_same = !strcmp(player->role, role) && (!strcmp(player->identity, identity) || !strcmp(role, "guest"));
  if (is_same && !tl_session_kick_cause(session) && (was_away || tl_session_restart(host->server, session)))
    return true;
  give_up(host, session);
  return false;
}

tl_session *tl_host_connect(tl_host *host, const uint8_t user_data[TL_USER_DATA_BYTES], const uint8_t *ticket,
                            const tl_transport_kind *transport_kind, void *transport) {
  if (tl_server_is_closing(host->server)) return NULL;
  char identity[TL_IDENTITY_MAX + 1], role[TL_ROLE_MAX + 1];
  tl_user_data_read(user_data, identity, role);
  tl_map *by_ticket = &host->listeners.clients_by_ticket;
  tl_client_id returning = ticket ? tl_map_get(by_ticket, hash_ticket(&host->listeners, ticket)) : 0;
  tl_session *session = returning ? tl_session_find(host->server, returning) : NULL;
  if (session && reclaim(host, session, identity, role)) {
    tl_player_of(session)->transport_kind = transport_kind;
    tl_player_of(session)->transport = transport;
    tl_player_of(session)->is_blocked = false;
    tl_host_counters(host)->reconnections++;
    return session;
  }
  if (ticket && !tl_map_reserve(&host->memory, by_ticket, 1)) return NULL;
  tl_client_info who = {.identity = identity, .role = role};
  session = tl_host_admit(host, &who, &tl_native_sink, transport_kind, transport);
  if (!session || !ticket) return session;
  tl_player_of(session)->ticket = hash_ticket(&host->listeners, ticket);
  tl_map_put(&host->memory, by_ticket, tl_player_of(session)->ticket, tl_player_of(session)->id);
  return session;
}

void tl_reconnect_slots_update(tl_host *host, double now) {
  for (uint32_t i = host->listeners.reconnect_slots.count; i--;) {
    tl_reconnect_slot slot = host->listeners.reconnect_slots.items[i];
    tl_session *session = tl_session_find(host->server, slot.id);
    TL_ASSERT(session && !tl_player_of(session)->transport_kind);
    bool is_awaited = slot.has_left ? tl_session_has_messages(host->server, session) : !tl_session_kick_cause(session);
    if (now < slot.kept_until && is_awaited) continue;
    free_slot(host, tl_player_of(session));
    give_up(host, session);
  }
}
