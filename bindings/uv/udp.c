#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "uv/loop.h"
#include "uv/system_address.h"

/* The system's default drops most of a burst from a thousand clients. */
enum { BUFFER_BYTES = 4 << 20 };

struct tl_socket {
  uv_udp_t handle;
  tl_receive_datagram *receive;
  uint8_t bytes[TL_DATAGRAM_MAX + 1]; /* one more, so that a longer datagram shows as too long */
};

static bool parse(const char *text, tl_address *address) {
  const char *colon = strrchr(text, ':');
  if (!colon || !colon[1] || strlen(colon) > 6 || colon[1 + strspn(colon + 1, "0123456789")]) return false;
  long port = strtol(colon + 1, NULL, 10);
  bool is_six = *text == '[' && colon[-1] == ']';
  char host[TL_ADDRESS_TEXT_MAX];
  snprintf(host, sizeof host, "%.*s", (int)(colon - text) - 2 * is_six, text + is_six);
  *address = (tl_address){.family = is_six ? 2 : 1, .port = (uint16_t)port};
  return port <= UINT16_MAX &&
         !uv_inet_pton(is_six ? AF_INET6 : AF_INET, strcmp(host, "localhost") ? host : "127.0.0.1", address->bytes);
}

tl_status tl_address_parse(const char *text, tl_address *address, tl_error *error) {
  if (text && parse(text, address)) return TL_OK;
  return tl_fail(error, TL_INVALID, "address \"%.100s\" is not of the form 127.0.0.1:4000 or [::1]:4000",
                 text ? text : "");
}

void tl_address_format(const tl_address *address, char text[TL_ADDRESS_TEXT_MAX]) {
  char host[INET6_ADDRSTRLEN];
  uv_inet_ntop(address->family == 2 ? AF_INET6 : AF_INET, address->bytes, host, sizeof host);
  snprintf(text, TL_ADDRESS_TEXT_MAX, address->family == 2 ? "[%s]:%u" : "%s:%u", host, address->port);
}

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
  (void)suggested;
  tl_socket *socket = (tl_socket *)handle;
  *buffer = uv_buf_init((char *)socket->bytes, sizeof socket->bytes);
}

static void take_datagram(uv_udp_t *handle, ssize_t size, const uv_buf_t *buffer, const struct sockaddr *from,
                          unsigned flags) {
  (void)flags;
  if (size < 0 || !from) return;
  tl_address address = from_system((const system_address *)from);
  ((tl_socket *)handle)->receive(handle->data, &address, (const uint8_t *)buffer->base, (size_t)size);
}

tl_status tl_socket_open(uv_loop_t *loop, tl_address *address, tl_receive_datagram *receive, void *context,
                         tl_socket **opened, tl_error *error) {
  tl_socket *socket = malloc(sizeof *socket);
  if (!socket) return tl_fail_memory(error);
  uv_udp_init(loop, &socket->handle);
  socket->handle.data = context;
  socket->receive = receive;
  system_address system = to_system(address);
  int size = sizeof system, failure = uv_udp_bind(&socket->handle, &system.any, 0);
  if (!failure) failure = uv_udp_getsockname(&socket->handle, &system.any, &size);
  if (!failure) failure = uv_udp_recv_start(&socket->handle, lend_buffer, take_datagram);
  if (failure) {
    char text[TL_ADDRESS_TEXT_MAX];
    tl_address_format(address, text);
    tl_handle_close(socket);
    return tl_fail(error, TL_IO, "cannot bind %s: %s", text, uv_strerror(failure));
  }
  uv_recv_buffer_size((uv_handle_t *)socket, &(int){BUFFER_BYTES});
  uv_send_buffer_size((uv_handle_t *)socket, &(int){BUFFER_BYTES});
  *address = from_system(&system);
  *opened = socket;
  return TL_OK;
}

void tl_socket_send(tl_socket *socket, const tl_address *to, const uint8_t *bytes, size_t size) {
  system_address system = to_system(to);
  uv_buf_t buffer = uv_buf_init((char *)bytes, (unsigned)size);
  uv_udp_try_send(&socket->handle, &buffer, 1, &system.any);
}

/* Only the system knows its subnets' broadcast addresses: it refuses to connect to them. Connecting sends nothing. */
static bool is_broadcast(const tl_address *address) {
  system_address system = to_system(address);
  int probe = socket(system.any.sa_family, SOCK_DGRAM, 0);
  if (probe < 0) return false;
  bool is_refused = connect(probe, &system.any, system_size(&system)) && errno == EACCES;
  close(probe);
  return is_refused || (address->family == 1 && system.four.sin_addr.s_addr == INADDR_BROADCAST);
}

void tl_socket_allow_broadcast_to(tl_socket *socket, const tl_address *to) {
  if (is_broadcast(to)) uv_udp_set_broadcast(&socket->handle, 1);
}
