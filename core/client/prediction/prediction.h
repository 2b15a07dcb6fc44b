/* Client-side prediction. The client keeps the predicted entities as the host last confirmed them, and as they are
 * after the inputs and ticks since. If a snapshot from the host differs from what was predicted for it, the present is
 * replayed from there. Both sides round after every step, so the same functions never differ.
 *
 * From the bottom up: effects.c, layers.c, world.c, steps.c, showing.c, snapshots.c, timeline.c. Apart from those,
 * writes.c shows the client's own writes before the host has answered them. */
#pragma once

#include "client/playback/playback.h"
#include "simulation/play_request.h"
#include "simulation/step_world.h"
#include "tidelock/messages.h"

/* An input, from when it is given until the confirmed state has it. */
typedef struct tl_logged_input {
  int64_t tick; /* that it is meant for, or 0 */
  uint8_t size;
  uint8_t bytes[TL_INPUT_BYTES_MAX];
} tl_logged_input;

/* How far the confirmed or the present state has come. */
typedef struct tl_progress {
  int64_t tick;    /* the last that is complete */
  uint64_t inputs; /* how many have been applied */
  int64_t through; /* the avatar has had a steady input for this tick, real or made up */
  tl_last_input last;
} tl_progress;

/* What the present was at some point, for a snapshot to be compared with. */
typedef struct tl_checkpoint {
  int64_t tick;
  uint64_t inputs, hash;
} tl_checkpoint;

/* The host's latest word on what to predict. */
typedef struct tl_prediction_snapshot {
  bool is_new;
  int64_t tick;
  uint64_t inputs; /* how many the host had dealt with */
  tl_predicted_head head;
  tl_bytes list; /* its entries */
} tl_prediction_snapshot;

/* An event or a play from a step. It is kept so that neither a replay nor the host's copy is delivered again. */
typedef struct tl_effect {
  tl_id about;
  uint32_t what;     /* the event's kind, or a higher number for a play */
  uint64_t sequence; /* of the input that caused it, or 0 */
  int64_t tick;      /* on which it was last predicted */
  uint64_t hash;     /* of its fields, as last predicted */
  int64_t pending;   /* the tick of the last snapshot that was before it */
  int64_t confirmed; /* the tick of the first snapshot that was past it, or INT64_MAX */
  bool is_claimed;   /* the present has sent it since the last replay began */
  bool is_answered;  /* the host's copy has come */
  bool is_withheld;  /* its entity was not yet shown, so the game gets the host's copy */
  tl_blob *fields;   /* until the game has been given it */
  tl_cue play;       /* likewise, while it `is_logged` */
} tl_effect;

typedef struct tl_prediction {
  tl_step_world steps;
  tl_prediction_settings settings;
  tl_predicted_list entities;
  tl_ring inputs;      /* tl_logged_input, at its sequence less 1 */
  tl_ring checkpoints; /* since the confirmed state */
  tl_progress progress[2];
  tl_prediction_snapshot snapshot;
  TL_ARRAY(tl_effect) effects;
  tl_unpacked input;
  tl_bytes packed;

  tl_pass pass; /* that steps are running in */
  bool is_replaying;
  bool is_guessing; /* the step is another player's */
  bool must_replay;
  bool has_confirmed; /* a snapshot has been taken in, so the physics has a slot to restore */

  /* timeline.c */
  bool has_clock;
  bool is_idle;   /* the steady input is not coming, so the clock ends the ticks */
  double horizon; /* the host's time, less ours, by which an input that is given now will have arrived */

  /* showing.c */
  tl_pace *pace;
  uint32_t mover; /* without ticks: the kind of input that the avatar's velocity came from */
  double stepped_at;
  TL_ARRAY(tl_correction_count) corrections;
  int reports_owed;
  double reported_at;
} tl_prediction;

/* ---- effects.c ---- */

/* Notes an event that the running step sends, and keeps it for the game unless it has been sent before. */
void tl_effects_send(tl_client *client, tl_id about, const tl_bytes *packed, bool is_withheld);
void tl_effects_deliver(tl_client *client);

/* Call this with each snapshot that is taken in, and the second before a replay. */
void tl_effects_confirm(tl_client *client);
void tl_effects_unclaim(tl_client *client);

/* Whether an event from the host is the copy of one that the game has had. */
bool tl_effects_answer(tl_client *client, tl_event_head head, tl_reader fields);

/* The same for plays, which with `continues` only change the speed. One is shown only if its cue `is_logged`. */
void tl_effects_play(tl_client *client, tl_id about, unsigned layer, tl_cue cue, bool continues);
bool tl_effects_answer_play(tl_client *client, const tl_replica *replica, unsigned layer, tl_cue cue, bool continues);

