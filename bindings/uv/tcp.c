#include "uv/tcp.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "uv/system_address.h"

enum { BACKLOG = 64, PROBE_SECONDS = 5, SILENCE_SECONDS = 20 };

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
  if (descriptor < 0) return -1;
  if (fcntl(descriptor, F_SETFL, O_NONBLOCK) || fcntl(descriptor, F_SETFD, FD_CLOEXEC)) return abandon(descriptor);
  set_option(descriptor, SOL_SOCKET, SO_REUSEADDR, 1);
  set_option(descriptor, IPPROTO_TCP, TCP_NODELAY, 1);
  /* A machine that vanishes says nothing, and its link must still end. */
  set_option(descriptor, SOL_SOCKET, SO_KEEPALIVE, 1);
#ifdef TCP_USER_TIMEOUT
  set_option(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, PROBE_SECONDS);
  set_option(descriptor, IPPROTO_TCP, TCP_KEEPINTVL, PROBE_SECONDS);
  set_option(descriptor, IPPROTO_TCP, TCP_USER_TIMEOUT, SILENCE_SECONDS * 1000);
#endif
  return descriptor;
}

int tl_tcp_listen(tl_address *address) {
  system_address system = to_system(address);
  socklen_t size = system_size(&system);
  int descriptor = prepare(socket(system.any.sa_family, SOCK_STREAM, 0));
  if (descriptor < 0) return -1;
  if (bind(descriptor, &system.any, size) || listen(descriptor, BACKLOG) || getsockname(descriptor, &system.any, &size))
    return abandon(descriptor);
  *address = from_system(&system);
  return descriptor;
}

int tl_tcp_accept(int listener, tl_address *remote) {
  system_address system = {.six = {0}};
  int descriptor = prepare(accept(listener, &system.any, &(socklen_t){sizeof system}));
  *remote = from_system(&system);
  return descriptor;
}

int tl_tcp_dial(const tl_address *remote) {
  system_address system = to_system(remote);
  int descriptor = prepare(socket(system.any.sa_family, SOCK_STREAM, 0));
  if (descriptor < 0) return -1;
  return connect(descriptor, &system.any, system_size(&system)) && errno != EINPROGRESS ? abandon(descriptor)
                                                                                        : descriptor;
}

bool tl_tcp_is_connected(int descriptor) {
  system_address local = {.six = {0}}, remote = {.six = {0}};
  if (getpeername(descriptor, &remote.any, &(socklen_t){sizeof remote}) ||
      getsockname(descriptor, &local.any, &(socklen_t){sizeof local}))
    return false;
  /* A socket that keeps dialling a closed port of its own machine is at last given that port, and reaches itself. */
  tl_address near = from_system(&local), far = from_system(&remote);
  return memcmp(&near, &far, sizeof near) != 0;
}

ssize_t tl_tcp_send(int descriptor, const uint8_t *bytes, size_t size) {
  return send(descriptor, bytes, size, MSG_NOSIGNAL);
}
