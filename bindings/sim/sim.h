/* Runs a host and its clients in virtual time over simulated links. The packets are real, but not encrypted. */
#pragma once

#include "client/client.h"
#include "host/plugin.h"
#include "link/simulated_link.h"

typedef struct tl_sim tl_sim;

/* Preset link conditions, such as "wifi", and their names in the same order. The names end with NULL. */
extern const char *const tl_link_names[];
extern const tl_conditions tl_named_links[];

typedef struct tl_sim_connection {
  tl_sim *sim;
  tl_session *session; /* NULL if its client is away, and the host has stopped waiting */
  tl_client *client;   /* NULL for a connection that only acknowledges packets, to put load on the host */
  tl_inbox inbox;      /* used only by such a connection */
  tl_simulated_link down, up;
  bool has_left;
  bool must_drop, is_away; /* see tl_sim_drop */
  double returns_at, kept_until;
  tl_id avatar; /* these three are as given, for a client that returns as a new player */
  char identity[TL_IDENTITY_MAX + 1], role[TL_ROLE_MAX + 1];
  bool owns_client; /* after tl_sim_close_client: the simulation destroys the client once it has drained */
  /* If set, sees each datagram as it is sent, and may change it or (with size 0) drop it. */
  size_t (*tap)(void *context, bool is_up, uint8_t bytes[TL_PAYLOAD_MAX], size_t size);
  void *tap_context;
} tl_sim_connection;

/* A datagram that has reached the host and waits for its tick. */
typedef struct tl_sim_datagram {
  tl_session *session;
  size_t size;
  double arrived;
} tl_sim_datagram;

struct tl_sim {
  tl_memory memory;
  tl_host *host;
  uint64_t seed;
  double now;
  TL_ARRAY(tl_sim_connection *) connections;
  TL_ARRAY(tl_sim_datagram) arrivals;
  tl_bytes arrival_bytes;
};

/* The host stops keeping real time. Destroy the simulation before the host; clients may outlive both. */
tl_status tl_sim_init(tl_sim *sim, tl_host *host, uint64_t seed, tl_error *error);
void tl_sim_destroy(tl_sim *sim);

/* With `decodes`, the connection has a client, which the caller destroys. */
tl_status tl_sim_connect(tl_sim *sim, const tl_client_info *who, tl_conditions conditions, bool decodes,
                         tl_sim_connection **connection, tl_error *error);

/* On the next tick both ends lose the connection of a client, and what is in flight. The client reconnects after that
 * many seconds, and resumes if the host's grace period allows. */
void tl_sim_drop(tl_sim_connection *connection, double seconds);

/* In place of tl_client_destroy: the client first delivers its reliable events, as the simulation goes on. */
void tl_sim_close_client(tl_client *client);

/* Destroys the client that has just connected, which leaves at once. */
void tl_sim_undo_connect(tl_sim *sim);

/* A tick is these three in turn: packets reach the host, the host ticks, and each client receives and draws a frame.
 * They are separate so that the host's share can be timed. */
void tl_sim_collect_for_host(tl_sim *sim);
void tl_sim_tick_host(tl_sim *sim);
void tl_sim_draw(tl_sim *sim);

/* Lets time pass, with the ticks that fall in it, and then draws one frame. */
void tl_sim_frame(tl_sim *sim, double seconds);
