/* The inside of a host. Only bindings/host includes this; everything else uses plugin.h. */
#pragma once

#include <stdatomic.h>

#include "host/listen/listener.h"
#include "link/netcode/token.h"
#include "link/quota.h"
#include "uv/loop.h"
#include "uv/watch.h"

typedef struct tl_attachment tl_attachment;

enum { TL_POLICIES_KEPT = 4, TL_OBSERVERS_MAX = 8 };

/* Loads a saved policy on a thread of its own, so that no tick waits for it. */
typedef struct tl_loader {
  uv_thread_t thread;
  bool is_running, is_wanted;
  atomic_bool is_done;
  tl_policy *policy;
  tl_status status;
  tl_error error;
  int64_t started_at; /* in Unix nanoseconds */
} tl_loader;

typedef struct tl_reconnect_slot {
  tl_client_id id;
  double kept_until;
  bool has_left; /* for good, and only its last messages are still to be taken */
} tl_reconnect_slot;

/* The places of the clients that will reconnect. */
typedef struct tl_reconnect_slots {
  tl_map by_ticket; /* a ticket's keyed hash to its client's id */
  TL_ARRAY(tl_reconnect_slot) empty;
  uint8_t hash_key[16];
} tl_reconnect_slots;

/* How fast the host is really ticked, over spans of real time. */
typedef struct tl_tick_meter {
  double began;
  uint32_t ticks;
  double owed; /* ticks that the game may yet make up */
  int streak;  /* spans in a row that were too fast, or if negative too slow */
  double quiet_until;
} tl_tick_meter;

typedef struct tl_observer {
  const tl_observer_kind *kind; /* NULL in a free place */
  void *context;
} tl_observer;

struct tl_host {
  tl_memory memory;
  tl_host_options options; /* with defaults filled in, and its own copy of the policy's path */
  tl_world world;
  tl_server *server;
  tl_observer observers[TL_OBSERVERS_MAX];
  tl_host_stats stats;
  tl_policy *policies[TL_POLICIES_KEPT]; /* the one in force, then those to go back to */
  tl_policy_limits policy_limits;
  uint64_t last_version, retired_calls;
  bool has_told_failure;
  tl_error policy_error;
  tl_loader loader;
  tl_bytes event_bytes;
  int64_t quiet_until; /* the tick until which tl_host_log_rarely says nothing */
  struct tl_history *history;
  const void *driver;
  void (*avatar_changed)(void *context, const tl_client_info *client);
  struct tl_explainer *explainer;
  tl_bytes watched_paths; /* each ended by a zero */
  uv_loop_t *loop;
  uv_timer_t *timer; /* NULL once a simulation keeps the time */
  uv_prepare_t *rearming;
  double next_tick_at, ticked_at;
  const bool *is_held; /* a binding's, or NULL; while it is true, no tick begins */
  tl_tick_meter meter;
  tl_watch *watch;
  tl_listener *listeners;
  TL_ARRAY(tl_attachment *) attachments;
  tl_used_tokens used_tokens;
  tl_reconnect_slots reconnect_slots;
  tl_quota reports; /* lines logged about connections */
  uint64_t reads;   /* messages, by all listeners */
};

/* Calls one function of every observer that has it. */
#define TL_NOTIFY(host, function, ...)                                                                    \
  for (const tl_observer *each = (host)->observers; each != (host)->observers + TL_OBSERVERS_MAX; each++) \
    if (each->kind && each->kind->function) each->kind->function(each->context, ##__VA_ARGS__)

/* log.c */
void tl_host_log_rarely(tl_host *host, const char *what, const char *message); /* for what can fail on every tick */

/* hooks.c */
tl_server_hooks tl_host_server_hooks(tl_host *host);

/* closing.c */
void tl_host_drain_fully(tl_host *host); /* blocks */

/* tick_meter.c: call it on each tick in real time */
void tl_host_meter_tick(tl_host *host, double now);

/* limits.c: checks those among the options, and fills in their defaults */
tl_status tl_host_take_limits(tl_host *host, tl_host_options *options, tl_error *error);

/* ticker.c */
tl_status tl_ticker_start(tl_host *host, tl_error *error);
void tl_ticker_stop(tl_host *host);

/* A whole tick of a host on real time, now. With `polls` it first reads the sockets, without the loop. */
void tl_ticker_tick(tl_host *host, bool polls);

/* versions.c */
tl_status tl_host_load_policy(const tl_host *host, tl_policy **policy, tl_error *error);

/* After a tick: logs what the policy had to say, and goes back a version if it failed. */
void tl_host_check_policy(tl_host *host);

/* reload.c */
void tl_host_watch_policy(tl_host *host, const tl_policy *attempt);
void tl_host_poll_loader(tl_host *host);
void tl_host_abandon_loader(tl_host *host);

/* attached.c. The first takes in their packets, and lets go of those that have ended. */
void tl_attachments_update(tl_host *host);
void tl_attachments_destroy(tl_host *host);

/* listen/listener.c */
void tl_listeners_poll(tl_host *host);
void tl_listeners_update(tl_host *host, double now);
void tl_listeners_flush(tl_host *host);
void tl_listeners_close(tl_host *host);
