/* Playback draws the world a little in the past, and gives the game each event when the drawn time reaches it.
 * From the bottom up: clock.c, interpolation.c, smoothing.c, overlays.c, parents.c, the files of layers.h,
 * animation.c, states.c, events.c. Times are in ticks and values in steps, unless a comment says otherwise. */
#pragma once

#include <math.h>

#include "base/heap.h"
#include "client/playback/clock.h"
#include "client/playback/layers.h"
#include "client/replicas/predicted.h"
#include "schema/placement.h"

/* In place of a tick to draw: the newest state. */
#define TL_NEWEST HUGE_VAL

/* Keyframes of different ages can make a chain of parents longer than any on the host, or a loop. */
enum { TL_ANCESTORS_MAX = 32 };

typedef struct tl_pose {
  tl_transform transform; /* in units */
  tl_space space;
  bool is_private;     /* this client may not see some part of its position */
  bool has_rotation;   /* the entity or a parent has a field that orients */
  bool hides_rotation; /* this client may not see one of those */
} tl_pose;

/* Where an entity last was in the world. It is held there while its new parent is missing. */
typedef struct tl_last_pose {
  tl_pose poses[2]; /* of the newest state, and of the drawn one */
  bool is_known[2];
  int64_t late_change; /* the tick of a keyframe with a new parent that came too late to be drawn on time, or 0 */
} tl_last_pose;

/* Where a replica ended, for the children that still name it as their parent. */
typedef struct tl_anchor {
  tl_id id;
  int64_t born, ended;
  tl_pose pose;
  uint32_t earlier; /* the index + 1 of another anchor with this id */
  bool is_named;
} tl_anchor;

typedef struct tl_parents {
  bool has_children; /* false if no replica has a parent */
  TL_ARRAY(tl_anchor) anchors;
  tl_map anchor_of; /* from an id to the index + 1 of its newest anchor */
  double swept_at;
} tl_parents;

/* One of the game's own events, from its arrival until the playback reaches its tick. */
typedef struct tl_delayed_event {
  int64_t tick;
  int64_t arrived; /* the host's newest tick as it came */
  uint64_t serial; /* in the order of arrival */
  tl_id about;
  tl_replica *replica; /* the lifetime of `about` that it belongs to, or NULL */
  tl_blob *fields;
} tl_delayed_event;

typedef struct tl_playback {
  tl_clock clock;
  double tick;       /* being drawn */
  int64_t sequence;  /* of the newest packet as of the last frame */
  double now;        /* the time of the last frame, in seconds */
  double last_frame; /* the time of the frame before that */
  int uneven_frames; /* counts down from the last frame that was not a whole number of ticks long */
  bool was_sampled;  /* since the connection last looked */
  tl_parents parents;
  tl_ring reliable, unreliable;      /* delayed events; neither queue can hold up the other */
  size_t delayed_bytes;              /* of their fields */
  tl_heap heap;                      /* scratch, with room for each replica twice */
  TL_ARRAY(tl_id) ids, unsorted_ids; /* as tl_client_entities last listed them */
  tl_state_ring states;
} tl_playback;

/* The part of the latest steps from one source that is yet to be drawn. */
typedef struct tl_step_source {
  double left;      /* the time in which to draw it */
  double slack;     /* how much more than a tick `left` may be, since steps have come late */
  double shortfall; /* by how much the last frame ran out of steps */
  double frame;     /* the length of the last frame */
  double distance;  /* of the last step, in units */
  bool is_running, has_new_step;
  double *lanes;
} tl_step_source;

/* The timing of steps that several entities take together, so that all are drawn at the same moment. */
typedef struct tl_pace {
  tl_step_source source;
  double stepped_at, drawn_at; /* in seconds */
} tl_pace;

/* The offsets that every smoothing has, before those of its sources. */
enum { TL_OFFSET_ERROR, TL_OFFSET_EASED, TL_OFFSET_PACED, TL_SHARED_OFFSETS };

/* Offsets for values that the client makes itself, so that they are drawn without steps or jumps. It is one block,
 * and all its lanes are the kind's smooth ones. */
