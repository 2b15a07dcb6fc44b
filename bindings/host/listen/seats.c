/* Keeps a player's session from one connection to the next. A client that will reconnect presents the same secret
 * ticket with each token, since an identity may be connected twice and so cannot say which player is meant. */
#include <sodium.h>

#include "host/listen/listener.h"

/* A tick takes only so many of one client's messages, and its last ones wait no longer than this. */
#define LAST_MESSAGES_SECONDS 10.0

static uint64_t hash_of(tl_seats *seats, const uint8_t *ticket) {
  uint64_t hash;
  if (!seats->by_ticket.count) randombytes_buf(seats->hash_key, sizeof seats->hash_key);
  crypto_shorthash((uint8_t *)&hash, ticket, TL_TICKET_BYTES, seats->hash_key);
  return hash;
}

bool tl_host_may_have_seat(const tl_host *host) {
  return tl_host_has_room(host) || (host->seats.by_ticket.count && !host->is_closing);
}

static void stop_waiting(tl_host *host, const tl_session *session) {
  tl_empty_seat last = host->seats.empty.items[session->empty_seat] =
      host->seats.empty.items[--host->seats.empty.count];
  tl_session_find(&host->replicator, last.id)->empty_seat = session->empty_seat;
}

static void give_up(tl_host *host, tl_session *session) {
  if (session->ticket) tl_map_remove(&host->seats.by_ticket, session->ticket);
  tl_host_dismiss(host, session);
}

static bool keep_seat(tl_host *host, tl_session *session, double seconds, bool has_left) {
  session->is_blocked = true;
  session->empty_seat = host->seats.empty.count;
  return tl_push(&host->memory, &host->seats.empty, ((tl_empty_seat){session->id, tl_now() + seconds, has_left}));
}

void tl_host_unseat(tl_host *host, tl_session *session, bool was_accident) {
  session->carrier = NULL;
  session->transport = NULL;
  if (was_accident && session->ticket && host->options.grace > 0 && !tl_session_is_kicked(session) &&
      !host->is_closing) {
    if (tl_session_restart(&host->replicator, session) && keep_seat(host, session, host->options.grace, false)) return;
  } else if (tl_host_has_messages_from(host, session) && keep_seat(host, session, LAST_MESSAGES_SECONDS, true)) {
    if (session->ticket) tl_map_remove(&host->seats.by_ticket, session->ticket);
    session->ticket = 0;
    return;
  }
  give_up(host, session);
}

/* Each token that a guest fetches may have another name. */
static bool is_same_player(const tl_session *session, const char *identity, const char *role) {
  return !strcmp(session->role, role) && (!strcmp(session->identity, identity) || !strcmp(role, "guest"));
}

/* The old connection may not have timed out yet. */
static bool reclaim(tl_host *host, tl_session *session, const char *identity, const char *role) {
  bool was_away = !session->carrier;
  if (was_away)
    stop_waiting(host, session);
  else
    session->carrier->detach(session->transport);
  session->carrier = NULL;
  if (is_same_player(session, identity, role) && !tl_session_is_kicked(session) &&
      (was_away || tl_session_restart(&host->replicator, session)))
    return true;
  give_up(host, session);
  return false;
}

tl_session *tl_host_seat(tl_host *host, const uint8_t user_data[TL_USER_DATA_BYTES], const uint8_t *ticket,
                         const tl_carrier *carrier, void *transport) {
  if (host->is_closing) return NULL;
  char identity[TL_IDENTITY_MAX + 1] = {0}, role[TL_ROLE_MAX + 1] = "player";
  memcpy(identity, user_data, TL_IDENTITY_MAX);
  if (user_data[TL_USER_DATA_ROLE_AT]) memcpy(role, user_data + TL_USER_DATA_ROLE_AT, TL_ROLE_MAX);
  tl_seats *seats = &host->seats;
  tl_session *session =
      ticket ? tl_session_find(&host->replicator, tl_map_get(&seats->by_ticket, hash_of(seats, ticket))) : NULL;
  if (session && reclaim(host, session, identity, role)) {
    session->carrier = carrier;
    session->transport = transport;
    session->is_blocked = false;
    host->replicator.stats.reconnections++;
    return session;
  }
  if (ticket && !tl_map_reserve(&host->memory, &seats->by_ticket, 1)) return NULL;
  session = tl_host_admit(host, identity, role, 0, carrier, transport);
  if (session && ticket)
    tl_map_put(&host->memory, &seats->by_ticket, session->ticket = hash_of(seats, ticket), session->id);
  return session;
}

void tl_seats_update(tl_host *host, double now) {
  tl_seats *seats = &host->seats;
  for (uint32_t i = seats->empty.count; i--;) {
    tl_empty_seat seat = seats->empty.items[i];
    tl_session *session = tl_session_find(&host->replicator, seat.id);
    bool is_awaited = seat.has_left ? tl_host_has_messages_from(host, session) : !tl_session_is_kicked(session);
    if (now < seat.kept_until && is_awaited) continue;
    stop_waiting(host, session);
    give_up(host, session);
  }
}

void tl_seats_destroy(tl_host *host) {
  tl_map_destroy(&host->seats.by_ticket);
  tl_release(host->seats.empty.items);
}
