#include "uv/tcp.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include "uv/file.h"

enum { BACKLOG = 4096, PROBE_SECONDS = 5, SILENCE_SECONDS = 20, UNSENT_BYTES = 16 << 10, DISCARDS_MAX = 256 };

static void set_option(int descriptor, int level, int name, int value) {
  setsockopt(descriptor, level, name, &value, sizeof value);
}

static int abandon(int descriptor) {
  int cause = errno;
  close(descriptor);
  errno = cause;
  return -1;
}

static int prepare(int descriptor) {
  tl_open_files_make_room(descriptor);
  if (descriptor < 0) return -1;
  if (fcntl(descriptor, F_SETFL, O_NONBLOCK) || fcntl(descriptor, F_SETFD, FD_CLOEXEC)) return abandon(descriptor);
  set_option(descriptor, SOL_SOCKET, SO_REUSEADDR, 1);
  set_option(descriptor, IPPROTO_TCP, TCP_NODELAY, 1);
  /* A machine that vanishes sends nothing, and its connection must still end. */
  set_option(descriptor, SOL_SOCKET, SO_KEEPALIVE, 1);
#ifdef TCP_USER_TIMEOUT
  set_option(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, PROBE_SECONDS);
  set_option(descriptor, IPPROTO_TCP, TCP_KEEPINTVL, PROBE_SECONDS);
  set_option(descriptor, IPPROTO_TCP, TCP_USER_TIMEOUT, SILENCE_SECONDS * 1000);
#endif
  return descriptor;
}

int tl_tcp_listen(tl_address *address) {
  tl_sockaddr system = tl_to_sockaddr(address);
  socklen_t size = tl_sockaddr_size(&system);
  int descriptor = prepare(socket(system.any.sa_family, SOCK_STREAM, 0));
  if (descriptor < 0) return -1;
  if (address->family == TL_IPV6) tl_make_dual_stack(descriptor);
  if (bind(descriptor, &system.any, size) || listen(descriptor, BACKLOG) || getsockname(descriptor, &system.any, &size))
    return abandon(descriptor);
  *address = tl_from_sockaddr(&system);
  return descriptor;
}

int tl_tcp_accept(int listener, tl_address *remote) {
  tl_sockaddr system = {.ipv6 = {0}};
  int descriptor = prepare(accept(listener, &system.any, &(socklen_t){sizeof system}));
  *remote = tl_from_sockaddr(&system);
  return descriptor;
}

int tl_tcp_dial(const tl_address *remote) {
  tl_sockaddr system = tl_to_sockaddr(remote);
  int descriptor = prepare(socket(system.any.sa_family, SOCK_STREAM, 0));
  if (descriptor < 0) return -1;
  return connect(descriptor, &system.any, tl_sockaddr_size(&system)) && errno != EINPROGRESS ? abandon(descriptor)
                                                                                             : descriptor;
}

bool tl_tcp_is_connected(int descriptor) {
  tl_sockaddr local = {.ipv6 = {0}}, remote = {.ipv6 = {0}};
  if (getpeername(descriptor, &remote.any, &(socklen_t){sizeof remote}) ||
      getsockname(descriptor, &local.any, &(socklen_t){sizeof local}))
    return false;
  /* A socket that keeps dialling a closed port of its own machine is at last given that port, and reaches itself. */
  tl_address near = tl_from_sockaddr(&local), far = tl_from_sockaddr(&remote);
  return !tl_address_equal(&near, &far);
}

const char *tl_tcp_failure(int descriptor) {
  int cause = 0;
  getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause});
  return uv_strerror(cause ? uv_translate_sys_error(cause) : UV_ECONNREFUSED);
}

static void limit_unsent(int descriptor, int bytes) {
#ifdef TCP_NOTSENT_LOWAT
  set_option(descriptor, IPPROTO_TCP, TCP_NOTSENT_LOWAT, bytes);
#else
  (void)descriptor, (void)bytes;
#endif
}

void tl_tcp_tune_for_latency(int descriptor) {
  limit_unsent(descriptor, UNSENT_BYTES);
#ifdef TCP_USER_TIMEOUT
  /* The timeout would also end a connection whose reader only pauses, as a page in a background tab does. */
  set_option(descriptor, IPPROTO_TCP, TCP_USER_TIMEOUT, 0);
#endif
}

void tl_tcp_buffer_all(int descriptor) { limit_unsent(descriptor, INT32_MAX); }

int tl_tcp_events(int descriptor) {
  struct pollfd asked = {descriptor, POLLIN | POLLOUT, 0};
  poll(&asked, 1, 0);
  return (asked.revents & POLLIN ? UV_READABLE : 0) | (asked.revents & POLLOUT ? UV_WRITABLE : 0) |
         (asked.revents & (POLLERR | POLLHUP) ? UV_DISCONNECT : 0);
}

ssize_t tl_tcp_send(int descriptor, const uint8_t *bytes, size_t size) {
  return send(descriptor, bytes, size, MSG_NOSIGNAL);
}

bool tl_tcp_would_block(void) { return errno == EAGAIN || errno == EWOULDBLOCK || errno == EINTR; }

void tl_tcp_close(int descriptor) {
  uint8_t unread[1 << 14];
  for (int turn = 0; turn < DISCARDS_MAX && recv(descriptor, unread, sizeof unread, 0) > 0;) turn++;
  close(descriptor);
}
