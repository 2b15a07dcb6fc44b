#define _GNU_SOURCE  // NOLINT: the name is the C library's
#include <errno.h>
#include <unistd.h>

#include "base/error.h"
#include "uv/udp.h"

/* The system's default drops most of a burst from a thousand clients. */
enum { BUFFER_BYTES = 4 << 20 };

/* A turn of the loop must read all that came during a tick, and yet end under a flood. */
enum { READS_PER_TURN = 4096 };

struct tl_socket {
  uv_udp_t handle;
  tl_receive_datagram *receive;
  uv_os_fd_t file;
  bool is_ipv6, is_wildcard;
  struct msghdr *received; /* the current datagram, while `receive` runs */
};

/* Room for both kinds of packet info, as an IPv4 datagram at a dual-stack socket comes with both. */
typedef struct control_buffer {
  TL_ALIGNED(struct cmsghdr)
  uint8_t bytes[CMSG_SPACE(sizeof(struct in_pktinfo)) + CMSG_SPACE(sizeof(struct in6_pktinfo))];
} control_buffer;

typedef struct message_headers {
  struct mmsghdr headers[TL_BATCH_MAX];
  struct iovec contents[TL_BATCH_MAX];
  tl_sockaddr addresses[TL_BATCH_MAX];
  control_buffer controls[TL_BATCH_MAX];
} message_headers;

static struct msghdr *prepare_header(message_headers *all, unsigned index, socklen_t address_size, const void *bytes,
                                     size_t size) {
  TL_ASSERT(index < TL_BATCH_MAX);
  all->contents[index] = (struct iovec){(void *)bytes, size};
  all->headers[index].msg_hdr = (struct msghdr){.msg_name = &all->addresses[index],
                                                .msg_namelen = address_size,
                                                .msg_iov = &all->contents[index],
                                                .msg_iovlen = 1};
  return &all->headers[index].msg_hdr;
}

tl_local_address tl_socket_destination(const tl_socket *socket) {
  TL_ASSERT(socket->received);
  tl_local_address local = {0};
  for (struct cmsghdr *control = CMSG_FIRSTHDR(socket->received); control;
       control = CMSG_NXTHDR(socket->received, control)) {
    if (control->cmsg_level == IPPROTO_IP && control->cmsg_type == IP_PKTINFO) {
      struct in_pktinfo ipv4;
      memcpy(&ipv4, CMSG_DATA(control), sizeof ipv4);
      /* Unlike ipi_addr, this is never a broadcast address. */
      local = (tl_local_address){.family = TL_IPV4};
      memcpy(local.bytes, &ipv4.ipi_spec_dst, sizeof ipv4.ipi_spec_dst);
    } else if (control->cmsg_level == IPPROTO_IPV6 && control->cmsg_type == IPV6_PKTINFO) {
      struct in6_pktinfo ipv6;
      memcpy(&ipv6, CMSG_DATA(control), sizeof ipv6);
      if (IN6_IS_ADDR_MULTICAST(&ipv6.ipi6_addr) || IN6_IS_ADDR_V4MAPPED(&ipv6.ipi6_addr)) continue;
      local.family = TL_IPV6;
      local.interface_index = IN6_IS_ADDR_LINKLOCAL(&ipv6.ipi6_addr) ? ipv6.ipi6_ifindex : 0;
      memcpy(local.bytes, &ipv6.ipi6_addr, sizeof ipv6.ipi6_addr);
    }
  }
  return local;
}

static void attach_control(struct msghdr *header, control_buffer *buffer, int level, int type, const void *value,
                           size_t size) {
  TL_ASSERT(CMSG_SPACE(size) <= sizeof *buffer);
  header->msg_control = memset(buffer, 0, sizeof *buffer);
  header->msg_controllen = CMSG_SPACE(size);
  struct cmsghdr *control = header->msg_control;
  control->cmsg_level = level;
  control->cmsg_type = type;
  control->cmsg_len = CMSG_LEN(size);
  memcpy(CMSG_DATA(control), value, size);
}

static struct msghdr *prepare_outgoing(message_headers *all, unsigned index, const tl_socket *socket,
                                       const tl_local_address *from, const tl_address *to, const uint8_t *bytes,
                                       size_t size) {
  tl_address remote = socket->is_ipv6 ? tl_address_mapped(to) : *to;
  all->addresses[index] = tl_to_sockaddr(&remote);
  struct msghdr *header = prepare_header(all, index, tl_sockaddr_size(&all->addresses[index]), bytes, size);
  if (from->family == TL_IPV4) {
    struct in_pktinfo ipv4 = {0};
    memcpy(&ipv4.ipi_spec_dst, from->bytes, sizeof ipv4.ipi_spec_dst);
    attach_control(header, &all->controls[index], IPPROTO_IP, IP_PKTINFO, &ipv4, sizeof ipv4);
  } else if (from->family == TL_IPV6) {
    struct in6_pktinfo ipv6 = {.ipi6_ifindex = from->interface_index};
    memcpy(&ipv6.ipi6_addr, from->bytes, sizeof ipv6.ipi6_addr);
    attach_control(header, &all->controls[index], IPPROTO_IPV6, IPV6_PKTINFO, &ipv6, sizeof ipv6);
  }
  return header;
}

/* Given no buffer, libuv only reports that the socket is readable. Its own reading would stop after 32 datagrams. */
static void give_no_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
  (void)handle, (void)suggested;
  *buffer = uv_buf_init(NULL, 0);
}

