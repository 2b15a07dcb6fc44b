#include "link/netcode/netcode.h"

static const tl_address *host_address(const tl_netcode_client *client) {
  return &client->token.grant.addresses[client->address_index];
}

static void send_sealed(tl_netcode_client *client, tl_netcode_type type, const uint8_t *bytes, size_t size,
                        double now) {
  uint8_t datagram[TL_DATAGRAM_MAX];
  size = tl_netcode_seal(type, client->sequence++, client->token.grant.up_key, bytes, size, datagram);
  client->send(client->context, host_address(client), datagram, size);
  client->sent_at = now;
}

static void speak(tl_netcode_client *client, double now) {
  if (client->stage == TL_RESPONDING)
    send_sealed(client, TL_NETCODE_RESPONSE, client->challenge,
                client->ticket ? sizeof client->challenge : TL_CHALLENGE_BYTES, now);
  if (client->stage == TL_ESTABLISHED) send_sealed(client, TL_NETCODE_KEEP_ALIVE, (const uint8_t[8]){0}, 8, now);
  if (client->stage == TL_REQUESTING)
    client->send(client->context, host_address(client), client->token.request, TL_REQUEST_BYTES);
  client->sent_at = now;
}

static void try_address(tl_netcode_client *client, uint32_t index, double now) {
  client->address_index = index;
  client->stage = TL_REQUESTING;
  client->received_at = now;
  client->replay = (tl_replay){0};
  speak(client, now);
}

void tl_netcode_client_start(tl_netcode_client *client, double now) {
  client->began = now;
  if (client->ticket) memcpy(client->challenge + TL_CHALLENGE_BYTES, client->ticket, TL_TICKET_BYTES);
  try_address(client, 0, now);
}

static void end(tl_netcode_client *client, const char *reason) {
  client->stage = TL_ENDED;
  client->reason = reason;
}

static void give_up_address(tl_netcode_client *client, const char *reason, double now) {
  if (client->address_index + 1 < client->token.grant.address_count)
    try_address(client, client->address_index + 1, now);
  else
    end(client, reason);
}

tl_verdict tl_netcode_client_receive(tl_netcode_client *client, const tl_address *from, const uint8_t *bytes,
                                     size_t size, double now, tl_opened *payload) {
  bool is_host = tl_address_equal(from, host_address(client));
  tl_verdict verdict =
      tl_netcode_open(bytes, size, is_host ? client->token.grant.down_key : NULL, &client->replay, payload);
  if (verdict != TL_ACCEPTED) return payload->size = 0, verdict;
  tl_netcode_type type = payload->type;
  /* A copy of the request may meet the expiry after the handshake has begun. */
  if (type == TL_NETCODE_DENIED && client->stage <= (payload->size ? TL_REQUESTING : TL_RESPONDING)) {
    give_up_address(client, tl_ending_code(payload->size ? payload->bytes[0] : TL_ENDING_SERVER_FULL), now);
  } else if (type == TL_NETCODE_CHALLENGE && client->stage == TL_REQUESTING) {
    memcpy(client->challenge, payload->bytes, TL_CHALLENGE_BYTES);
    client->stage = TL_RESPONDING;
    client->received_at = now;
    speak(client, now);
  } else if (type == TL_NETCODE_KEEP_ALIVE && client->stage == TL_RESPONDING) {
    client->stage = TL_ESTABLISHED;
  } else if (type == TL_NETCODE_DISCONNECT && client->stage == TL_ESTABLISHED) {
    end(client, "HOST_CLOSED");
  }
  if (client->stage == TL_ESTABLISHED && type >= TL_NETCODE_KEEP_ALIVE) client->received_at = now;
  if (client->stage != TL_ESTABLISHED || type != TL_NETCODE_PAYLOAD) payload->size = 0;
  return TL_ACCEPTED;
}

void tl_netcode_client_update(tl_netcode_client *client, double now) {
  if (client->stage == TL_ENDED) return;
  bool is_established = client->stage == TL_ESTABLISHED;
  bool is_silent = client->token.grant.timeout > 0 && now - client->received_at > client->token.grant.timeout;
  if (!is_established && now - client->began >= (double)(client->token.expires - client->token.created))
    end(client, "TOKEN_EXPIRED");
  else if (is_silent && is_established)
    end(client, "TIMED_OUT");
  else if (is_silent)
    give_up_address(client, "NO_ANSWER", now);
  else if (now - client->sent_at >= (is_established ? TL_NETCODE_KEEP_ALIVE_SECONDS : TL_NETCODE_RESEND_SECONDS))
    speak(client, now);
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
