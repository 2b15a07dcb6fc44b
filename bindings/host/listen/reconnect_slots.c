/* Keeps a player's session from one connection to the next. A client that will reconnect presents the same secret
 * ticket with each token. Its identity does only if the game allows it, since two players may have the same one. */
#include <sodium.h>

#include "host/host.h"
#include "server/sink.h"

/* A tick takes only so many of one client's messages, so those of a client that has left may wait, up to this long. */
#define LAST_MESSAGES_SECONDS 10.0

static bool is_guest(const char *role) { return !strcmp(role, "guest"); }

/* A key that is never 0, for an identity and role with a ticket or with none. So a ticket is of no use to another
 * identity. Each token that a guest fetches may have another name. */
static uint64_t key_of(tl_listeners *self, const char *identity, const char *role, const uint8_t *ticket) {
  uint8_t text[TL_USER_DATA_BYTES + TL_TICKET_BYTES] = {0};
  uint64_t hash;
  tl_user_data_write(text, is_guest(role) ? NULL : identity, role);
  if (ticket) memcpy(text + TL_USER_DATA_BYTES, ticket, TL_TICKET_BYTES);
  if (!self->clients_by_ticket.count && !self->takeover_counts.count)
    randombytes_buf(self->hash_key, sizeof self->hash_key);
  crypto_shorthash((uint8_t *)&hash, text, sizeof text, self->hash_key);
  return hash | 1;
}

static bool allows_takeover(const tl_host *host, const char *identity, const char *role) {
  return host->options.allows_takeover && *identity && !is_guest(role);
}

static void forget_ticket(tl_host *host, tl_player *player) {
  if (player->ticket) tl_map_remove(&host->listeners.clients_by_ticket, player->ticket);
  player->ticket = 0;
}

/* After this, nobody can return to the player's place. */
static void forget_keys(tl_host *host, tl_player *player) {
  forget_ticket(host, player);
  if (player->takeover_key) tl_map_count(&host->memory, &host->listeners.takeover_counts, player->takeover_key, -1);
  player->takeover_key = 0;
}

/* Does nothing if another player has that ticket, or when out of memory. */
static void give_ticket(tl_host *host, tl_player *player, const uint8_t *ticket) {
  tl_map *by_ticket = &host->listeners.clients_by_ticket;
  uint64_t key = key_of(&host->listeners, player->identity, player->role, ticket);
  if (!tl_map_get(by_ticket, key) && tl_map_put(&host->memory, by_ticket, key, player->id)) player->ticket = key;
}

/* False when out of memory. */
static bool take_slot(tl_host *host, tl_player *player, tl_reconnect_slot slot) {
  player->reconnect_slot = host->listeners.reconnect_slots.count;
  return tl_push(&host->memory, &host->listeners.reconnect_slots, slot);
}

static tl_reconnect_slot grace_for(const tl_host *host, const tl_player *player) {
  return (tl_reconnect_slot){.id = player->id, .kept_until = tl_now() + host->options.grace};
}

static void free_slot(tl_host *host, const tl_player *player) {
  tl_reconnect_slot *slots = host->listeners.reconnect_slots.items;
  uint32_t index = player->reconnect_slot;
  TL_ASSERT(index < host->listeners.reconnect_slots.count && slots[index].id == player->id);
  slots[index] = slots[--host->listeners.reconnect_slots.count];
  tl_player_of(tl_session_find(host->server, slots[index].id))->reconnect_slot = index;
}

static void give_up(tl_host *host, tl_session *session) {
  forget_keys(host, tl_player_of(session));
  tl_host_dismiss(host, session);
}

void tl_host_disconnect(tl_host *host, tl_session *session, bool was_accident) {
  tl_player *player = tl_player_of(session);
  tl_session_suspend(host->server, session);
  bool was_lost =
      was_accident && host->options.grace > 0 && !tl_session_kick_cause(session) && !tl_server_is_closing(host->server);
  if (was_lost && (player->ticket || player->takeover_key)) {
    if (take_slot(host, player, grace_for(host, player))) return;
  } else if (tl_session_has_messages(host->server, session) &&
             take_slot(host, player,
                       (tl_reconnect_slot){player->id, tl_now() + LAST_MESSAGES_SECONDS, true, was_lost})) {
    return forget_keys(host, player);
  }
  give_up(host, session);
}

