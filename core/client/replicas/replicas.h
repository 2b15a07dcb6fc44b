/* What a client stores: a replica for each entity in its view, with the keyframes that it has received, and the queue
 * of events for the game. */
#pragma once

#include "base/map.h"
#include "protocol/message_fields.h"
#include "protocol/messages.h"
#include "tidelock/client.h"

enum { TL_KIND_LANES_MAX = TL_FIELDS_MAX * TL_WIDTH_MAX, TL_PREFETCH_BATCH = 16 };

/* A received keyframe, in its replica's list. The same block goes on with the tl_keyframe, a slope for each smooth
 * lane, and a ramp for each smooth field. */
typedef struct tl_node {
  struct tl_node *older, *newer;
  int64_t sequence; /* of its packet */
} tl_node;

static inline tl_keyframe *tl_node_keyframe(const tl_node *node) { return (tl_keyframe *)(node + 1); }

/* How each lane moves on from its keyframe, in steps a tick. */
static inline double *tl_node_slopes(const tl_node *node, const tl_kind *kind) {
  return (double *)((char *)tl_node_keyframe(node) + tl_keyframe_size(kind));
}

/* How many ticks before this keyframe each field leaves the earlier keyframe's path and heads for this one. */
static inline double *tl_node_ramps(const tl_node *node, const tl_kind *kind) {
  return tl_node_slopes(node, kind) + kind->smooth_lanes;
}

/* A string, list or map whose values may come in the reliable stream, apart from the keyframes. */
typedef struct tl_bulk_field {
  tl_blob *streamed; /* the baseline of the stream's next difference */
  tl_blob *shown;    /* the newest value, whichever way it came */
  int64_t streamed_tick, shown_tick;
  int64_t sequence;            /* of the packet that completed `streamed` */
  uint32_t hash, earlier_hash; /* of `streamed`, and of the value before it; 0 if there is none */
} tl_bulk_field;

/* The start of an animation state, or a change of its speed. States go by their numbers in cues. */
typedef struct tl_animation_start {
  tl_cue cue;
  int64_t ends; /* the tick on which it gives way to `after`, or INT64_MAX */
  double ready; /* its tick, or if its message came late, the tick that was being drawn then */
  uint16_t after_speed;
  uint8_t after;
  bool continues;   /* only the speed changes */
  bool is_assumed;  /* it is the `after` of an earlier start, and not from the host */
  bool is_foreseen; /* the prediction has shown it, and told the game */
} tl_animation_start;

/* What one animation layer of a replica shows. */
typedef struct tl_animation_player {
  tl_ring starts; /* from play messages, and yet to be shown */
  tl_animation_start shown;
  bool has_begun;
  uint8_t previous, announced; /* the state that is blended from, and the last that the game was told of */
  double blends_from;
  double shift;            /* seconds added to the clip's time, which goes on from another player's */
  int64_t first_tick;      /* of the state that the entity was first seen in */
  int64_t passed_sequence; /* of the last keyframe that was acted on */
} tl_animation_player;

/* One lifetime of an entity in the client's view: an entity that leaves and comes back gets a new replica. A replica
 * outlives its slot until the playback has passed its end. */
typedef struct tl_replica {
  tl_id id;
  const tl_kind *kind;
  tl_node *oldest, *newest;
  int64_t began, ended;   /* ticks; `ended` is INT64_MAX while it has a slot */
  int64_t born;           /* the tick of the entity's spawn, or TL_NEVER if the host did not say */
  int64_t unconfirmed_at; /* if not 0, a new entity's first move may have been lost by the packet of this sequence */
  struct tl_replica *earlier;        /* an earlier lifetime of the same id that is still being drawn */
  uint32_t index, slot;              /* in the list of all replicas; the host's number for it */
  tl_bulk_field *bulk;               /* by field, once any value has come in the stream */
  struct tl_last_pose *last_pose;    /* once it has been given a new parent */
  struct tl_written_motion *written; /* once the client has written a smooth field */
  struct tl_predicted *predicted;    /* while the client predicts it */
  uint64_t last_request;             /* the sequence of the client's last write request for it */
  uint64_t awaited;                  /* bulk fields that must arrive before the entity is shown */
  uint32_t pending_events;           /* about it, that the game has yet to be given */
  bool is_announced;                 /* the game has been given its spawn event */
  bool is_provisional;               /* the prediction has spawned it, and the host's entity has yet to come */
  bool is_withdrawn;                 /* the prediction has despawned it, so the game hears no more of it */
  bool is_dirty;
  bool is_missed;                 /* it ended before it could be shown */
  bool awaits_marker, has_marker; /* an end marker follows the last reliable event about it */
  bool hides_last_values;         /* no frame has shown its last values yet */
  bool has_late_values;           /* its last values came as it ended, so its newest state is kept until its despawn */
  /* A correction of what was already drawn fades from the moment that it came. */
  double corrected_at, fade_ticks;
  int64_t corrected_jump;
  double corrections[]; /* by smooth lane; then come the players */
} tl_replica;