typedef struct tl_smoothing {
  const tl_kind *kind;
  double stepped_at, drawn_at, faded_at; /* in seconds */
  double *error;                         /* left by corrections; it fades. The other offsets follow it. */
  double allowance; /* how much of the position's error, in units, came from a change of parent and causes no snap */
  double ease_began, ease_ends; /* in seconds */
  uint32_t count;
  tl_step_source sources[];
} tl_smoothing;

static inline double *tl_offsets(const tl_smoothing *smoothing, size_t which) {
  return smoothing->error + which * smoothing->kind->smooth_lanes;
}

/* The smooth lanes of an entity, and what its position is relative to. */
typedef struct tl_motion_state {
  const double *lanes;
  tl_space space;
} tl_motion_state;

typedef struct tl_written_field {
  double at;            /* the time of the last write, in seconds */
  double stepped_until; /* until then the field is taken to be written once a tick, and not on every frame */
} tl_written_field;

/* The smoothing of a replica whose smooth fields the client writes. It is one block, with the lanes at its end. */
typedef struct tl_written_motion {
  tl_smoothing *smoothing; /* with a source for each smooth field */
  double *lanes;           /* as last drawn or written, before smoothing */
  tl_space space;          /* of `lanes` */
  double drawn_at;
  bool has_moved; /* the client has written the position */
  tl_written_field fields[];
} tl_written_motion;

/* A write request, from when the game makes it until the playback has passed its answer. */
typedef struct tl_pending_write {
  tl_id id;
  tl_client_id owner; /* of the entity, when the request was made */
  int64_t seen;
  tl_space space;   /* of its position */
  int64_t answered; /* the host's tick; INT64_MAX until known */
  bool is_undone;
  uint32_t repeats;
  tl_blob *message; /* until answered, if it is small enough to repeat */
  const tl_kind *kind;
  uint64_t fields;
  tl_lane *lanes;    /* of a set, or NULL */
  uint64_t previous; /* the sequence of the last request before it for the same replica, or 0 */
} tl_pending_write;

static inline bool tl_write_moves(const tl_pending_write *write) {
  return write->lanes && write->kind->position != TL_NO_FIELD && write->fields & 1;
}

/* A change of parent counts as a teleport, so the parent has been the same since the last of those. */
static inline tl_space tl_node_space(const tl_replica *replica, const tl_node *node) {
  return (tl_space){tl_node_keyframe(node)->parent, tl_max(tl_node_keyframe(node)->jumped, replica->began)};
}

static inline bool tl_is_same_space(tl_space a, tl_space b) { return a.parent == b.parent && a.since == b.since; }

static inline unsigned tl_position_width(const tl_kind *kind) {
  return kind->position == TL_NO_FIELD ? 0 : kind->fields.items[0].width;
}

/* interpolation.c: the path through a replica's keyframes */

/* Appends a keyframe. If that changes what is on screen, the difference fades. The `overlaid` fields are not
 * drawn from the path, so they have none. */
void tl_path_extend(const tl_client *client, tl_replica *replica, tl_node *node, uint64_t overlaid);

/* Makes the path start from those values at the drawn tick, and fades the difference over that many ticks. */
void tl_path_fade_from(const tl_client *client, tl_replica *replica, const double *before, double ticks);
void tl_path_draw(const tl_client *client, const tl_replica *replica, const tl_node *node, double tick, double *values,
                  double *slopes);
void tl_path_newest(const tl_client *client, const tl_replica *replica, double *values);
void tl_path_confine(const tl_field *field, double *values); /* to what the field can hold */

static inline double tl_path_short_way(const tl_field *field, double difference) {
  double circle = (double)field->circle;
  return field->circle ? difference - circle * floor(difference / circle + 0.5) : difference;
}

/* Gives the smooth lanes at a tick, or unless `drawn` the newest ones. Returns the keyframe that holds the rest. */
TL_INLINE const tl_node *tl_path_evaluate(const tl_client *client, const tl_replica *replica, bool drawn, double tick,
                                          double *values, double *slopes) {
  if (!drawn) return tl_path_newest(client, replica, values), replica->newest;
  /* A replica whose despawn waits for something stays where it ended. */
  tick = fmin(tick, (double)replica->ended);
  const tl_node *node = tl_replica_node_at(replica, tick);
  tl_path_draw(client, replica, node, tick, values, slopes);
  return node;
}