void tl_host_take_ticket(tl_host *host, tl_session *session, const uint8_t *ticket) {
  tl_player *player = tl_player_of(session);
  if (player->ticket || !player->state_id) return;
  tl_reconnect_slot *slot =
      player->transport_kind ? NULL : &host->listeners.reconnect_slots.items[player->reconnect_slot];
  bool has_left = slot && slot->has_left;
  if (has_left && !slot->was_lost) return;
  give_ticket(host, player, ticket);
  if (has_left && player->ticket) *slot = grace_for(host, player);
}

/* Of the identity's players that are away or silent, the one that was heard last; or NULL. A game that crashed is often
 * back before its connection has timed out. */
static tl_session *find_waiting(tl_host *host, const char *identity, const char *role) {
  uint64_t key = key_of(&host->listeners, identity, role, NULL);
  if (!tl_map_get(&host->listeners.takeover_counts, key)) return NULL;
  tl_session *found = NULL;
  for (uint32_t i = 0; i < tl_server_session_count(host->server); i++) {
    tl_session *session = tl_server_session(host->server, i);
    if (tl_player_of(session)->takeover_key != key) continue;
    double silence = tl_session_silence(host->server, session);
    bool waits = !tl_player_of(session)->transport_kind || tl_session_is_silent(host->server, session);
    if (waits && (!found || silence < tl_session_silence(host->server, found))) found = session;
  }
  return found;
}

static tl_session *find_place(tl_host *host, const char *identity, const char *role, const uint8_t *ticket) {
  tl_listeners *self = &host->listeners;
  tl_client_id id = ticket ? tl_map_get(&self->clients_by_ticket, key_of(self, identity, role, ticket)) : 0;
  if (id) return tl_session_find(host->server, id);
  return allows_takeover(host, identity, role) ? find_waiting(host, identity, role) : NULL;
}

/* Readies a session for the client that has returned, or else dismisses it and returns false. */
static bool reclaim(tl_host *host, tl_session *session, uint32_t held_state_id, bool *is_resumed) {
  tl_player *player = tl_player_of(session);
  if (player->transport_kind)
    player->transport_kind->detach(player->transport); /* The old connection has not timed out yet. */
  else
    free_slot(host, player);
  tl_session_suspend(host->server, session);
  if (!tl_session_kick_cause(session)) {
    *is_resumed = held_state_id == player->state_id && tl_session_resume(host->server, session);
    if (*is_resumed || tl_session_restart(host->server, session)) return true;
  }
  give_up(host, session);
  return false;
}

/* NULL if there is no room. */
static tl_session *admit(tl_host *host, const tl_client_info *who, const tl_transport_kind *transport_kind,
                         void *transport) {
  tl_map *counts = &host->listeners.takeover_counts;
  bool has_key = allows_takeover(host, who->identity, who->role);
  if (has_key && !tl_map_reserve(&host->memory, counts, 1)) return NULL;
  tl_session *session = tl_host_admit(host, who, &tl_native_sink, transport_kind, transport);
  if (!session || !has_key) return session;
  tl_player_of(session)->takeover_key = key_of(&host->listeners, who->identity, who->role, NULL);
  tl_map_count(&host->memory, counts, tl_player_of(session)->takeover_key, 1);
  return session;
}

bool tl_host_may_connect(const tl_host *host) {
  bool awaits_any = host->listeners.clients_by_ticket.count || host->listeners.takeover_counts.count;
  return tl_host_has_room(host) || (awaits_any && !tl_server_is_closing(host->server));
}

tl_session *tl_host_connect(tl_host *host, const tl_handshake *handshake, const tl_transport_kind *transport_kind,
                            void *transport, bool *is_resumed) {
  *is_resumed = false;
  if (tl_server_is_closing(host->server)) return NULL;
  if (handshake->ticket && !tl_map_reserve(&host->memory, &host->listeners.clients_by_ticket, 1)) return NULL;
  char identity[TL_IDENTITY_MAX + 1], role[TL_ROLE_MAX + 1];
  tl_user_data_read(handshake->user_data, identity, role);
  tl_session *session = find_place(host, identity, role, handshake->ticket);
  if (session && reclaim(host, session, handshake->held_state_id, is_resumed))
    tl_host_counters(host)->reconnections++;
  else if (!(session = admit(host, &(tl_client_info){.identity = identity, .role = role}, transport_kind, transport)))
    return NULL;
  tl_player *player = tl_player_of(session);
  player->transport_kind = transport_kind;
  player->transport = transport;
  player->is_blocked = false;
  if (!*is_resumed) player->state_id = handshake->new_state_id;
  forget_ticket(host, player);
  if (handshake->ticket) give_ticket(host, player, handshake->ticket);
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
