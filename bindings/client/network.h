/* A client's connection on libuv: its loop, the timer that keeps it up between frames, and its sockets. */
#pragma once

#include "client/connection.h"
#include "uv/channel/channel.h"
#include "uv/udp.h"

/* One of the host's addresses, and the channel to it while there is one. */
typedef struct tl_stream_attempt {
  struct tl_network_connection *connection;
  tl_channel *channel;
  tl_address address;
} tl_stream_attempt;

typedef struct tl_network_connection {
  tl_client_connection base; /* its options have their own copies of the strings */
  uv_loop_t *loop, *own_loop;
  uv_timer_t *timer;
  double idle_seconds, drawn_at;
  double busy_at;        /* when the client last connected, was sampled or had something to send */
  tl_socket *sockets[2]; /* on UDP: for IPv4 and for IPv6 */
  tl_stream_attempt attempts[TL_HAPPY_EYEBALLS_MAX];
} tl_network_connection;

extern const tl_client_transport tl_udp_transport, tl_stream_transport;

/* As tl_client_connect. The client draws a frame by itself whenever none was drawn for `idle_seconds`. */
tl_status tl_connection_open(const tl_client_options *options, double idle_seconds, tl_client **client,
                             tl_error *error);

/* Starts to drain an attached client, sends its unacknowledged messages several times, and returns whether any are
 * still unacknowledged. */
bool tl_connection_repeat(tl_client *client);

/* After this an attached client sends nothing. */
void tl_connection_detach(tl_client *client);
