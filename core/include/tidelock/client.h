/* A client: receives a host's world and plays it back smoothly. One thread owns it. */
#ifndef TIDELOCK_CLIENT_H
#define TIDELOCK_CLIENT_H

#include "tidelock/token.h"

/* The longest encrypted datagram, in either direction. */
#define TL_DATAGRAM_BYTES_MAX 1225

typedef struct tl_client tl_client;

/* Zero is the default of every member but size, and token or send. */
typedef struct tl_client_options {
  size_t size;
  const uint8_t *token; /* TL_TOKEN_BYTES */
  /* The caller's libuv loop, which it must run once more after tl_client_destroy. With NULL the client has its own,
   * and tl_client_frame pumps it. */
  struct uv_loop_s *loop;
  tl_transport transport;
  /* The address of a stream, if it is not the token's: "play.example:443". A WebSocket's path may follow. */
  const char *address;
  bool tls;            /* the host's certificate must be for that address */
  const char *trusted; /* a PEM file of the authorities to trust, in place of the system's */
  /* If this is set, a client that loses its connection reconnects. It is called for each attempt, and must not destroy
   * the client. Answer with tl_client_renew, at once or within 10 seconds. */
  void (*renew)(void *context, tl_client *client);
  void *context;     /* for `renew`, `send` and the clock of tl_client_open */
  uint32_t attempts; /* in a row, before it gives up; 10 by default */
  const tl_allocator *allocator;
  /* For tl_client_open; or in place of a token, for a client that its host has attached (see attach.h). It takes one
   * packet, and must call nothing on this client. Without a token a packet has up to TL_PACKET_BYTES_MAX. */
  void (*send)(void *context, const uint8_t *bytes, size_t size);
  /* TL_TICKET_BYTES from an earlier client's tl_client_ticket. If the host still keeps that client's place, and the
   * token has the same identity and role, this client gets it. */
  const uint8_t *ticket;
} tl_client_options;

typedef enum tl_connection { TL_CONNECTING, TL_CONNECTED, TL_DISCONNECTED, TL_RECONNECTING } tl_connection;

typedef enum tl_event_type {
  TL_EVENT_SPAWN,
  TL_EVENT_DESPAWN,
  TL_EVENT_ANIMATION,
  TL_EVENT_ERROR,
  TL_EVENT_MESSAGE,
  TL_EVENT_CREATED
} tl_event_type;

/* Events come when the playback reaches them. Their strings last until the next call on the client. */
typedef struct tl_event {
  tl_event_type type;
  tl_id id;
  const char *kind;
  const char *text;        /* the animation's state, or the error's code */
  const tl_state *message; /* for TL_EVENT_MESSAGE: the game's event, which may be about the entity `id` */
  uint64_t sequence;       /* of the write that it answers */
  const char *layer;       /* for TL_EVENT_ANIMATION: the name of the animation field */
} tl_event;

typedef struct tl_client_stats {
  tl_client_id id; /* 0 until connected */
  tl_connection connection;
  const char *reason;   /* why it is disconnected or reconnecting, else NULL */
  uint64_t state_bytes; /* received about entities */
  uint64_t wire_bytes;  /* received in whole UDP payloads */
  uint64_t packets, packets_sent;
  uint64_t updates;     /* keyframes received */
  uint64_t dropped;     /* datagrams that were malformed, forged or replayed */
  uint64_t lost_events; /* dropped because the game did not take them in time */
  double rtt, jitter;
  double loss;  /* the recent share of the host's packets that never came */
  double delay; /* how long a state waits between arriving and being drawn */
  double time;  /* the host's time being drawn: its tick count over its tick rate */
  double tick_rate;
  tl_id avatar;          /* if the host has a step */
  uint64_t corrections;  /* times that the host's answer changed the predicted motion */
  uint64_t resets;       /* times that inputs outlived the history */
  uint64_t acknowledged; /* the host has dealt with every write through this sequence */
  uint64_t desyncs;      /* times that its state was found wrong, and a snapshot asked for */
  uint64_t reconnections;
  uint64_t resumptions; /* the reconnections that lost nothing; the others give the error event STARTED_OVER */
} tl_client_stats;

/* Starts connecting, and returns at once. `connection` in the statistics shows the outcome. */
TL_API tl_status tl_client_connect(const tl_client_options *options, tl_client **client, tl_error *error);

/* Makes a client on the caller's own transport and clock. It needs only the core library. `send` in the options takes
 * its packets, and tl_client_receive brings the host's. `now` gives seconds from 0 or later, and never goes back.
 * With a token the packets are datagrams for one of the host's UDP listeners; the first is sent before this returns.
 * Without one the host must attach the client. It runs only within calls on it, and destroying it never blocks. */
TL_API tl_status tl_client_open(const tl_client_options *options, double (*now)(void *context), tl_client **client,
                                tl_error *error);

/* Disconnects and frees the client. It first blocks until the host has acknowledged its reliable events and writes. It
 * gives up after 2 seconds without progress or 10 seconds in all, plus three round trips. */
TL_API void tl_client_destroy(tl_client *client);

/* Waits as tl_client_destroy does, but without blocking: keep driving the client, and destroy it once this returns
 * true. The client no longer reconnects. */
TL_API bool tl_client_drain(tl_client *client);

/* Gives a client the fresh token that it asked for, or with NULL says that there is none this time.
 * TL_FULL if it is not waiting for one. */
TL_API tl_status tl_client_renew(tl_client *client, const uint8_t *token, tl_error *error);

/* Copies the secret with which a relaunched game can get this client's place: see `ticket` in the options. It never
 * changes. Once the host has heard of this call, it keeps the place through its grace period even without `renew`.
 * TL_INVALID for a client that had no token. */
TL_API tl_status tl_client_ticket(tl_client *client, uint8_t ticket[TL_TICKET_BYTES], tl_error *error);

/* Gives a client with `send` one packet from its host. */
TL_API tl_status tl_client_receive(tl_client *client, const uint8_t *bytes, size_t size, tl_error *error);

/* Moves the playback to the present. Call it once before drawing each frame. */
TL_API void tl_client_frame(tl_client *client);

/* tl_client_get returns the newest state received, and tl_client_sample the interpolated state to draw now. NULL if
 * there is none. */
TL_API const tl_state *tl_client_get(tl_client *client, tl_id id);
TL_API const tl_state *tl_client_sample(tl_client *client, tl_id id);

/* The ids that tl_client_get knows, or with `drawn` those of tl_client_sample, sorted as signed numbers.
 * The array lasts until this is next called. */
TL_API const tl_id *tl_client_entities(tl_client *client, bool drawn, size_t *count);

/* Takes the oldest event; NULL when there is none. */
TL_API const tl_event *tl_client_next_event(tl_client *client);

/* Lasts until the next call on the client. */
TL_API const tl_client_stats *tl_client_statistics(tl_client *client);

#endif
