/* The inside of a host, which joins a world, a server, a policy and listeners, and ticks them. Only bindings/host
 * includes this header; everything else uses plugin.h.
 *
 * Each file calls only those listed before it: plugin.c, policies.c, entities.c, hierarchy.c, animation.c, clients.c,
 * rewind.c, simulation.c, explain.c, listen/, ticker.c, host.c. To follow a tick, start at tl_host_step in ticker.c. */
#pragma once

#include "base/error.h"
#include "host/listen/internal.h"
#include "host/policies.h"
#include "host/ticker.h"
#include "server/authority/authority.h"
#include "server/authority/rewind.h"
#include "simulation/step_world.h"

enum { TL_OBSERVERS_MAX = 8 };

typedef struct tl_observer {
  const tl_observer_kind *kind; /* NULL if this entry is free */
  void *context;
} tl_observer;

/* The ids and kinds of the entities that have a `simulate` function: in the order of their indexes, and of their ids.
 */
typedef struct tl_simulated_entities {
  TL_ARRAY(tl_ranked) unsorted, sorted;
} tl_simulated_entities;

struct tl_host {
  tl_memory memory;
  tl_host_options options; /* with defaults filled in, and pointing to the host's own copies */
  uv_loop_t *loop;
  tl_world world;
  tl_server *server;
  tl_host_stats stats; /* what tl_host_statistics last returned */

  /* plugin.c */
  tl_observer observers[TL_OBSERVERS_MAX];
  const void *driver;
  void (*avatar_changed)(void *context, const tl_client_info *client);
  int64_t log_quiet_until; /* the tick until which tl_host_log_rarely logs nothing */

  tl_policies policies;
  tl_listeners listeners;
  tl_ticker ticker;
  TL_ARRAY(struct tl_attachment *) attachments; /* clients.c */
  tl_bytes event_bytes;                         /* entities.c: the event that is being packed */
  tl_step_world steps;                          /* simulation.c */
  tl_simulated_entities simulated;
  struct tl_history *history;     /* rewind.c: made on first use */
  tl_bodies bodies;               /* rewind.c */
  tl_findings findings;           /* rewind.c: of the last query */
  struct tl_explainer *explainer; /* explain.c: made on first use */
};

/* Calls one function of every observer that has it. */
#define TL_NOTIFY(host, function, ...)                                                                    \
  for (const tl_observer *each = (host)->observers; each != (host)->observers + TL_OBSERVERS_MAX; each++) \
    if (each->kind && each->kind->function) each->kind->function(each->context, ##__VA_ARGS__)

/* plugin.c: logs an error that could come on every tick, but no more than once a second. */
void tl_host_log_rarely(tl_host *host, const char *what, const char *message);

/* clients.c: the update gives the server the attached clients' packets, and dismisses the clients that have ended. */
void tl_attachments_update(tl_host *host);
void tl_attachments_destroy(tl_host *host);

/* simulation.c. A step returns whether it has done more than change the avatar's fields. */
void tl_host_start_simulation(tl_host *host);
bool tl_host_step_avatar(tl_host *host, tl_id avatar, const tl_state *input, int64_t tick, uint64_t sequence);
void tl_host_run_simulation(tl_host *host);

/* rewind.c: records the changes that the server is about to send, so call it just before tl_server_tick. */
void tl_host_record_history(tl_host *host);
