#include "link/netcode/client.h"

#include <math.h>
#include <sodium.h>

#include "base/little_endian.h"

/* Once one address has said that it is full, the others get this long to say otherwise. */
#define AFTER_DENIAL_SECONDS 1.0

/* The host is overdue after this many times its longest recent silence. */
#define OVERDUE_GAPS 1.5
#define GAP_DECAY 0.9
#define GAP_SECONDS_MAX 1.0

/* Once the host has been overdue this long, its other addresses are tried too. A new network may reach only those. */
#define TRY_OTHERS_SECONDS 0.2

/* The client keeps to one of the host's addresses for this long, which lets a move finish. */
#define SWITCH_SECONDS 2.0

/* An overdue host may only have run out of things to say, but it would have sent a keep-alive by this time. */
#define CUT_OFF_SECONDS (1.5 * TL_NETCODE_KEEP_ALIVE_SECONDS)

static const tl_address *host_address(const tl_netcode_client *client) {
  TL_ASSERT(client->address_index < client->token.info.address_count);
  return &client->token.info.addresses[client->address_index];
}

static void send_sealed_to(tl_netcode_client *client, const tl_address *to, tl_netcode_type type, const uint8_t *bytes,
                           size_t size) {
  uint8_t datagram[TL_DATAGRAM_MAX];
  size = tl_netcode_seal(type, client->sequence++, client->token.info.up_key, bytes, size, datagram);
  client->send(client->context, to, datagram, size);
}

static void send_sealed(tl_netcode_client *client, tl_netcode_type type, const uint8_t *bytes, size_t size,
                        double now) {
  send_sealed_to(client, host_address(client), type, bytes, size);
  client->sent_at = now;
}

static void send_request(tl_netcode_client *client, double now) {
  client->send(client->context, host_address(client), client->token.request, TL_REQUEST_BYTES);
  client->sent_at = now;
}

static bool is_tidelock_host(const tl_netcode_client *client) {
  return tl_load_le(client->challenge, 8) >> 48 == TL_FIRST_CHALLENGE >> 48;
}

/* A standard server would ignore a response with a ticket. */
static void send_response(tl_netcode_client *client, double now) {
  if (!client->ticket || !is_tidelock_host(client))
    return send_sealed(client, TL_NETCODE_RESPONSE, client->challenge, TL_CHALLENGE_BYTES, now);
  uint8_t body[TL_TICKETED_RESPONSE_BYTES];
  memcpy(body, client->challenge, TL_CHALLENGE_BYTES);
  memcpy(body + TL_CHALLENGE_BYTES, client->ticket, TL_TICKET_BYTES);
  tl_store_le(body + TL_RESPONSE_STATE_AT, client->state_id, TL_STATE_ID_BYTES);
  send_sealed(client, TL_NETCODE_RESPONSE, body, sizeof body, now);
}

/* Requests go to each address in turn, and the first to answer is used. A repeated response is preceded by the request,
 * since the host may have forgotten the handshake, or have restarted. */
static void resend(tl_netcode_client *client, double now) {
  if (client->stage == TL_ESTABLISHED) return send_sealed(client, TL_NETCODE_KEEP_ALIVE, (const uint8_t[8]){0}, 8, now);
  if (client->stage == TL_REQUESTING)
    client->address_index = (client->address_index + 1) % client->token.info.address_count;
  send_request(client, now);
  if (client->stage == TL_RESPONDING) send_response(client, now);
}

void tl_netcode_client_start(tl_netcode_client *client, double now) {
  /* The sequence is the nonce, and any process may have tried this token before. A random start of six bytes keeps the
   * attempts from sharing nonces. */
  randombytes_buf(&client->sequence, sizeof client->sequence);
  client->sequence = TL_CLIENT_SEQUENCE_MIN + (client->sequence >> 17);
  client->began = now;
  /* The last address gets a whole timeout too. */
  client->received_at = now + TL_NETCODE_RESEND_SECONDS * (client->token.info.address_count - 1);
  send_request(client, now);
}