/* Adds a position's lanes, times `scale`, to a sum in units. */
TL_INLINE void tl_position_add(const tl_kind *kind, const double *steps, double scale, double *sum) {
  if (kind->position == TL_NO_FIELD) return;
  double per_unit = kind->fields.items->per_unit;
  for (unsigned i = 0; i < 2; i++) sum[i] += steps[i] * scale / per_unit;
  if (kind->fields.items->width == 3) sum[2] += steps[2] * scale / per_unit;
}

/* smoothing.c */

/* Moves the frames on to that time, and returns how many ticks this frame took. */
double tl_client_begin_frame(tl_client *client, double now);

/* NULL when out of memory. */
tl_smoothing *tl_smoothing_create(tl_client *client, const tl_kind *kind, uint32_t sources);

/* Takes one tick's step of those fields, and draws it over the next tick. Each source may give one step a tick. */
void tl_smoothing_step(const tl_client *client, tl_smoothing *smoothing, uint32_t source, uint64_t fields,
                       const double *from, const double *to);

/* Takes a step that is drawn at a tl_pace. `distance` holds that of the last. */
void tl_smoothing_add_paced(const tl_client *client, tl_smoothing *smoothing, double *distance, const double *from,
                            const double *to);

/* Each returns the share of the paced offsets that is still to be drawn. Call the first two around the steps of an
 * input or of a tick's end, and the third before drawing. */
double tl_pace_before_step(const tl_client *client, tl_pace *pace);
double tl_pace_after_step(const tl_client *client, tl_pace *pace, bool ends_tick);
double tl_pace_draw(const tl_client *client, tl_pace *pace);

/* Takes a change of those fields that comes from drawing another moment, and spreads it over several round trips. */
void tl_smoothing_ease(const tl_client *client, tl_smoothing *smoothing, uint64_t fields, const double *from,
                       const double *to);
bool tl_smoothing_is_easing(const tl_client *client, const tl_smoothing *smoothing);

/* Fades the error, and eases, up to the present frame. */
void tl_smoothing_fade(const tl_client *client, tl_smoothing *smoothing);

/* Adds a correction to the error, or snaps if the error is then beyond the snap distance. */
void tl_smoothing_correct(const tl_client *client, tl_smoothing *smoothing, const double *from, const double *to);

/* Drops the offsets of those fields. */
void tl_smoothing_snap(tl_smoothing *smoothing, uint64_t fields);

/* Both add the offsets to `values`. The second first brings them up to the present frame. */
void tl_smoothing_add_offsets(const tl_smoothing *smoothing, double *values);
void tl_smoothing_draw(const tl_client *client, tl_smoothing *smoothing, double *values);

/* overlays.c: what the client has predicted or written, drawn over the host's state */

/* Scales the paced offsets of all predicted entities. */
void tl_predicted_keep_pace(const tl_client *client, double share);

/* For a replica that has `predicted`: replaces what is drawn of it, and returns its state. If it is being handed back
 * to interpolation, this only adds its offsets, and returns NULL. */
const tl_predicted_state *tl_overlay_prediction(const tl_client *client, const tl_replica *replica, double *values,
                                                double *slopes, tl_space *space);

/* Whether the host will refuse the write, as it was made before the client knew of a teleport or a new owner. */
bool tl_write_is_overtaken(const tl_pending_write *write, const tl_keyframe *newest);
bool tl_write_is_shown(const tl_client *client, const tl_pending_write *write, const tl_replica *replica, bool drawn);

/* The fields that are drawn from the client's pending writes. */
uint64_t tl_overlaid_fields(const tl_client *client, const tl_replica *replica);

/* Puts the client's pending writes over a state. `lanes` may be changed to point at `room`. */
void tl_overlay_writes(const tl_client *client, const tl_replica *replica, bool drawn, double *values,
                       const tl_lane **lanes, tl_lane *room, tl_space *space);

/* parents.c */

