/* A client's connection, and the routes that it can take to the host. Each attempt opens its route anew. */
#pragma once

#include "client/silence.h"
#include "link/happy_eyeballs.h"
#include "link/netcode/client.h"
#include "uv/channel/channel.h"
#include "uv/udp.h"

typedef struct tl_route tl_route;

/* One of the host's addresses, and the stream to it while there is one. */
typedef struct tl_candidate {
  struct tl_dialler *dialler;
  tl_channel *channel;
  tl_address address;
} tl_candidate;

typedef struct tl_dialler {
  tl_client *client;
  const tl_route *route;
  tl_client_options options; /* with its own copies of the strings */
  const uint8_t *ticket;
  uv_loop_t *loop, *own_loop;
  uv_timer_t *timer;
  double idle_seconds, drawn_at;
  double busy_at; /* when it last connected, was sampled or had something to say */
  uint64_t reads;
  bool is_open, is_established;
  bool has_paused; /* since it last looked for what had arrived */
  int32_t timeout;
  tl_silence silence;
  union {
    struct {
      tl_socket *sockets[2]; /* IPv4, IPv6 */
      tl_netcode_client netcode;
    };
    struct {
      tl_candidate candidates[TL_HAPPY_EYEBALLS_MAX];
      tl_stream_client connection;
      tl_happy_eyeballs race;
    };
  };
} tl_dialler;

struct tl_route {
  tl_status (*open)(tl_dialler *dialler, const tl_public_token *token, tl_error *error); /* closed even if it fails */
  void (*send)(tl_dialler *dialler, const uint8_t *bytes, size_t size);
  void (*poll)(tl_dialler *dialler);                      /* takes in what has arrived, without the loop; may be NULL */
  const char *(*update)(tl_dialler *dialler, double now); /* returns why it has ended, or NULL */
  void (*close)(tl_dialler *dialler, bool says_goodbye);
};

extern const tl_route tl_datagram_route, tl_stream_route, tl_caller_route;

/* A route calls this for each of the host's messages that it takes in, with the payload if there was one. */
void tl_dialler_take(tl_dialler *dialler, tl_stage stage, const uint8_t *bytes, size_t size, double now);