/* ---- A change of address ---- */

/* Negative while the host is not overdue. */
static double seconds_overdue(const tl_netcode_client *client, double now) {
  return now - client->heard_at - fmax(OVERDUE_GAPS * client->longest_gap, TL_NETCODE_RESEND_SECONDS);
}

static uint8_t path_flags(const tl_netcode_client *client, double now) {
  return seconds_overdue(client, now) > CUT_OFF_SECONDS ? TL_CLIENT_CUT_OFF : 0;
}

/* The host learns of a new address only from a packet that comes from there. */
static void probe(tl_netcode_client *client, double now) {
  const tl_connect_info *info = &client->token.info;
  const uint8_t body[8] = {path_flags(client, now)};
  send_sealed(client, TL_NETCODE_KEEP_ALIVE, body, sizeof body, now);
  client->probed_at = now;
  if (info->address_count == 1 || seconds_overdue(client, now) < TRY_OTHERS_SECONDS) return;
  do client->probed_index = (client->probed_index + 1) % info->address_count;
  while (client->probed_index == client->address_index);
  send_sealed_to(client, &info->addresses[client->probed_index], TL_NETCODE_KEEP_ALIVE, body, sizeof body);
}

/* Takes note of a packet of the established connection, from the token's address `index`. */
static void follow_host(tl_netcode_client *client, uint32_t index, const tl_netcode_packet *packet, double now) {
  if (index != client->address_index && seconds_overdue(client, now) > 0 &&
      now - client->switched_at > SWITCH_SECONDS) {
    client->previous_index = client->address_index;
    client->address_index = index;
    client->switched_at = now;
  }
  if (packet->type != TL_NETCODE_PATH_CHALLENGE) client->received_at = now;
  if (index != client->address_index) return;
  if (packet->type == TL_NETCODE_PATH_CHALLENGE) {
    uint8_t body[TL_PATH_RESPONSE_BYTES] = {[TL_PATH_CHALLENGE_BYTES] = path_flags(client, now)};
    memcpy(body, packet->bytes, TL_PATH_CHALLENGE_BYTES);
    return send_sealed(client, TL_NETCODE_PATH_RESPONSE, body, sizeof body, now);
  }
  client->longest_gap = tl_bound(now - client->heard_at, GAP_DECAY * client->longest_gap, GAP_SECONDS_MAX);
  client->heard_at = now;
}

/* ---- Receiving, and the passing of time ---- */

static void end(tl_netcode_client *client, const char *reason) {
  client->stage = TL_ENDED;
  client->reason = reason;
}

/* The index of the sender among the token's addresses; or -1 if nothing is expected from it now. */
static int find_address(const tl_netcode_client *client, const tl_address *from, bool is_path_challenge) {
  if (client->stage != TL_REQUESTING && tl_address_equal(from, host_address(client))) return (int)client->address_index;
  bool is_established = client->stage == TL_ESTABLISHED;
  if (is_established && tl_address_equal(from, &client->token.info.addresses[client->previous_index]))
    return (int)client->previous_index;
  if (client->stage != TL_REQUESTING && !(is_established && is_path_challenge)) return -1;
  for (uint32_t i = 0; i < client->token.info.address_count; i++)
    if (tl_address_equal(from, &client->token.info.addresses[i])) return (int)i;
  return -1;
}

static void take_denial(tl_netcode_client *client, int index, const tl_netcode_packet *denial, double now) {
  if (denial->size) return end(client, tl_disconnect_code(denial->bytes[0]));
  if (!client->denials) client->denied_at = now;
  client->denials |= (uint32_t)TL_BIT(index);
  client->stage = TL_REQUESTING;
  if (client->denials == TL_BIT(client->token.info.address_count) - 1) end(client, "SERVER_FULL");
}

