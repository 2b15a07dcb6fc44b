/* UDP sockets that send and receive datagrams in batches. Close one with tl_handle_close. */
#pragma once

#include "link/netcode/packet.h"
#include "uv/address.h"
#include "uv/loop.h"

typedef struct tl_socket tl_socket;
typedef void tl_receive_datagram(void *context, const tl_address *from, const uint8_t *bytes, size_t size);

/* `address` gets the port that was bound. A socket on [::] serves IPv4 too. */
tl_status tl_socket_open(const tl_allocator *allocator, uv_loop_t *loop, tl_address *address,
                         tl_receive_datagram *receive, void *context, tl_socket **socket, tl_error *error);

typedef struct tl_incoming_datagram {
  tl_address from;
  tl_local_address to; /* all zero if the socket has only one address */
  const uint8_t *bytes;
  size_t size;
} tl_incoming_datagram;

typedef void tl_receive_batch(void *context, const tl_incoming_datagram *datagrams, uint32_t count);

/* As tl_socket_open, for a socket that many clients send to. It hands over up to `capacity` datagrams at a time, which
 * is a multiple of TL_BATCH_MAX. While it is busy it is read on a timer, since waking for each datagram costs more than
 * the datagram does. */
tl_status tl_socket_open_batched(const tl_allocator *allocator, uv_loop_t *loop, tl_address *address, uint32_t capacity,
                                 tl_receive_batch *receive, void *context, tl_socket **socket, tl_error *error);

/* Receives what is waiting for that timer, if it is running. */
void tl_socket_catch_up(tl_socket *socket);

/* Such a socket is closed with this, and not from its `receive` callback. NULL is allowed. */
void tl_socket_close_batched(tl_socket *socket);

/* Receives what has arrived, without the loop. Must not be called from the `receive` callback. */
void tl_socket_poll(tl_socket *socket);

/* From any thread. What the system has no room for is lost, like any datagram. */
void tl_socket_send(tl_socket *socket, const tl_address *to, const uint8_t *bytes, size_t size);

/* For the `receive` callback: the local address that its datagram was sent to. All zero if the socket has only one. */
tl_local_address tl_socket_destination(const tl_socket *socket);

/* As tl_socket_send, from a chosen local address: the other end takes replies only from the address that it used. */
void tl_socket_reply(tl_socket *socket, const tl_local_address *from, const tl_address *to, const uint8_t *bytes,
                     size_t size);

enum { TL_BATCH_MAX = 16 };

typedef struct tl_outgoing_datagram {
  tl_local_address from;
  tl_address to;
  size_t size;
  uint8_t bytes[TL_DATAGRAM_MAX];
} tl_outgoing_datagram;

/* Datagrams to be sent in one system call. Start it with a `count` of 0. */
typedef struct tl_datagram_batch {
  unsigned count;
  tl_socket *socket;
  tl_outgoing_datagram datagrams[TL_BATCH_MAX];
} tl_datagram_batch;

/* Returns a datagram to fill. What the batch holds is sent first if it is full, or is for another socket. */
tl_outgoing_datagram *tl_batch_add(tl_datagram_batch *batch, tl_socket *socket, const tl_local_address *from,
                                   const tl_address *to);
void tl_batch_send(tl_datagram_batch *batch);

/* Does nothing unless `to` is a broadcast address. */
void tl_socket_allow_broadcast_to(tl_socket *socket, const tl_address *to);
