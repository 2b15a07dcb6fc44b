/* The client's core: datagrams and the time go in; states, events and acknowledgements come out. */
#pragma once

#include "base/heap.h"
#include "base/map.h"
#include "client/messages.h"
#include "client/playback/animation.h"
#include "client/playback/clock.h"
#include "client/playback/parents.h"
#include "client/prediction/overlay.h"
#include "client/prediction/writing.h"
#include "client/retry.h"
#include "client/send/input_merging.h"
#include "client/send/write_requests.h"
#include "link/drain.h"
#include "link/inbox.h"
#include "link/reliable.h"
#include "schema/state_buffer.h"
#include "tidelock/client.h"

/* A keyframe as received. After it lie the tl_keyframe, a slope for each smooth lane, and a ramp for each smooth field.
 */
typedef struct tl_node {
  struct tl_node *older, *newer;
  int64_t sequence; /* of its packet */
} tl_node;

/* The fields of a replica that may travel apart from its keyframes. */
typedef struct tl_bulk_field {
  tl_blob *streamed; /* what the next difference refers to */
  tl_blob *shown;    /* the newest, whichever way it came */
  int64_t streamed_tick, shown_tick;
} tl_bulk_field;

/* One stay of one entity in the client's view. It outlives its slot until the playback has passed its end. */
typedef struct tl_replica {
  tl_id id;
  const tl_kind *kind;
  tl_node *oldest, *newest;
  int64_t began, ended, born; /* ticks; `ended` is INT64_MAX while it has a slot */
  int64_t doubt;              /* if not 0, a newborn's first move may have been lost by this packet */
  struct tl_replica *earlier; /* a stay of the same id that is still being drawn */
  uint32_t place, slot;       /* in the client's list; and the host's number for it */
  tl_bulk_field *bulk;        /* by field, once any has travelled apart */
  tl_hold *hold;              /* once it has been given a new parent */
  tl_writing *writing;        /* once the client has written a smooth field */
  uint64_t last_request;      /* the sequence of the client's last write of it */
  uint64_t awaited;           /* bulk fields that must arrive before the entity is shown */
  uint32_t pending_events;    /* about it, that have yet to be told */
  bool is_announced, is_noted;
  bool is_missed;                 /* it ended before it could be shown */
  bool awaits_marker, has_marker; /* which follows the last reliable event about it */
  bool hides_last_values;         /* no frame has shown them yet */
  bool has_late_values;           /* they came as it ended, so its newest state is kept until its despawn */
  tl_playback playback;
  /* A correction of what was already drawn fades from the moment that it came. */
  double corrected_at, fade_ticks;
  int64_t corrected_jump;
  double corrections[];
} tl_replica;

/* What the host's number for an entity stands for. */
typedef struct tl_replica_slot {
  tl_replica *replica;   /* or NULL */
  const tl_node *newest; /* the replica's, so that both can be fetched at once */
} tl_replica_slot;

/* Where one kind's blocks come from. A client's lie together, however many clients a process has. */
typedef struct tl_kind_pools {
  tl_pool nodes, replicas;
} tl_kind_pools;

typedef struct tl_update {
  uint32_t slot;
  tl_node *node; /* or NULL */
  tl_id enters;  /* or 0 */
  int64_t born, ended;
  bool awaits_marker;
} tl_update;

typedef struct tl_queued_event {
  tl_event event;
  tl_blob *fields; /* of a message, packed */
} tl_queued_event;

/* What a transport does for a client. */
typedef struct tl_client_port {
  void (*send)(void *transport, const uint8_t *bytes, size_t size);
  double (*pump)(void *transport); /* takes in what has arrived, and returns the time */
  void (*close)(void *transport);
} tl_client_port;

struct tl_client {
  tl_memory memory;
  const tl_client_port *port;
  void *transport;
  tl_inbox inbox;
  tl_receiver receiver;
  tl_clock clock;
  tl_client_stats stats;
  uint64_t state_bits, datagrams;

  tl_schema *schema; /* NULL until the host's hello */
  double tick_rate;
  unsigned glide_shift;
  tl_kind_pools *pools; /* by kind */
  tl_keyframe *blank;
  int64_t newest_tick, complete[TL_TIERS_MAX];
  uint32_t fastest_period;
  double drawn_tick;
  int64_t drawn_sequence; /* the newest packet as of the last frame */
  bool was_sampled;       /* since its transport last looked */
  bool has_doubts;        /* some replica may */

  TL_ARRAY(tl_replica_slot) slots;
  TL_ARRAY(tl_replica *) replicas;
  TL_ARRAY(tl_replica *) noted; /* those with an event to come; has room for all */
  tl_map place_of;              /* id to the place of its newest replica + 1 */
  TL_ARRAY(tl_update) updates;
  tl_ring events;
  tl_heap heap;
  TL_ARRAY(tl_id) ids, unsorted_ids; /* as last listed */
  tl_parents parents;
  tl_state_buffer state_buffer;
  tl_report report; /* the host's latest */
  tl_frames frames;
  tl_client_messages messages;
  tl_input_rates input_rates;
  tl_write_requests requests;
  tl_unpacked requests_unpacked;
  tl_clip_library clip_library;
  tl_retry retry;
  tl_drain drain;
  tl_client *past; /* as it was on an earlier link, until the game has taken those events */
};

static inline tl_keyframe *tl_node_keyframe(const tl_node *node) { return (tl_keyframe *)(node + 1); }

/* In steps a tick: how a lane goes on from its keyframe. */
static inline double *tl_node_slopes(const tl_node *node, const tl_kind *kind) {
  return (double *)((char *)tl_node_keyframe(node) + tl_keyframe_size(kind));
}

