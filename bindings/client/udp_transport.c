/* A client on UDP sockets. */
#include "client/transport.h"
#include "link/netcode/client.h"

static void send_datagram(void *context, const tl_address *to, const uint8_t *bytes, size_t size) {
  tl_socket *socket = ((tl_dialler *)context)->sockets[to->family - TL_IPV4];
  if (socket) tl_socket_send(socket, to, bytes, size);
}

static void take_datagram(void *context, const tl_address *from, const uint8_t *bytes, size_t size) {
  tl_dialler *self = context;
  double now = tl_now();
  tl_netcode_packet payload;
  if (tl_netcode_client_receive(&self->netcode, from, bytes, size, now, &payload) == TL_ACCEPTED)
    tl_dialler_take(self, self->netcode.stage, payload.bytes, payload.size, now);
  else
    self->client->stats.dropped++;
}

/* A client of a host on this machine is not reachable from outside either. */
static tl_status open_sockets(tl_dialler *self, const tl_public_token *token, tl_error *error) {
  const tl_connect_info *info = &token->info;
  tl_status status = TL_OK;
  self->netcode = (tl_netcode_client){self, send_datagram, self->ticket, .token = *token};
  for (int family = TL_IPV4; family <= TL_IPV6; family++) {
    bool is_used = false, stays_local = true;
    for (uint32_t i = 0; i < info->address_count; i++)
      if (info->addresses[i].family == family)
        is_used = true, stays_local &= tl_address_is_loopback(&info->addresses[i]);
    if (!is_used) continue;
    tl_address local = {.family = (uint16_t)family};
    if (stays_local) tl_address_parse(family == TL_IPV4 ? "127.0.0.1:0" : "[::1]:0", &local, NULL);
    status = tl_socket_open(self->options.allocator, self->loop, &local, take_datagram, self,
                            &self->sockets[family - TL_IPV4], error);
  }
  if (!self->sockets[0] && !self->sockets[1]) return status;
  tl_netcode_client_start(&self->netcode, tl_now());
  return TL_OK;
}

static void send_payload(tl_dialler *self, const uint8_t *bytes, size_t size) {
  tl_netcode_client_send(&self->netcode, bytes, size, tl_now());
}

static void poll_sockets(tl_dialler *self) {
  for (size_t i = 0; i < TL_COUNT(self->sockets); i++)
    if (self->sockets[i]) tl_socket_poll(self->sockets[i]);
}

static const char *update(tl_dialler *self, double now) {
  tl_netcode_client_update(&self->netcode, now);
  return self->netcode.reason;
}

static void close_sockets(tl_dialler *self, bool says_goodbye) {
  if (says_goodbye) tl_netcode_client_stop(&self->netcode, tl_now());
  for (size_t i = 0; i < TL_COUNT(self->sockets); i++) {
    tl_handle_close(self->sockets[i]);
    self->sockets[i] = NULL;
  }
}

const tl_route tl_datagram_route = {open_sockets, send_payload, poll_sockets, update, close_sockets};