/* By animation layer. */
static inline tl_animation_player *tl_replica_players(const tl_replica *replica) {
  return (tl_animation_player *)(replica->corrections + replica->kind->smooth_lanes);
}

/* Whether all that the host says about the replica has come. */
static inline bool tl_replica_is_closed(const tl_replica *replica) {
  return replica->ended != INT64_MAX && (!replica->awaits_marker || replica->has_marker);
}

/* The newest keyframe at or before a tick, or else the oldest. */
static inline const tl_node *tl_replica_node_at(const tl_replica *replica, double tick) {
  const tl_node *node = replica->newest;
  while (node->older && (double)tl_node_keyframe(node)->tick > tick) node = node->older;
  return node;
}

typedef struct tl_replica_slot {
  tl_replica *replica;   /* or NULL */
  const tl_node *newest; /* the replica's, so that both can be prefetched at once */
} tl_replica_slot;

/* Pools keep one client's blocks together, however many clients a process has. */
typedef struct tl_kind_pools {
  tl_pool nodes, replicas;
} tl_kind_pools;

typedef struct tl_replicas {
  TL_ARRAY(tl_replica_slot) slots;
  TL_ARRAY(tl_replica *) all;
  TL_ARRAY(tl_replica *) dirty; /* those with an event still to come; it has room for all */
  tl_map index_of;              /* from an id to the index + 1 of its newest replica */
  tl_kind_pools *pools;         /* by kind */
} tl_replicas;

/* Makes the pools, once the schema is known. False when out of memory. */
bool tl_replicas_start(tl_client *client);
void tl_replicas_destroy(tl_client *client);

/* Files a replica that has no keyframe yet. NULL when out of memory. */
tl_replica *tl_replica_create(tl_client *client, tl_id id, const tl_kind *kind, uint32_t slot, int64_t began);

/* A provisional replica has no slot, and a blank keyframe. The second call makes it the host's entity, with no keyframe
 * yet. The third has it retired, as the host made none. */
tl_replica *tl_replica_create_provisional(tl_client *client, tl_id id, const tl_kind *kind, unsigned audience);
bool tl_replica_adopt(tl_client *client, tl_replica *replica, uint32_t slot, int64_t began);
void tl_replica_end_provisional(tl_client *client, tl_replica *replica);

void tl_replica_destroy(tl_client *client, tl_replica *replica);
void tl_replica_mark_dirty(tl_client *client, tl_replica *replica);

/* The newest keyframe that the host knows to have arrived. NULL if there is none, or no replica. */
const tl_node *tl_replica_baseline(const tl_replica *replica, int64_t acknowledged);

/* Drops the keyframes that neither a baseline nor the playback can need. */
void tl_replica_trim(tl_client *client, tl_replica *replica, int64_t acknowledged);
void tl_node_release(tl_client *client, tl_node *node);

/* Gives a replica its `bulk` if it has none. False when out of memory. */
bool tl_replica_reserve_bulk(tl_client *client, tl_replica *replica);

/* Shows the later of the value in the newest keyframe and the one that the stream brought, for each bulk field. */
void tl_replica_show_bulk(tl_replica *replica);

/* Adds the fields in `apart` to a checksum, each as the host knows it to have arrived. */
uint64_t tl_replica_bulk_checksum(uint64_t sum, const tl_replica *replica, uint64_t apart, int64_t acknowledged);

/* Prefetches the first `depth` keyframes of several lists side by side, so that their cache misses overlap. It
 * overwrites the array. */
void tl_nodes_prefetch(const tl_node **nodes, uint32_t count, int depth);

typedef struct tl_queued_event {
  tl_event event;
  tl_blob *fields; /* packed, if it is one of the game's own events */
} tl_queued_event;

/* The events that the game has yet to take. */
typedef struct tl_event_queue {
  tl_ring queue;
  size_t bytes; /* of their fields */
  tl_unpacked unpacked;
} tl_event_queue;

/* Takes over `fields`, which only one of the game's own events has. tl_client_push_event is for the others. */
void tl_client_queue_event(tl_client *client, tl_event event, tl_blob *fields);
void tl_client_push_event(tl_client *client, tl_event event);

/* NULL if the queue is empty, and when out of memory. */
const tl_event *tl_client_pop_event(tl_client *client);
void tl_event_queue_destroy(tl_client *client);

/* Disconnects the client and announces nothing more, since memory can run out in the middle of any change. */
void tl_client_out_of_memory(tl_client *client);