/* In ticks: how long before its keyframe a field leaves the earlier path and heads for it. */
static inline double *tl_node_ramps(const tl_node *node, const tl_kind *kind) {
  return tl_node_slopes(node, kind) + kind->smooth_lanes;
}

static inline size_t tl_node_size(const tl_kind *kind) {
  return sizeof(tl_node) + tl_keyframe_size(kind) + sizeof(double) * (kind->smooth_lanes + kind->smooth_count);
}

static inline size_t tl_replica_size(const tl_kind *kind) {
  return sizeof(tl_replica) + sizeof(double) * kind->smooth_lanes;
}

static inline tl_replica *tl_replica_in(const tl_client *client, uint64_t slot) {
  return slot < client->slots.capacity ? client->slots.items[slot].replica : NULL;
}

static inline tl_replica *tl_replica_find(const tl_client *client, tl_id id) {
  uint64_t place = tl_map_get(&client->place_of, id);
  return place ? client->replicas.items[place - 1] : NULL;
}

/* Whether all that the host says of it has come. */
static inline bool tl_replica_is_closed(const tl_replica *replica) {
  return replica->ended != INT64_MAX && (!replica->awaits_marker || replica->has_marker);
}

static inline const tl_node *tl_path_node_at(const tl_replica *replica, double tick) {
  const tl_node *node = replica->newest;
  while (node->older && (double)tl_node_keyframe(node)->tick > tick) node = node->older;
  return node;
}

/* A change of parent counts as a jump, so the parent has been the same since the last. */
static inline tl_space tl_node_space(const tl_replica *replica, const tl_node *node) {
  return (tl_space){tl_node_keyframe(node)->parent, tl_max(tl_node_keyframe(node)->jumped, replica->began)};
}

/* client.c. NULL when out of memory. */
tl_client *tl_client_create(const tl_allocator *allocator, const tl_client_port *port, void *transport);
void tl_client_take_packet(tl_client *client, const uint8_t *bytes, size_t size, double now);
void tl_client_acknowledge(tl_client *client, double now);

/* Forgets the host's world and link, keeping the totals and the step. False when out of memory. */
bool tl_client_start_over(tl_client *client);

/* `reason` is a code that lasts; the first one stands. */
void tl_client_disconnect(tl_client *client, const char *reason);

/* decode.c: the inbox's receiver */
bool tl_client_decode(void *client, const uint8_t *bytes, size_t size, double arrived);

/* audit.c. A baseline is the newest node that the host knows to have come; NULL if there is none. */
const tl_node *tl_replica_baseline(const tl_replica *replica, int64_t acknowledged);
void tl_client_verify_checksum(tl_client *client, const tl_head *head);
void tl_client_ask_for_snapshot(tl_client *client);

/* A snapshot has restated the replica, so a stay of its id that seemed to follow it was never real. */
void tl_client_disown_later_stays(tl_client *client, const tl_replica *replica);

/* warm.c: prefetching, as a client that has slept since its last packet has nothing in its cache */
enum { TL_PREFETCH_BATCH = 16 };
void tl_client_prefetch_slots(const tl_client *client);
void tl_client_prefetch_slot(const tl_client *client, uint32_t slot);
void tl_client_prefetch_past(const tl_client *client); /* the oldest keyframes of those that a packet updates */
void tl_client_prefetch_noted(const tl_client *client, uint32_t first); /* TL_PREFETCH_BATCH of them */

/* messages.c */
void tl_client_take_messages(tl_client *client);

/* replicas.c */
tl_replica *tl_replica_begin(tl_client *client, const tl_update *update);
void tl_replica_add(tl_client *client, tl_replica *replica, tl_node *node, int64_t acknowledged);
void tl_client_vacate(tl_client *client, uint32_t slot, int64_t tick); /* ends the replica that is in it, if any */
void tl_replica_destroy(tl_client *client, tl_replica *replica);
bool tl_replica_has_bulk(tl_client *client, tl_replica *replica);
void tl_replica_show_bulk(tl_replica *replica);
void tl_node_release(tl_client *client, tl_node *node);

/* events.c */
void tl_client_note(tl_client *client, tl_replica *replica);
void tl_client_announce(tl_client *client);

/* When nothing more will come: all that has, with no more waiting; and then also a despawn for whatever is left. */
void tl_client_announce_the_rest(tl_client *client);
void tl_client_announce_the_end(tl_client *client);

/* queue.c */
void tl_client_push_event(tl_client *client, tl_event event);
void tl_client_push_message(tl_client *client, tl_id about, tl_blob *fields); /* takes over the blob */
void tl_client_drop_events(tl_client *client);

/* path.c: the path through a replica's keyframes. Times are in ticks, values in steps. */
void tl_path_extend(const tl_client *client, tl_replica *replica, tl_node *node);
void tl_path_draw(const tl_client *client, const tl_replica *replica, const tl_node *node, double tick, double *values,
                  double *slopes);
void tl_path_newest(const tl_client *client, const tl_replica *replica, double *values);
void tl_path_confine(const tl_field *field, double *values); /* to what the field can hold */

static inline double tl_path_short_way(const tl_field *field, double difference) {
  double circle = (double)field->circle;
  return field->circle ? difference - circle * floor(difference / circle + 0.5) : difference;
}

/* states.c */
tl_pose tl_replica_pose(const tl_client *client, const tl_replica *replica, double tick); /* or TL_NEWEST */

/* cues.c. Taking a message returns false if it is malformed. */
bool tl_animation_take_message(tl_client *client, tl_message type, tl_reader *message);
void tl_animation_hand_over(tl_client *client, tl_replica *ended); /* the cues of later stays */
