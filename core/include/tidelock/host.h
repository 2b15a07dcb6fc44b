/* A host is the authoritative server. It has a world of entities, a policy that says what to replicate to whom, and the
 * connected clients. One thread owns it. */
#ifndef TIDELOCK_HOST_H
#define TIDELOCK_HOST_H

#include "tidelock/schema.h"

typedef struct tl_host tl_host;

/* Describes a client to a callback, and lasts only until that returns. */
typedef struct tl_client_info {
  tl_client_id id;
  tl_id avatar;
  const char *identity, *role;
} tl_client_info;

/* A client that asks to join in a dialect, and so has no token. The `admit` callback may change `identity` and
 * `role`. */
typedef struct tl_admission {
  const char *dialect, *address;
  const char *name;   /* what it calls itself, unchecked; NULL if its format has no such thing */
  char identity[128]; /* at first the name, or else the address */
  char role[64];      /* at first "player" */
} tl_admission;

typedef enum tl_log_level { TL_LOG_INFO = 1, TL_LOG_WARNING, TL_LOG_ERROR } tl_log_level;

/* Zero is the default of every member but size and schema. A callback may call anything on the host except
 * tl_host_destroy, tl_host_drain, tl_host_tick and tl_host_run. */
typedef struct tl_host_options {
  size_t size;
  const tl_schema *schema;
  const char *policy;    /* a Lua file's path; with none, everything is sent exactly, every tick */
  double tick_rate;      /* 1 to 1000; 60 by default */
  uint32_t max_entities; /* 1,000,000 by default */
  uint32_t max_clients;  /* 16,384 by default */
  /* The caller's libuv loop. The host ticks and watches its policy whenever the loop runs, and the loop must run once
   * more after tl_host_destroy. With NULL, drive the host by tl_host_run or tl_host_tick. */
  struct uv_loop_s *loop;
  void *context;
  void (*tick)(void *context, tl_host *host, double dt);                     /* before each tick is sent */
  tl_id (*join)(void *context, tl_host *host, const tl_client_info *client); /* returns the avatar, or 0 */
  void (*leave)(void *context, tl_host *host, const tl_client_info *client);
  const tl_schema *inputs, *events; /* each kind in them is one type of input or event */
  tl_step *step;                    /* applied to a client's avatar for each of its inputs, before `input` */
  void *step_context;
  /* In `input` and `event`, a ref is TL_VALUE_NIL unless its target exists and that client sees it. */
  void (*input)(void *context, tl_host *host, const tl_client_info *client, const tl_state *input); /* before `tick` */
  void (*event)(void *context, tl_host *host, const tl_client_info *client, const tl_state *event);
  bool keeps_history; /* for the calls in rewind.h; a host with inputs always does */
  /* A negative number turns off `grace` or `latency_warning`. */
  double grace;           /* how long a session is kept for a client to reconnect; 30 by default */
  double latency_warning; /* a longer round trip is logged; 0.5 by default */
  bool (*admit)(void *context, tl_host *host, tl_admission *client); /* needed to listen in a dialect; before `join` */
  /* Gets the log: reloads, warnings and dropped clients. With NULL, the log goes to standard error. */
  void (*leveled_log)(void *context, tl_log_level level, const char *line);
  /* The threads that share each tick's work, counting the caller's: up to 64, and 1 by default. Callbacks always run on
   * the caller's thread. */
  uint32_t threads;
  /* These four can only be lowered: their defaults are the most that the protocol carries. */
  uint32_t max_fields;     /* in a kind; 64 */
  uint32_t max_state;      /* bytes in one entity's strings, lists and maps; 64 KiB */
  uint32_t max_event;      /* bytes, packed; 1 MiB */
  uint32_t max_json_depth; /* of a dialect's message; 32 */

  uint32_t max_policy_source; /* bytes in all its files; 1 MiB by default, up to 16 MiB */
  uint32_t max_policy_memory; /* bytes in use; 16 MiB by default, from 1 MiB to 1 GiB */
  double max_policy_load;     /* seconds' worth of fuel to load the policy; 0.1 by default, from 0.0001 to 60 */
  double max_policy_call;     /* seconds' worth for one call of a rule, and for a tick's calls; 0.002 by default */
  const tl_allocator *allocator;
  /* A new connection gets the waiting place of its identity and role without a ticket. This never applies to a guest or
   * an empty identity. */
  bool allows_takeover;
} tl_host_options;