tl_netcode_result tl_netcode_client_receive(tl_netcode_client *client, const tl_address *from, const uint8_t *bytes,
                                            size_t size, double now, tl_netcode_packet *payload) {
  int index = find_address(client, from, size && (bytes[0] & 15) == TL_NETCODE_PATH_CHALLENGE);
  tl_netcode_result result =
      tl_netcode_open(bytes, size, index >= 0 ? client->token.info.down_key : NULL, &client->replay, payload);
  if (result != TL_ACCEPTED || index < 0) return payload->size = 0, result;
  tl_netcode_type type = payload->type;
  if (type == TL_NETCODE_DENIED && client->stage <= TL_RESPONDING) {
    take_denial(client, index, payload, now);
  } else if (type == TL_NETCODE_CHALLENGE && client->stage == TL_RESPONDING) {
    memcpy(client->challenge, payload->bytes, TL_CHALLENGE_BYTES);
  } else if (type == TL_NETCODE_CHALLENGE && client->stage == TL_REQUESTING && !(client->denials & TL_BIT(index))) {
    memcpy(client->challenge, payload->bytes, TL_CHALLENGE_BYTES);
    client->address_index = (uint32_t)index;
    client->stage = TL_RESPONDING;
    client->received_at = now;
    send_response(client, now);
  } else if (type == TL_NETCODE_KEEP_ALIVE && client->stage == TL_RESPONDING) {
    client->stage = TL_ESTABLISHED;
    client->previous_index = client->address_index;
    client->heard_at = now;
    client->switched_at = now - SWITCH_SECONDS;
    client->is_resumed = is_tidelock_host(client) && payload->bytes[0] & TL_KEEP_ALIVE_RESUMED;
  } else if (type == TL_NETCODE_DISCONNECT && client->stage == TL_ESTABLISHED) {
    end(client, "HOST_CLOSED");
  }
  if (client->stage == TL_ESTABLISHED && type >= TL_NETCODE_KEEP_ALIVE)
    follow_host(client, (uint32_t)index, payload, now);
  if (client->stage != TL_ESTABLISHED || type != TL_NETCODE_PAYLOAD) payload->size = 0;
  return TL_ACCEPTED;
}

void tl_netcode_client_update(tl_netcode_client *client, double now) {
  if (client->stage == TL_ENDED) return;
  bool is_established = client->stage == TL_ESTABLISHED;
  bool is_silent = client->token.info.timeout > 0 && now - client->received_at > client->token.info.timeout;
  double denial_wait = AFTER_DENIAL_SECONDS + TL_NETCODE_RESEND_SECONDS * client->token.info.address_count;
  if (!is_established && now - client->began >= (double)(client->token.expires - client->token.created))
    end(client, "TOKEN_EXPIRED");
  else if (client->stage == TL_REQUESTING && client->denials && (is_silent || now - client->denied_at > denial_wait))
    end(client, "SERVER_FULL");
  else if (is_silent)
    end(client, is_established ? "TIMED_OUT" : "NO_ANSWER");
  else if (is_established && is_tidelock_host(client) && seconds_overdue(client, now) > 0 &&
           now - client->probed_at >= TL_NETCODE_RESEND_SECONDS)
    probe(client, now);
  else if (now - client->sent_at >= (is_established ? TL_NETCODE_KEEP_ALIVE_SECONDS : TL_NETCODE_RESEND_SECONDS))
    resend(client, now);
}

void tl_netcode_client_send(tl_netcode_client *client, const uint8_t *bytes, size_t size, double now) {
  if (client->stage == TL_ESTABLISHED) send_sealed(client, TL_NETCODE_PAYLOAD, bytes, size, now);
}

void tl_netcode_client_stop(tl_netcode_client *client, double now) {
  bool may_be_known = client->stage == TL_RESPONDING || client->stage == TL_ESTABLISHED;
  for (int copy = 0; may_be_known && copy < TL_DISCONNECT_COPIES; copy++)
    send_sealed(client, TL_NETCODE_DISCONNECT, NULL, 0, now);
  end(client, "CLOSED");
}
