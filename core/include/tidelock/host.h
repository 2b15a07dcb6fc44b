/* A host: a world, the policy that replicates it, and the clients that watch. One thread owns it. */
#ifndef TIDELOCK_HOST_H
#define TIDELOCK_HOST_H

#include "tidelock/schema.h"

typedef struct tl_host tl_host;

/* Lasts for the callback that it is given to. */
typedef struct tl_client_info {
  tl_client_id id;
  tl_id avatar;
  const char *identity, *role;
} tl_client_info;

/* Zero is the default of every member but size and schema. A callback may call anything on the host except
 * tl_host_destroy, tl_host_tick and tl_host_run. */
typedef struct tl_host_options {
  size_t size;
  const tl_schema *schema;
  const char *policy;    /* a Lua file's path; with none, everything is sent exactly, every tick */
  double tick_rate;      /* 1 to 1000; 60 by default */
  uint32_t max_entities; /* 1,000,000 by default */
  uint32_t max_clients;  /* 16,384 by default */
  /* The caller's libuv loop: the host ticks and watches its policy whenever that runs, and the loop must run once more
   * after tl_host_destroy. With NULL, drive the host by tl_host_run or tl_host_tick. */
  struct uv_loop_s *loop;
  void *context;
  void (*tick)(void *context, tl_host *host, double dt);                     /* before each tick is sent */
  tl_id (*join)(void *context, tl_host *host, const tl_client_info *client); /* returns the avatar, or 0 */
  void (*leave)(void *context, tl_host *host, const tl_client_info *client);
  void (*log)(void *context, const char *line); /* reloads and their errors; standard error by default */
  const tl_schema *inputs, *events;             /* each kind in them is one type of input or event */
  tl_step *step; /* applied to a client's avatar for each of its inputs, before `input` */
  void *step_context;
  void (*input)(void *context, tl_host *host, const tl_client_info *client, const tl_state *input); /* before `tick` */
  void (*event)(void *context, tl_host *host, const tl_client_info *client, const tl_state *event);
  bool keeps_history; /* for the calls in rewind.h; a host with inputs always does */
} tl_host_options;

typedef struct tl_listen_options {
  size_t size;
  const char *address;        /* to bind; port 0 picks a free one; "127.0.0.1:4000" by default */
  const char *public_address; /* the one in tokens, where that differs */
  const uint8_t *key;         /* TL_KEY_BYTES */
} tl_listen_options;

/* One field of many entities. `values` has as many numbers for each entity as the field has components. */
typedef struct tl_column {
  const char *name;
  const double *values;
} tl_column;

#define TL_VIEWPOINTS_MAX 8

/* An entity to follow, or with none a fixed place. */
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
  uint64_t kicks, snapshots; /* clients dropped for refused writes; states sent again on request */
} tl_host_stats;

TL_API tl_status tl_host_create(const tl_host_options *options, tl_host **host, tl_error *error);
TL_API void tl_host_destroy(tl_host *host);

/* `bound`, if given, receives the address with its real port, and lasts as long as the host. */
TL_API tl_status tl_host_listen(tl_host *host, const tl_listen_options *options, const char **bound, tl_error *error);

/* For a host with no loop of the caller's: tick on time for that long, or pump the network and tick once, now. */
TL_API void tl_host_run(tl_host *host, double seconds);
TL_API void tl_host_tick(tl_host *host);

/* Beside the kind's own, `fields` may hold "owner", "parent", "layer", and in a spawn "id". */
TL_API tl_status tl_host_spawn(tl_host *host, const char *kind, const tl_field_value *fields, size_t count, tl_id *id,
                               tl_error *error);
TL_API tl_status tl_host_set(tl_host *host, tl_id id, const tl_field_value *fields, size_t count, tl_error *error);

/* The fast way to set numeric fields, in entities of one kind. */
TL_API tl_status tl_host_set_columns(tl_host *host, const tl_id *ids, size_t id_count, const tl_column *columns,
                                     size_t column_count, tl_error *error);
TL_API tl_status tl_host_teleport(tl_host *host, tl_id id, tl_value position, tl_error *error);
TL_API tl_status tl_host_despawn(tl_host *host, tl_id id, tl_error *error);
TL_API tl_status tl_host_set_owner(tl_host *host, tl_id id, tl_client_id owner, tl_error *error);

/* The entity that a client sees from. It becomes the client's own if it has no owner. */
TL_API tl_status tl_host_set_avatar(tl_host *host, tl_client_id client, tl_id avatar, tl_error *error);

/* Replaces the places that a client sees from beside its avatar. A client with neither is a spectator. */
TL_API tl_status tl_host_set_viewpoints(tl_host *host, tl_client_id client, const tl_viewpoint *viewpoints,
                                        size_t count, tl_error *error);

/* The quantized state; NULL if there is no such entity. */
TL_API const tl_state *tl_host_get(tl_host *host, tl_id id);

/* Reads the policy file again. On failure the old policy stays. */
TL_API tl_status tl_host_reload(tl_host *host, tl_error *error);
TL_API uint64_t tl_host_policy_version(const tl_host *host);

/* Lasts until the next call on the host. */
TL_API const tl_host_stats *tl_host_statistics(tl_host *host);

#endif
