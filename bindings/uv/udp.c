#define _GNU_SOURCE  // NOLINT: the name is the C library's
#include <errno.h>
#include <unistd.h>

#include "base/error.h"
#include "uv/udp.h"

/* The system's default drops most of a burst from a thousand clients. */
enum { BUFFER_BYTES = 4 << 20 };

/* A turn of the loop must read all that came during a tick, and yet end under a flood. */
enum { READS_PER_TURN = 4096 };

/* A batched socket is busy if it wakes the loop this many times within the interval. It is then read once an interval,
 * for as long as that finds as many datagrams. */
#define BUSY_INTERVAL_SECONDS 0.002
enum { BUSY_COUNT = 4 };

/* One byte more, so that a longer datagram shows as too long. */
typedef uint8_t datagram_buffer[TL_DATAGRAM_MAX + 1];

struct tl_socket {
  uv_udp_t handle;
  tl_receive_datagram *receive;
  uv_os_fd_t file;
  bool is_ipv6, is_wildcard;
  struct msghdr *received; /* the current datagram, while `receive` runs */

  /* The rest is for a batched socket. */
  tl_receive_batch *receive_batch;
  uv_timer_t *timer;
  bool is_busy;
  double waking_since;
  uint32_t wakings, capacity;
  tl_incoming_datagram batch[]; /* followed by as many buffers */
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

static tl_local_address destination_of(struct msghdr *received) {
  tl_local_address local = {0};
  for (struct cmsghdr *control = CMSG_FIRSTHDR(received); control; control = CMSG_NXTHDR(received, control)) {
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

tl_local_address tl_socket_destination(const tl_socket *socket) {
  TL_ASSERT(socket->received);
  return destination_of(socket->received);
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

/* Reads up to TL_BATCH_MAX datagrams, and returns how many. */
static uint32_t read_some(const tl_socket *socket, message_headers *in, datagram_buffer *buffers) {
  for (unsigned i = 0; i < TL_BATCH_MAX; i++) {
    struct msghdr *header = prepare_header(in, i, sizeof *in->addresses, buffers[i], sizeof *buffers);
    if (socket->is_wildcard) header->msg_control = &in->controls[i], header->msg_controllen = sizeof *in->controls;
  }
  return (uint32_t)tl_max(recvmmsg(socket->file, in->headers, TL_BATCH_MAX, 0, NULL), 0);
}

/* These two count what they receive, and return whether there may be more. Here a receiver may close the socket. */
static bool receive_singly(tl_socket *socket, uint32_t *reads) {
  datagram_buffer buffers[TL_BATCH_MAX];
  message_headers in;
  uint32_t count = read_some(socket, &in, buffers);
  for (uint32_t i = 0; i < count; i++) {
    tl_address from = tl_from_sockaddr(&in.addresses[i]);
    socket->received = &in.headers[i].msg_hdr;
    socket->receive(socket->handle.data, &from, buffers[i], in.headers[i].msg_len);
    socket->received = NULL;
    if (uv_is_closing((uv_handle_t *)socket)) return false;
  }
  *reads += count;
  return count == TL_BATCH_MAX;
}

static bool receive_together(tl_socket *socket, uint32_t *reads) {
  datagram_buffer *buffers = (datagram_buffer *)(socket->batch + socket->capacity);
  uint32_t count = 0;
  for (uint32_t more = TL_BATCH_MAX; more == TL_BATCH_MAX && count < socket->capacity;) {
    message_headers in;
    more = read_some(socket, &in, buffers + count);
    for (uint32_t i = 0; i < more; i++, count++)
      socket->batch[count] =
          (tl_incoming_datagram){tl_from_sockaddr(&in.addresses[i]), destination_of(&in.headers[i].msg_hdr),
                                 buffers[count], in.headers[i].msg_len};
  }
  if (count) socket->receive_batch(socket->handle.data, socket->batch, count);
  *reads += count;
  return count == socket->capacity;
}

static uint32_t receive_all(tl_socket *socket) {
  TL_ASSERT(!socket->received);
  uint32_t reads = 0;
  while (reads < READS_PER_TURN && (socket->capacity ? receive_together : receive_singly)(socket, &reads)) continue;
  return reads;
}

void tl_socket_poll(tl_socket *socket) { receive_all(socket); }

void tl_socket_catch_up(tl_socket *socket) {
  if (socket->is_busy) receive_all(socket);
}

static void on_readable(uv_udp_t *handle, ssize_t size, const uv_buf_t *buffer, const struct sockaddr *from,
                        unsigned flags);

static void on_interval(uv_timer_t *timer) {
  tl_socket *socket = timer->data;
  uint32_t reads = receive_all(socket);
  socket->is_busy = reads >= BUSY_COUNT && reads < READS_PER_TURN;
  if (socket->is_busy)
    tl_timer_arm(timer, on_interval, tl_now() + BUSY_INTERVAL_SECONDS);
  else
    uv_udp_recv_start(&socket->handle, give_no_buffer, on_readable);
}

static void on_readable(uv_udp_t *handle, ssize_t size, const uv_buf_t *buffer, const struct sockaddr *from,
                        unsigned flags) {
  (void)size, (void)buffer, (void)from, (void)flags;
  tl_socket *socket = (tl_socket *)handle;
  if (receive_all(socket) >= READS_PER_TURN || !socket->timer) return;
  double now = tl_now();
  if (now - socket->waking_since > BUSY_INTERVAL_SECONDS) socket->waking_since = now, socket->wakings = 0;
  if (++socket->wakings < BUSY_COUNT) return;
  socket->is_busy = true;
  uv_udp_recv_stop(handle);
  tl_timer_arm(socket->timer, on_interval, now + BUSY_INTERVAL_SECONDS);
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

/* Takes over `socket`, which may be NULL for lack of memory. */
static tl_status start_socket(tl_socket *socket, uv_loop_t *loop, tl_address *address, void *context,
                              tl_socket **opened, tl_error *error) {
  if (!socket) return tl_fail_memory(error);
  tl_sockaddr system = tl_to_sockaddr(address);
  int failure = uv_udp_init_ex(loop, &socket->handle, system.any.sa_family);
  if (failure) return tl_release(socket), tl_fail_at_address(error, "bind", address, failure);
  socket->handle.data = context;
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

tl_status tl_socket_open(const tl_allocator *allocator, uv_loop_t *loop, tl_address *address,
                         tl_receive_datagram *receive, void *context, tl_socket **opened, tl_error *error) {
  TL_TRY(start_socket(tl_allocate_from(allocator, sizeof(tl_socket)), loop, address, context, opened, error));
  (*opened)->receive = receive;
  return TL_OK;
}

tl_status tl_socket_open_batched(const tl_allocator *allocator, uv_loop_t *loop, tl_address *address, uint32_t capacity,
                                 tl_receive_batch *receive, void *context, tl_socket **opened, tl_error *error) {
  TL_ASSERT(capacity && capacity % TL_BATCH_MAX == 0);
  size_t size = sizeof(tl_socket) + capacity * (sizeof(tl_incoming_datagram) + sizeof(datagram_buffer));
  TL_TRY(start_socket(tl_allocate_from(allocator, size), loop, address, context, opened, error));
  tl_socket *socket = *opened;
  socket->receive_batch = receive;
  socket->capacity = capacity;
  if ((socket->timer = tl_timer_create(allocator, loop, socket))) return TL_OK;
  tl_handle_close(socket);
  *opened = NULL;
  return tl_fail_memory(error);
}

void tl_socket_close_batched(tl_socket *socket) {
  if (socket) tl_handle_close(socket->timer);
  tl_handle_close(socket);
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
