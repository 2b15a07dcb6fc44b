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
  bool is_six, is_on_any;
  struct msghdr *received; /* while the receiver runs */
};

/* An IPv4 datagram at a socket for both families comes with both. */
typedef struct control {
  TL_ALIGNED(struct cmsghdr)
  uint8_t bytes[CMSG_SPACE(sizeof(struct in_pktinfo)) + CMSG_SPACE(sizeof(struct in6_pktinfo))];
} control;

typedef struct envelopes {
  struct mmsghdr headers[TL_BATCH_MAX];
  struct iovec contents[TL_BATCH_MAX];
  system_address addresses[TL_BATCH_MAX];
  control controls[TL_BATCH_MAX];
} envelopes;

static struct msghdr *address_envelope(envelopes *all, unsigned index, socklen_t address_size, const void *bytes,
                                       size_t size) {
  all->contents[index] = (struct iovec){(void *)bytes, size};
  all->headers[index].msg_hdr = (struct msghdr){.msg_name = &all->addresses[index],
                                                .msg_namelen = address_size,
                                                .msg_iov = &all->contents[index],
                                                .msg_iovlen = 1};
  return &all->headers[index].msg_hdr;
}

tl_local_address tl_socket_written_to(const tl_socket *socket) {
  tl_local_address local = {0};
  for (struct cmsghdr *note = CMSG_FIRSTHDR(socket->received); note; note = CMSG_NXTHDR(socket->received, note)) {
    if (note->cmsg_level == IPPROTO_IP && note->cmsg_type == IP_PKTINFO) {
      struct in_pktinfo four;
      memcpy(&four, CMSG_DATA(note), sizeof four);
      /* Unlike ipi_addr, this is never a broadcast address. */
      local = (tl_local_address){.family = TL_IPV4};
      memcpy(local.bytes, &four.ipi_spec_dst, sizeof four.ipi_spec_dst);
    } else if (note->cmsg_level == IPPROTO_IPV6 && note->cmsg_type == IPV6_PKTINFO) {
      struct in6_pktinfo six;
      memcpy(&six, CMSG_DATA(note), sizeof six);
      if (IN6_IS_ADDR_MULTICAST(&six.ipi6_addr) || IN6_IS_ADDR_V4MAPPED(&six.ipi6_addr)) continue;
      local.family = TL_IPV6;
      local.interface_index = IN6_IS_ADDR_LINKLOCAL(&six.ipi6_addr) ? six.ipi6_ifindex : 0;
      memcpy(local.bytes, &six.ipi6_addr, sizeof six.ipi6_addr);
    }
  }
  return local;
}

static void attach(struct msghdr *header, control *room, int level, int type, const void *value, size_t size) {
  header->msg_control = memset(room, 0, sizeof *room);
  header->msg_controllen = CMSG_SPACE(size);
  struct cmsghdr *note = header->msg_control;
  note->cmsg_level = level;
  note->cmsg_type = type;
  note->cmsg_len = CMSG_LEN(size);
  memcpy(CMSG_DATA(note), value, size);
}