/* ---- layers.c: the animation of predicted entities ---- */

/* For the running step. The first ends the one-shots that are over, and comes before the entity is read. The last
 * takes the id of a state that the step has put in a field. */
void tl_layers_expire(tl_client *client, const tl_predicted *predicted);
void tl_layers_play(tl_client *client, const tl_predicted *predicted, const tl_play_request *play, bool continues);
void tl_layers_set(tl_client *client, const tl_predicted *predicted, unsigned layer, uint8_t state,
                   bool is_written_back);

/* Call these for an entity whose `velocity` is new, that has `news`, and that is about to leave, from that tick. */
void tl_layers_measure(const tl_client *client, tl_predicted *predicted);
void tl_layers_confirm(tl_client *client, const tl_predicted *predicted, uint8_t kept);
void tl_layers_leave(const tl_client *client, const tl_predicted *predicted, int64_t tick);

/* Whether a play from the host is the copy of one that the game has had. */
bool tl_layers_answer(tl_client *client, const tl_play_message *play);

/* Delivers the effects, and shows the layers as they are now. Call it after steps, and on each frame. */
void tl_layers_show(tl_client *client);
bool tl_layers_are_drawn(const tl_predicted *predicted);

/* ---- world.c: the entities that steps see ---- */

extern const tl_step_ops tl_client_step_ops;

/* A replica's lanes in one of its keyframes, with the bulk values that came apart from it. It retains nothing. */
void tl_replica_lanes(const tl_replica *replica, const tl_node *node, tl_lane *lanes);

/* tl_predicted_create, with the smoothing. */
tl_predicted *tl_prediction_add(tl_client *client, tl_replica *replica);

/* ---- steps.c ---- */

/* These run in `pass`. The first applies its next input. The second ends its open tick, and makes up no steady input
 * for a tick after `through`. */
void tl_prediction_run_input(tl_client *client);
void tl_prediction_run_tick(tl_client *client, int64_t through);

/* Runs until that tick is complete, and that many inputs are applied. */
void tl_prediction_run(tl_client *client, int64_t tick, uint64_t inputs, int64_t through);
uint64_t tl_prediction_hash(const tl_client *client, tl_pass pass);

/* ---- showing.c ---- */

/* Both bring what is drawn up to the present, and tell the game of spawns and despawns. The first follows an input of
 * that kind, or with TL_END_OF_TICK the end of a tick. */
enum { TL_END_OF_TICK = TL_KINDS_MAX };
void tl_prediction_show_step(tl_client *client, uint32_t source);
void tl_prediction_show_correction(tl_client *client);

/* Hands an entity back to interpolation. */
void tl_predicted_leave(tl_client *client, tl_predicted *predicted);

/* Once a frame: drops the entities that have left or are long gone. */
void tl_prediction_sweep(tl_client *client);

/* ---- snapshots.c ---- */

/* Keeps what a packet's head says of the prediction. The host has dealt with `inputs`. */
void tl_prediction_take_head(tl_client *client, const tl_head *head, uint64_t inputs);

/* Takes in the snapshot if it is new, and replays if need be. */
void tl_prediction_reconcile(tl_client *client);

/* ---- timeline.c ---- */

void tl_prediction_start(tl_client *client, tl_client *previous); /* `previous` may be NULL */
void tl_prediction_take_settings(tl_client *client, tl_reader *message);

/* The tick that a new input is meant for, or 0 if inputs have none. It is -1 for an input to leave out, which can only
 * be one that `is_repeat`: its discrete fields are those of the last. */
int64_t tl_prediction_date_input(tl_client *client, uint32_t kind, bool is_repeat);

/* Applies a new input. Room for it must have been reserved in `inputs`. */
void tl_prediction_advance(tl_client *client, const tl_logged_input *input, uint32_t kind);
void tl_prediction_update(tl_client *client); /* once a frame */
void tl_prediction_destroy(tl_client *client);

/* ---- writes.c ---- */

/* Whether a write has a position or a facing, while the game cannot tell which parent that would be relative to. */
bool tl_write_is_misplaced(const tl_client *client, const tl_replica *replica, const tl_field_value *fields,
                           size_t count);

/* Starts to show the newest write request, which is for that replica. */
void tl_write_predict(tl_client *client, tl_replica *replica, tl_pending_write *write);

/* Stops showing a write, from the host's tick that refused or replaced it. */
void tl_write_undo(tl_pending_write *write, int64_t tick);

/* Once a frame: retires the writes that the host's state has taken over from. */
void tl_client_age_writes(tl_client *client);
void tl_client_writes_destroy(tl_client *client);
