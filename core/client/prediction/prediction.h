/* Client-side prediction: the avatar runs ahead on the inputs that the host has yet to apply (prediction.c), and the
 * client's own writes show before the host has answered them (writes.c). */
#pragma once

#include "client/playback/playback.h"
#include "tidelock/messages.h"

/* An input, from when it is queued until the host has applied it. */
typedef struct tl_sent_input {
  int64_t drawn;
  double first_sent_at, sent_at;
  tl_blob *outcome; /* the avatar's predicted state after it */
  bool was_sent;
  uint8_t size;
  uint8_t bytes[TL_INPUT_BYTES_MAX];
} tl_sent_input;

typedef struct tl_prediction {
  tl_step *step;
  void *context;
  const tl_kind *kind;     /* the avatar's */
  tl_blob *base, *present; /* the avatar's state before the inputs that are not yet applied, and after them */
  uint64_t learnt_after;   /* how many inputs the host had applied in the last state that it sent */
  int64_t jumped;          /* of that state, as is the parent */
  tl_id parent;
  bool has_changed_parent; /* since that state; this sets `jumped`, but is no teleport */
  bool must_replay, must_snap, is_stepping;
  tl_smoothing *smoothing; /* with a source for each kind of input; there whenever `base` is */
  double velocity[3];      /* of the position, in steps */
  uint32_t mover;          /* the kind of input that the velocity came from */
  double stepped_at;
  tl_state_buffer state_buffer;
  tl_unpacked input;
} tl_prediction;

/* Takes the avatar's newest keyframe as the host's state after the inputs that have been retired. */
void tl_prediction_learn(tl_client *client, const tl_replica *avatar);

/* Once a frame: replays the inputs if the host's state has differed from the prediction. */
void tl_prediction_update(tl_client *client);

/* Steps the avatar by a new input. */
void tl_prediction_advance(tl_client *client, tl_sent_input *input);
void tl_prediction_destroy(tl_client *client);

/* The tick of the state that a write made now is based on. While the game cannot tell which parent a position would be
 * relative to, it is a tick for which the host refuses a move. */
int64_t tl_replica_seen(const tl_client *client, const tl_replica *replica);

/* Starts to show the newest write request, which is for that replica. */
void tl_write_predict(tl_client *client, tl_replica *replica, tl_pending_write *write);

/* Stops showing a write, from the host's tick that refused or replaced it. */
void tl_write_undo(tl_pending_write *write, int64_t tick);

/* Once a frame: retires the writes that the host's state has taken over from. */
void tl_client_age_writes(tl_client *client);
void tl_client_writes_destroy(tl_client *client);
