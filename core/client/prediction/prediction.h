/* The avatar, as the inputs that the host has yet to apply will leave it. */
#pragma once

#include "client/prediction/smoothing.h"
#include "protocol/message_fields.h"
#include "tidelock/messages.h"

struct tl_sent_input;

typedef struct tl_prediction {
  tl_step *step;
  void *context;
  const tl_kind *kind;     /* the avatar's */
  tl_blob *base, *present; /* its lanes and space before the inputs that are not yet applied, and after them */
  uint64_t learnt_after;   /* how many inputs the host had applied to the last state that it sent */
  int64_t jumped;          /* of that state */
  tl_id parent;
  bool has_changed_parent; /* since that state; this counts as a jump, but is no teleport */
  bool must_replay, must_snap, is_stepping;
  tl_smoothing *smoothing; /* with a source for each kind of input; there whenever `base` is */
  double velocity[3];      /* of the position, in steps */
  uint32_t mover;          /* the kind of input that it came from */
  double stepped_at;
  tl_state_buffer state_buffer;
  tl_unpacked input;
} tl_prediction;

void tl_prediction_learn(struct tl_client *client, const struct tl_replica *avatar);
void tl_prediction_update(struct tl_client *client, double now);
void tl_prediction_advance(struct tl_client *client, struct tl_sent_input *input);
void tl_prediction_forget(struct tl_client *client);

/* Of the state that replays start from, and of the one that is drawn. */
void tl_prediction_spaces(const struct tl_client *client, tl_space spaces[2]);

/* If that is the predicted avatar, replaces what is drawn of it, and returns its lanes, of which only those that are
 * not bulk hold. Otherwise NULL. */
const tl_lane *tl_prediction_draw(const struct tl_client *client, const struct tl_replica *replica, double *values,
                                  double *slopes, tl_space *space);
