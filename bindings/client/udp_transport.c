/* A client on UDP sockets. */
#include "client/network.h"

static void send_datagram(void *context, const tl_address *to, const uint8_t *bytes, size_t size) {
  tl_socket *socket = ((tl_network_connection *)context)->sockets[to->family - TL_IPV4];
  if (socket) tl_socket_send(socket, to, bytes, size);
}

/* If the host is on a loopback address, the client's socket is too. */
static tl_status open_sockets(tl_client_connection *base, const tl_public_token *token, tl_error *error) {
  tl_network_connection *self = (void *)base;
  const tl_connect_info *info = &token->info;
  tl_status status = TL_OK;
  for (int family = TL_IPV4; family <= TL_IPV6; family++) {
    bool is_used = false, stays_local = true;
    for (uint32_t i = 0; i < info->address_count; i++)
      if (info->addresses[i].family == family)
        is_used = true, stays_local &= tl_address_is_loopback(&info->addresses[i]);
    if (!is_used) continue;
    tl_address local = {.family = (uint16_t)family};
    if (stays_local) tl_address_parse(family == TL_IPV4 ? "127.0.0.1:0" : "[::1]:0", &local, NULL);
    status = tl_socket_open(base->options.allocator, self->loop, &local, tl_datagrams_take, self,
                            &self->sockets[family - TL_IPV4], error);
  }
  if (!self->sockets[0] && !self->sockets[1]) return status;
  tl_datagrams_open(base, token, send_datagram);
  return TL_OK;
}

static void poll_sockets(tl_client_connection *base) {
  tl_network_connection *self = (void *)base;
  for (size_t i = 0; i < TL_COUNT(self->sockets); i++)
    if (self->sockets[i]) tl_socket_poll(self->sockets[i]);
}

static void close_sockets(tl_client_connection *base, bool says_goodbye) {
  tl_network_connection *self = (void *)base;
  tl_datagrams_close(base, says_goodbye);
  for (size_t i = 0; i < TL_COUNT(self->sockets); i++) {
    tl_handle_close(self->sockets[i]);
    self->sockets[i] = NULL;
  }
}

const tl_client_transport tl_udp_transport = {open_sockets, tl_datagrams_send, poll_sockets, tl_datagrams_update,
                                              close_sockets};