typedef enum tl_placing {
  TL_UNPLACED, /* a parent is missing */
  TL_HELD,     /* a parent is missing, and the entity stays at its last pose */
  TL_ANCHORED, /* by a parent that the game is not shown */
  TL_PLACED
} tl_placing;

/* The pose that those smooth lanes give, of which the client may see the `visible` fields. */
tl_pose tl_pose_of(const tl_kind *kind, uint64_t visible, tl_motion_state motion);

/* Brings a replica's pose into the world's space at a tick, or at TL_NEWEST. With no replica it is never held. */
tl_placing tl_pose_to_world(const tl_client *client, const tl_replica *replica, double tick, tl_pose *pose);

/* Moves smooth lanes and their offsets into another parent's space, where they are at `tick`. Parents are drawn at
 * another tick, and that difference is eased. False if either space is unknown. */
bool tl_motion_change_parent(const tl_client *client, tl_smoothing *smoothing, double *values, tl_space from,
                             tl_space to, double tick);

/* Ids are reused, so two spaces may name one id and mean two entities. */
bool tl_is_same_parent(const tl_client *client, tl_space a, tl_space b);

/* Moves a written position into another space. A change of parent fades, and a teleport does not. */
void tl_written_change_space(const tl_client *client, tl_written_motion *written, const double *values, tl_space space);

/* Smooths a replica that has `written`, in the space of its next write. Call it after tl_overlay_writes. */
void tl_written_draw(const tl_client *client, const tl_replica *replica, bool is_predicted, double *values,
                     tl_space *space);

/* Whether the drawn state lacks its parent. A parent that has come but is not announced is put in `unannounced`. */
bool tl_replica_awaits_parent(const tl_client *client, const tl_replica *replica, tl_replica **unannounced);

/* Call this before a keyframe is added, if it or the last has a parent. */
void tl_replica_expect_parent(tl_client *client, tl_replica *replica, const tl_node *node);

/* Call this on each frame for as long as it returns true, which is while a change of parent lies ahead. */
bool tl_replica_follow_parent(const tl_client *client, tl_replica *replica);

/* Destroys a replica whose end the playback has passed, and leaves an anchor for any children. */
void tl_replica_retire(tl_client *client, tl_replica *replica);

/* Now and then, drops the anchors that nothing names. */
void tl_client_sweep_anchors(tl_client *client);
void tl_parents_destroy(tl_parents *parents);

/* animation.c */

/* Gives a play message to the lifetime of its entity that it belongs to. */
void tl_client_take_play(tl_client *client, const tl_play_message *play, bool is_foreseen);

/* Gives the starts that lie past a replica's end to the next lifetime of its entity. */
void tl_animation_hand_over(tl_client *client, tl_replica *ended);

/* Moves on to the drawn tick, with an event for each change of state. Returns whether a change still lies ahead. */
bool tl_animation_advance(tl_client *client, tl_replica *replica);

/* Once new clips have come: tells of each state that had overtaken them, and so was drawn as idle. */
void tl_animation_learn_names(tl_client *client, const tl_clip_library *old);

/* Gives a sample, which has its velocity, the layers that this client may see in `node`, the keyframe being drawn. */
void tl_animation_read(const tl_client *client, const tl_replica *replica, const tl_node *node,
                       tl_state_buffer *buffer);

/* states.c */

/* Writes one row of columns that are known to suit the kind. False if there is no such entity of that kind. */
struct tl_output_column;
bool tl_client_read_row(tl_client *client, const tl_kind *kind, tl_id id, bool drawn,
                        const struct tl_output_column *columns, size_t column_count, size_t row);

/* events.c */

/* Keeps one of the game's events until it is due. False when out of memory. */
bool tl_client_delay_event(tl_client *client, tl_event_head head, tl_replica *replica, const tl_reader *fields,
                           bool is_unreliable);

/* Queues for the game all that the drawn tick has reached. */
void tl_client_announce(tl_client *client);

/* Announces all that has come, and then a despawn for each replica that is left. */
void tl_client_announce_the_end(tl_client *client);

/* Announces all that has come, and then the reason, which is a code that lasts. The first reason stands. */
void tl_client_disconnect(tl_client *client, const char *reason);
void tl_playback_destroy(tl_client *client);
