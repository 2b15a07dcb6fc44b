/* What is added to values that the client makes itself, so that they are drawn without steps or jumps. */
#pragma once

#include "client/playback/parents.h"
#include "schema/schema.h"

/* The frames that the game draws. */
typedef struct tl_frames {
  double previous; /* the time of the one before the last */
  int uneven;      /* counts down from the last that was not a whole number of ticks long */
} tl_frames;

/* The part of the latest steps from one source that is yet to be drawn. Times are in ticks. */
typedef struct tl_interpolation {
  double left;      /* in which to draw it */
  double slack;     /* how much more than a tick that may be, as steps have come late */
  double shortfall; /* by which the last frame ran out of steps */
  double frame;     /* the length of the last */
  double distance;  /* of the last step, in units */
  bool is_running, has_news;
  double *lanes;
} tl_interpolation;

/* One block. All lanes are the kind's smooth ones, in steps. */
typedef struct tl_smoothing {
  const tl_kind *kind;
  double stepped_at, drawn_at, faded_at;
  double *error;  /* left by corrections; it fades */
  double excused; /* how much of the position's error, in units, came of changing parent and calls for no snap */
  uint32_t count;
  tl_interpolation sources[];
} tl_smoothing;

/* The smooth lanes of an entity, and what its position is relative to. */
typedef struct tl_motion_state {
  const double *lanes;
  tl_space space;
} tl_motion_state;

/* Moves the frames on to that time, and returns how many ticks it took. */
double tl_client_begin_frame(struct tl_client *client, double now);

/* NULL when out of memory. */
tl_smoothing *tl_smoothing_create(struct tl_client *client, const tl_kind *kind, uint32_t sources);

/* One tick's step of those fields, which is drawn over the next tick. Each source may give one a tick. */
void tl_smoothing_step(const struct tl_client *client, tl_smoothing *smoothing, uint32_t source, uint64_t fields,
                       const double *from, const double *to);

/* What is drawn stays where it is in the world, and the difference fades, unless it is beyond the snap distance. */
void tl_smoothing_correct(const struct tl_client *client, tl_smoothing *smoothing, tl_motion_state from,
                          tl_motion_state to);

/* Those fields are drawn as they are. */
void tl_smoothing_snap(tl_smoothing *smoothing, uint64_t fields);

void tl_smoothing_draw(const struct tl_client *client, tl_smoothing *smoothing, double *values);