/* Returns whether there may be more. A receiver may close the socket. */
static bool receive_batch(tl_socket *socket) {
  uint8_t bytes[TL_BATCH_MAX][TL_DATAGRAM_MAX + 1]; /* one more, so that a longer datagram shows as too long */
  message_headers in;
  for (unsigned i = 0; i < TL_BATCH_MAX; i++) {
    struct msghdr *header = prepare_header(&in, i, sizeof *in.addresses, bytes[i], sizeof *bytes);
    if (socket->is_wildcard) header->msg_control = &in.controls[i], header->msg_controllen = sizeof *in.controls;
  }
  int count = recvmmsg(socket->file, in.headers, TL_BATCH_MAX, 0, NULL);
  for (int i = 0; i < count; i++) {
    tl_address from = tl_from_sockaddr(&in.addresses[i]);
    socket->received = &in.headers[i].msg_hdr;
    socket->receive(socket->handle.data, &from, bytes[i], in.headers[i].msg_len);
    socket->received = NULL;
    if (uv_is_closing((uv_handle_t *)socket)) return false;
  }
  return count == TL_BATCH_MAX;
}

void tl_socket_poll(tl_socket *socket) {
  TL_ASSERT(!socket->received);
  for (int reads = 0; reads < READS_PER_TURN && receive_batch(socket);) reads += TL_BATCH_MAX;
}

static void on_readable(uv_udp_t *handle, ssize_t size, const uv_buf_t *buffer, const struct sockaddr *from,
                        unsigned flags) {
  (void)size, (void)buffer, (void)from, (void)flags;
  tl_socket_poll((tl_socket *)handle);
}

static int bind_socket(tl_socket *socket, tl_sockaddr *system) {
  int size = sizeof *system, failure = uv_fileno((uv_handle_t *)socket, &socket->file);
  if (failure) return failure;
  if (socket->is_wildcard) setsockopt(socket->file, IPPROTO_IP, IP_PKTINFO, &(int){1}, sizeof(int));
  if (socket->is_wildcard && socket->is_ipv6) {
    tl_make_dual_stack(socket->file);
    setsockopt(socket->file, IPPROTO_IPV6, IPV6_RECVPKTINFO, &(int){1}, sizeof(int));
  }
  failure = uv_udp_bind(&socket->handle, &system->any, 0);
  if (!failure) failure = uv_udp_getsockname(&socket->handle, &system->any, &size);
  return failure ? failure : uv_udp_recv_start(&socket->handle, give_no_buffer, on_readable);
}

tl_status tl_socket_open(const tl_allocator *allocator, uv_loop_t *loop, tl_address *address,
                         tl_receive_datagram *receive, void *context, tl_socket **opened, tl_error *error) {
  tl_socket *socket = tl_allocate_from(allocator, sizeof *socket);
  if (!socket) return tl_fail_memory(error);
  tl_sockaddr system = tl_to_sockaddr(address);
  int failure = uv_udp_init_ex(loop, &socket->handle, system.any.sa_family);
  if (failure) return tl_release(socket), tl_fail_at_address(error, "bind", address, failure);
  socket->handle.data = context;
  socket->receive = receive;
  socket->is_ipv6 = address->family == TL_IPV6;
  socket->is_wildcard = tl_address_is_any(address);
  failure = bind_socket(socket, &system);
  if (failure) return tl_handle_close(socket), tl_fail_at_address(error, "bind", address, failure);
  uv_recv_buffer_size((uv_handle_t *)socket, &(int){BUFFER_BYTES});
  uv_send_buffer_size((uv_handle_t *)socket, &(int){BUFFER_BYTES});
  *address = tl_from_sockaddr(&system);
  *opened = socket;
  return TL_OK;
}

void tl_socket_reply(tl_socket *socket, const tl_local_address *from, const tl_address *to, const uint8_t *bytes,
                     size_t size) {
  message_headers out;
  sendmsg(socket->file, prepare_outgoing(&out, 0, socket, from, to, bytes, size), 0);
}

void tl_socket_send(tl_socket *socket, const tl_address *to, const uint8_t *bytes, size_t size) {
  tl_socket_reply(socket, &(tl_local_address){0}, to, bytes, size);
}

void tl_batch_send(tl_datagram_batch *batch) {
  message_headers out;
  for (unsigned i = 0; i < batch->count; i++) {
    const tl_outgoing_datagram *datagram = &batch->datagrams[i];
    prepare_outgoing(&out, i, batch->socket, &datagram->from, &datagram->to, datagram->bytes, datagram->size);
  }
  /* The system stops at a datagram that it cannot send. That one is skipped, so that the rest still go. */
  for (unsigned done = 0; done < batch->count;)
    done += (unsigned)tl_max(sendmmsg(batch->socket->file, out.headers + done, batch->count - done, 0), 1);
  batch->count = 0;
}

tl_outgoing_datagram *tl_batch_add(tl_datagram_batch *batch, tl_socket *socket, const tl_local_address *from,
                                   const tl_address *to) {
  if (batch->count == TL_BATCH_MAX || (batch->count && batch->socket != socket)) tl_batch_send(batch);
  batch->socket = socket;
  batch->datagrams[batch->count].from = *from;
  batch->datagrams[batch->count].to = *to;
  return &batch->datagrams[batch->count++];
}

/* Only the system knows its subnets' broadcast addresses: it refuses to connect to them. Connecting sends nothing. */
static bool is_broadcast(const tl_address *address) {
  tl_sockaddr system = tl_to_sockaddr(address);
  int probe = socket(system.any.sa_family, SOCK_DGRAM, 0);
  if (probe < 0) return false;
  bool is_refused = connect(probe, &system.any, tl_sockaddr_size(&system)) && errno == EACCES;
  close(probe);
  return is_refused || (address->family == TL_IPV4 && system.ipv4.sin_addr.s_addr == INADDR_BROADCAST);
}

void tl_socket_allow_broadcast_to(tl_socket *socket, const tl_address *to) {
  if (is_broadcast(to)) uv_udp_set_broadcast(&socket->handle, 1);
}
