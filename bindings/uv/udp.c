#define _GNU_SOURCE  // NOLINT: the name is the C library's
#include <errno.h>
#include <unistd.h>

#include "base/error.h"
#include "uv/system_address.h"
#include "uv/udp.h"

/* The system's default drops most of a burst from a thousand clients. */
enum { BUFFER_BYTES = 4 << 20 };

/* A turn of the loop must read all that came during a tick, and yet end under a flood. */
enum { READS_PER_TURN = 4096 };

struct tl_socket {
  uv_udp_t handle;
  tl_receive_datagram *receive;
  uv_os_fd_t file;
};

typedef struct envelopes {
  struct mmsghdr headers[TL_BATCH_MAX];
  struct iovec contents[TL_BATCH_MAX];
  system_address addresses[TL_BATCH_MAX];
} envelopes;

static void address_envelope(envelopes *all, unsigned index, socklen_t address_size, void *bytes, size_t size) {
  all->contents[index] = (struct iovec){bytes, size};
  all->headers[index].msg_hdr = (struct msghdr){.msg_name = &all->addresses[index],
                                                .msg_namelen = address_size,
                                                .msg_iov = &all->contents[index],
                                                .msg_iovlen = 1};
}

/* With no buffer, libuv only says that there is something to read. By itself it would stop after 32 datagrams. */
static void lend_nothing(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
  (void)handle, (void)suggested;
  *buffer = uv_buf_init(NULL, 0);
}

/* Returns whether there may be more. A receiver may close the socket. */
static bool take_batch(tl_socket *socket) {
  uint8_t bytes[TL_BATCH_MAX][TL_DATAGRAM_MAX + 1]; /* one more, so that a longer datagram shows as too long */
  envelopes in;
  for (unsigned i = 0; i < TL_BATCH_MAX; i++) address_envelope(&in, i, sizeof *in.addresses, bytes[i], sizeof *bytes);
  int count = recvmmsg(socket->file, in.headers, TL_BATCH_MAX, 0, NULL);
  for (int i = 0; i < count; i++) {
    tl_address from = from_system(&in.addresses[i]);
    socket->receive(socket->handle.data, &from, bytes[i], in.headers[i].msg_len);
    if (uv_is_closing((uv_handle_t *)socket)) return false;
  }
  return count == TL_BATCH_MAX;
}

void tl_socket_poll(tl_socket *socket) {
  for (int reads = 0; reads < READS_PER_TURN && take_batch(socket);) reads += TL_BATCH_MAX;
}

static void take_datagrams(uv_udp_t *handle, ssize_t size, const uv_buf_t *buffer, const struct sockaddr *from,
                           unsigned flags) {
  (void)size, (void)buffer, (void)from, (void)flags;
  tl_socket_poll((tl_socket *)handle);
}

tl_status tl_socket_open(const tl_allocator *allocator, uv_loop_t *loop, tl_address *address,
                         tl_receive_datagram *receive, void *context, tl_socket **opened, tl_error *error) {
  tl_socket *socket = tl_allocate_from(allocator, sizeof *socket);
  if (!socket) return tl_fail_memory(error);
  uv_udp_init(loop, &socket->handle);
  socket->handle.data = context;
  socket->receive = receive;
  system_address system = to_system(address);
  int size = sizeof system, failure = uv_udp_bind(&socket->handle, &system.any, 0);
  if (!failure) failure = uv_udp_getsockname(&socket->handle, &system.any, &size);
  if (!failure) failure = uv_fileno((uv_handle_t *)socket, &socket->file);
  if (!failure) failure = uv_udp_recv_start(&socket->handle, lend_nothing, take_datagrams);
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
  sendto(socket->file, bytes, size, 0, &system.any, system_size(&system));
}

void tl_batch_send(tl_batch *batch) {
  envelopes out;
  for (unsigned i = 0; i < batch->count; i++) {
    tl_outgoing *datagram = &batch->datagrams[i];
    out.addresses[i] = to_system(&datagram->to);
    address_envelope(&out, i, system_size(&out.addresses[i]), datagram->bytes, datagram->size);
  }
  /* The system stops at one that it cannot send, which must not cost the others. */
  for (unsigned done = 0; done < batch->count;)
    done += (unsigned)tl_max(sendmmsg(batch->socket->file, out.headers + done, batch->count - done, 0), 1);
  batch->count = 0;
}

tl_outgoing *tl_batch_add(tl_batch *batch, tl_socket *socket, const tl_address *to) {
  if (batch->count == TL_BATCH_MAX || (batch->count && batch->socket != socket)) tl_batch_send(batch);
  batch->socket = socket;
  batch->datagrams[batch->count].to = *to;
  return &batch->datagrams[batch->count++];
}

/* Only the system knows its subnets' broadcast addresses: it refuses to connect to them. Connecting sends nothing. */
static bool is_broadcast(const tl_address *address) {
  system_address system = to_system(address);
  int probe = socket(system.any.sa_family, SOCK_DGRAM, 0);
  if (probe < 0) return false;
  bool is_refused = connect(probe, &system.any, system_size(&system)) && errno == EACCES;
  close(probe);
  return is_refused || (address->family == TL_IPV4 && system.four.sin_addr.s_addr == INADDR_BROADCAST);
}

void tl_socket_allow_broadcast_to(tl_socket *socket, const tl_address *to) {
  if (is_broadcast(to)) uv_udp_set_broadcast(&socket->handle, 1);
}
