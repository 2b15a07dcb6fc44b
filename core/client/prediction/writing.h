/* Draws the smooth fields that a client writes without steps, and in the space in which it will write next. */
#pragma once

#include "client/prediction/smoothing.h"

struct tl_given;

typedef struct tl_written_field {
  double at;            /* the time of the last write */
  double stepped_until; /* until then it is taken to be written once a tick, and not on every frame */
} tl_written_field;

/* Of a replica whose smooth fields the client has written. One block, with the lanes at its end. */
typedef struct tl_writing {
  tl_smoothing *smoothing; /* with a source for each smooth field */
  double *lanes;           /* as last drawn or written, before smoothing */
  tl_space space;          /* of those */
  double drawn_at;
  bool has_moved; /* the client has written the position */
  tl_written_field fields[];
} tl_writing;

/* Call this for each new write. Out of memory, it is shown without smoothing. */
void tl_writing_add(struct tl_client *client, struct tl_replica *replica, const struct tl_given *given);

/* For a replica that has `writing`, after the overlay. */
void tl_writing_draw(const struct tl_client *client, const struct tl_replica *replica, bool is_predicted,
                     double *values, tl_space *space);