static struct msghdr *address_outgoing(envelopes *all, unsigned index, const tl_socket *socket,
                                       const tl_local_address *from, const tl_address *to, const uint8_t *bytes,
                                       size_t size) {
  tl_address remote = socket->is_six ? tl_address_mapped(to) : *to;
  all->addresses[index] = to_system(&remote);
  struct msghdr *header = address_envelope(all, index, system_size(&all->addresses[index]), bytes, size);
  if (from->family == TL_IPV4) {
    struct in_pktinfo four = {0};
    memcpy(&four.ipi_spec_dst, from->bytes, sizeof four.ipi_spec_dst);
    attach(header, &all->controls[index], IPPROTO_IP, IP_PKTINFO, &four, sizeof four);
  } else if (from->family == TL_IPV6) {
    struct in6_pktinfo six = {.ipi6_ifindex = from->interface_index};
    memcpy(&six.ipi6_addr, from->bytes, sizeof six.ipi6_addr);
    attach(header, &all->controls[index], IPPROTO_IPV6, IPV6_PKTINFO, &six, sizeof six);
  }
  return header;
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
  for (unsigned i = 0; i < TL_BATCH_MAX; i++) {
    struct msghdr *header = address_envelope(&in, i, sizeof *in.addresses, bytes[i], sizeof *bytes);
    if (socket->is_on_any) header->msg_control = &in.controls[i], header->msg_controllen = sizeof *in.controls;
  }
  int count = recvmmsg(socket->file, in.headers, TL_BATCH_MAX, 0, NULL);
  for (int i = 0; i < count; i++) {
    tl_address from = from_system(&in.addresses[i]);
    socket->received = &in.headers[i].msg_hdr;
    socket->receive(socket->handle.data, &from, bytes[i], in.headers[i].msg_len);
    socket->received = NULL;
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

static int bind_socket(tl_socket *socket, system_address *system) {
  int size = sizeof *system, failure = uv_fileno((uv_handle_t *)socket, &socket->file);
  if (failure) return failure;
  if (socket->is_on_any) setsockopt(socket->file, IPPROTO_IP, IP_PKTINFO, &(int){1}, sizeof(int));
  if (socket->is_on_any && socket->is_six) {
    serve_both_families(socket->file);
    setsockopt(socket->file, IPPROTO_IPV6, IPV6_RECVPKTINFO, &(int){1}, sizeof(int));
  }
  failure = uv_udp_bind(&socket->handle, &system->any, 0);
  if (!failure) failure = uv_udp_getsockname(&socket->handle, &system->any, &size);
  return failure ? failure : uv_udp_recv_start(&socket->handle, lend_nothing, take_datagrams);
}

static tl_status fail_to_bind(const tl_address *address, int failure, tl_error *error) {
  char text[TL_ADDRESS_TEXT_MAX];
  tl_address_format(address, text);
  return tl_fail(error, TL_IO, "cannot bind %s: %s", text, uv_strerror(failure));
}

tl_status tl_socket_open(const tl_allocator *allocator, uv_loop_t *loop, tl_address *address,
                         tl_receive_datagram *receive, void *context, tl_socket **opened, tl_error *error) {
  tl_socket *socket = tl_allocate_from(allocator, sizeof *socket);
  if (!socket) return tl_fail_memory(error);
  system_address system = to_system(address);
  int failure = uv_udp_init_ex(loop, &socket->handle, system.any.sa_family);
  if (failure) return tl_release(socket), fail_to_bind(address, failure, error);
  socket->handle.data = context;
  socket->receive = receive;
  socket->is_six = address->family == TL_IPV6;
  socket->is_on_any = tl_address_is_any(address);
  failure = bind_socket(socket, &system);
  if (failure) return tl_handle_close(socket), fail_to_bind(address, failure, error);
  uv_recv_buffer_size((uv_handle_t *)socket, &(int){BUFFER_BYTES});
  uv_send_buffer_size((uv_handle_t *)socket, &(int){BUFFER_BYTES});
  *address = from_system(&system);
  *opened = socket;
  return TL_OK;
}

void tl_socket_reply(tl_socket *socket, const tl_local_address *from, const tl_address *to, const uint8_t *bytes,
                     size_t size) {
  envelopes out;
  sendmsg(socket->file, address_outgoing(&out, 0, socket, from, to, bytes, size), 0);
}

void tl_socket_send(tl_socket *socket, const tl_address *to, const uint8_t *bytes, size_t size) {
  tl_socket_reply(socket, &(tl_local_address){0}, to, bytes, size);
}

void tl_batch_send(tl_batch *batch) {
  envelopes out;
  for (unsigned i = 0; i < batch->count; i++) {
    const tl_outgoing *datagram = &batch->datagrams[i];
    address_outgoing(&out, i, batch->socket, &datagram->from, &datagram->to, datagram->bytes, datagram->size);
  }
  /* The system stops at one that it cannot send, which must not cost the others. */
  for (unsigned done = 0; done < batch->count;)
    done += (unsigned)tl_max(sendmmsg(batch->socket->file, out.headers + done, batch->count - done, 0), 1);
  batch->count = 0;
}

tl_outgoing *tl_batch_add(tl_batch *batch, tl_socket *socket, const tl_local_address *from, const tl_address *to) {
  if (batch->count == TL_BATCH_MAX || (batch->count && batch->socket != socket)) tl_batch_send(batch);
  batch->socket = socket;
  batch->datagrams[batch->count].from = *from;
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