typedef enum tl_guests { TL_GUESTS_NONE, TL_GUESTS_ANY = 2 } tl_guests;

/* Zero is the default of every member but size and key. */
typedef struct tl_listen_options {
  size_t size;
  const char *address;        /* to bind; port 0 picks a free one; "127.0.0.1:4000" by default */
  const char *public_address; /* what tokens name, if not `address`: up to 32, with spaces or commas between */
  const uint8_t *key;         /* TL_KEY_BYTES */
  tl_transport transport;
  const char *certificate, *private_key; /* PEM files, which put a stream under TLS; reread when they change */

  /* A WebSocket listener also speaks HTTP. */
  const char *origins; /* other sites whose pages may connect: "https://a.example https://b.example", or "*" */
  const char *files;   /* a folder to serve */
  tl_guests guests;    /* with TL_GUESTS_ANY, whoever can reach the port may fetch a token from /token */

  uint32_t max_handshakes;  /* under way at once; by default 1,024 on a stream, and max_clients + 1,024 on UDP */
  uint32_t max_per_address; /* connections; by default 64 on a stream, with no limit for loopback or on UDP */
  uint32_t max_message;     /* bytes, on a stream; 4,096 by default */
  uint32_t max_rate;        /* messages a second from one client; 4,000 by default */
  double read_timeout;      /* for a stream's handshake, and for each message from its first byte; 5 by default */
  double write_timeout;     /* for a stream's client to read; by default 10, or its token's timeout if longer */
  double ping_interval;     /* on a stream; 1 by default */

  /* See dialects.h. A dialect needs no key, decides the transport, and has its own defaults for some options above. */
  const struct tl_dialect_options *dialect;

  bool tls_proxy;              /* a proxy adds TLS, so a stream with no certificate may listen off loopback */
  const char *trusted_proxies; /* whose X-Forwarded-For and X-Forwarded-Host are believed: "10.0.0.2 fd00::/8" */

  /* How many seconds the tokens of another netcode service live, from which their time of issue is worked out. The
   * default is that of the host's first listener, or else 30. */
  double token_lifetime;
} tl_listen_options;

/* One field of many entities. `values` has as many numbers for each entity as the field has components. */
typedef struct tl_column {
  const char *name;
  const double *values;
} tl_column;

#define TL_VIEWPOINTS_MAX 8

/* A place that a client sees from: an entity to follow, or if that is 0, a fixed position. */
typedef struct tl_viewpoint {
  tl_id entity;
  double position[3];
  uint32_t layer;
} tl_viewpoint;

typedef struct tl_tier_stats {
  char name[64];
  uint64_t state_bytes, updates; /* since the policy was last loaded */
} tl_tier_stats;

typedef struct tl_host_stats {
  uint64_t ticks, entities, clients;
  uint64_t state_bytes, wire_bytes, packets; /* sent */
  uint64_t malformed, forged, replayed;      /* datagrams dropped */
  uint64_t denied;                           /* requests to join a full host */
  uint64_t allocations;                      /* by the world and its replication */
  double tick_seconds;                       /* of the last tick, without the game's callback and the sockets */
  const tl_tier_stats *tiers;
  size_t tier_count;
  uint64_t policy_calls;     /* of its Lua functions */
  uint64_t rollbacks;        /* to an earlier policy */
  const char *policy_error;  /* the last one since a policy loaded, or NULL */
  uint64_t kicks, snapshots; /* clients kicked, by the game or the policy; states sent again on request */
  uint64_t dropped;          /* streams refused or ended by the host, each with a logged cause */
  uint64_t limited;          /* messages ignored for max_rate */
  uint64_t reconnections;    /* clients that returned to their session */
} tl_host_stats;

