/* What a client stores of an entity that it predicts. */
#pragma once

#include "client/replicas/replicas.h"
#include "protocol/prediction.h"

/* What a position is relative to. Ids are reused, so a tick on which the child had this parent says which one it is. */
typedef struct tl_space {
  tl_id parent; /* or 0 for the world */
  int64_t since;
} tl_space;

/* The three copies of the predicted world. */
typedef enum tl_pass {
  TL_CONFIRMED, /* as the host last said */
  TL_PRESENT,   /* after the inputs and ticks since then */
  TL_SHOWN,     /* the present as it is drawn, which lags only while steps are running */
  TL_PASSES
} tl_pass;

typedef struct tl_predicted_state {
  tl_lane *lanes; /* in whole steps; it owns the blobs */
  tl_space space;
  tl_client_id owner;
  int64_t through;    /* of another player: the last tick for which it has had a step */
  int64_t first_tick; /* on which it is simulated */
  bool exists;
} tl_predicted_state;

/* The last change that the prediction made to one aspect of a layer. What the host said before it is out of date. */
typedef struct tl_own_change {
  uint64_t inputs; /* how many had been applied */
  int64_t tick;
  int64_t confirmed; /* the tick of the first snapshot that was past it, or INT64_MAX */
} tl_own_change;

typedef enum tl_layer_aspect { TL_SHOT_ASPECT, TL_BASE_ASPECT, TL_SPEED_ASPECT, TL_ASPECTS } tl_layer_aspect;

/* What one animation layer of a predicted entity shows. No replay rolls it back. States go by their numbers in cues. */
typedef struct tl_predicted_layer {
  tl_animation_player drawn; /* its ticks count from `since`, as the playback's may stand still */
  double since;              /* in seconds, as is `set_at` */
  tl_own_change changes[TL_ASPECTS];
  int64_t played; /* the host's tick for the last play that was predicted; INT64_MAX until its message comes */
  double set_at;
  enum { TL_NO_SHOT, TL_OWN_SHOT, TL_HOSTS_SHOT } shot; /* who ends the one-shot that is drawn */
  uint16_t base_speed;
  uint8_t base, last_played, last_set;
  bool is_drawn; /* in place of the replica's own player */
  bool is_kept;  /* the game has set it, so its rules leave it alone */
} tl_predicted_layer;

typedef struct tl_predicted {
  tl_id id;
  tl_replica *replica;
  tl_predicted_state states[TL_PASSES];
  uint64_t visible;  /* the fields that the client may see */
  uint64_t compared; /* those of them in which the host's state can differ from the prediction */
  tl_predicted_role role;
  tl_last_input input; /* of another player */

  /* What the host has said */
  const tl_node *news; /* while a snapshot is taken in: its state then, if the client has that */
  bool is_listed;
  int64_t jumped; /* of the last keyframe that was taken in, as is the parent */
  tl_id parent;
  int64_t alive_tick;   /* of the last snapshot after which it existed */
  int64_t despawned;    /* the tick on which a step or `simulate` despawned it, or INT64_MAX */
  int64_t bulk_changed; /* the host changed a bulk field on this tick or later, if the prediction is right */

  /* Drawing */
  struct tl_smoothing *smoothing;
  bool must_snap;
  double boarded_until;         /* until this time, the host may yet correct where it changed its parent */
  bool is_leaving;              /* it is interpolated again, and only its offsets are left */
  double distance;              /* of its last step, in units */
  double moved[3], velocity[3]; /* in steps: so far in the open tick, and over the last */

  /* Animation */
  tl_predicted_layer *layers;
  double ground_speed;       /* as the rules see it; below 0 until it is known */
  double speed_at, moved_at; /* when that was measured, and when the entity last took a step */
} tl_predicted;

/* Sorted by id as signed numbers, which is the order in which a host simulates. */
typedef TL_ARRAY(tl_predicted *) tl_predicted_list;

/* Gives a replica a predicted entity that exists in no pass. NULL when out of memory. */
tl_predicted *tl_predicted_create(tl_client *client, tl_replica *replica);
void tl_predicted_destroy(tl_client *client, tl_predicted *predicted);
void tl_predicted_see(tl_predicted *predicted, unsigned audience);
void tl_predicted_copy(tl_predicted *predicted, tl_pass to, tl_pass from);

/* The state of a replica that is drawn from its prediction, or NULL. */
static inline const tl_predicted_state *tl_shown_state(const tl_replica *replica) {
  return replica->predicted && replica->predicted->states[TL_SHOWN].exists ? &replica->predicted->states[TL_SHOWN]
                                                                           : NULL;
}

/* The layer, if it is drawn from the prediction. */
static inline tl_predicted_layer *tl_drawn_layer(const tl_replica *replica, unsigned layer) {
  return replica->predicted && replica->predicted->layers[layer].is_drawn ? &replica->predicted->layers[layer] : NULL;
}

static inline void tl_lanes_to_steps(const tl_kind *kind, const tl_lane *lanes, double *steps) {
  for (unsigned i = 0; i < kind->smooth_lanes; i++) steps[i] = (double)lanes[i].number;
}