TL_API tl_status tl_host_create(const tl_host_options *options, tl_host **host, tl_error *error);

/* Disconnects the clients and frees the host. It first blocks until they have acknowledged their reliable events. It
 * gives up on a client after 2 seconds without an answer or 10 seconds in all, plus three round trips. */
TL_API void tl_host_destroy(tl_host *host);

/* Waits as tl_host_destroy does, but without blocking: keep driving the host, and destroy it once this returns true.
 * The first call ends the game for good: nobody joins, the recording stops, and no callback but the log runs. */
TL_API bool tl_host_drain(tl_host *host);

/* `bound`, if given, receives the address with its real port, and lasts as long as the host. */
TL_API tl_status tl_host_listen(tl_host *host, const tl_listen_options *options, const char **bound, tl_error *error);

/* These drive a host that has no loop of the caller's. tl_host_run ticks at the tick rate for that long. tl_host_tick
 * reads the network and ticks once, now. */
TL_API void tl_host_run(tl_host *host, double seconds);
TL_API void tl_host_tick(tl_host *host);

/* Besides the kind's own fields, `fields` may hold "owner", "parent", "layer", and in a spawn "id". */
TL_API tl_status tl_host_spawn(tl_host *host, const char *kind, const tl_field_value *fields, size_t count, tl_id *id,
                               tl_error *error);
TL_API tl_status tl_host_set(tl_host *host, tl_id id, const tl_field_value *fields, size_t count, tl_error *error);

/* The fast way to set numeric fields, in entities of one kind. */
TL_API tl_status tl_host_set_columns(tl_host *host, const tl_id *ids, size_t id_count, const tl_column *columns,
                                     size_t column_count, tl_error *error);
TL_API tl_status tl_host_teleport(tl_host *host, tl_id id, tl_value position, tl_error *error);
TL_API tl_status tl_host_despawn(tl_host *host, tl_id id, tl_error *error);
TL_API tl_status tl_host_set_owner(tl_host *host, tl_id id, tl_client_id owner, tl_error *error);

/* Sets the entity that a client sees from. If the entity has no owner, the client becomes its owner. */
TL_API tl_status tl_host_set_avatar(tl_host *host, tl_client_id client, tl_id avatar, tl_error *error);

/* A spectator sees beyond the policy's view: the whole of each layer in which it has an avatar or a viewpoint, or with
 * neither, of layer 0. `classify` and fields' audiences still apply. */
TL_API tl_status tl_host_set_spectator(tl_host *host, tl_client_id client, bool is_spectator, tl_error *error);

/* Replaces the viewpoints that a client has besides its avatar. With no avatar and no viewpoint, no place is in
 * view. */
TL_API tl_status tl_host_set_viewpoints(tl_host *host, tl_client_id client, const tl_viewpoint *viewpoints,
                                        size_t count, tl_error *error);

/* Stops taking messages from a client and sending it state. It still gets the events sent to it through this tick, and
 * is then told that it is KICKED. It is dropped once it has those events, within the time limits of tl_host_destroy.
 * With no events under way, that takes half a second and a round trip at most. Then `leave` runs; there is no grace
 * period. A client that is waiting to reconnect leaves on the next tick, and is not told. */
TL_API tl_status tl_host_kick(tl_host *host, tl_client_id client, tl_error *error);

/* The quantized state; NULL if there is no such entity. */
TL_API const tl_state *tl_host_get(tl_host *host, tl_id id);

/* Reads the policy file again. On failure the old policy stays. */
TL_API tl_status tl_host_reload(tl_host *host, tl_error *error);
TL_API uint64_t tl_host_policy_version(const tl_host *host);

/* Lasts until the next call on the host. */
TL_API const tl_host_stats *tl_host_statistics(tl_host *host);

#endif
