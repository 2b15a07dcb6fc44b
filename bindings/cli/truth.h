/* The smooth fields of a host's entities on its recent ticks, for comparing with what a client draws later. */
#pragma once

#include "host/plugin.h"

typedef struct tl_fact {
  tl_id id;
  uint32_t first; /* of its numbers, one for each smooth lane */
  uint16_t kind;
  uint8_t tier; /* at the client, or TL_NO_TIER */
  bool has_jumped;
} tl_fact;

typedef struct tl_moment {
  TL_ARRAY(tl_fact) facts; /* by id */
  TL_ARRAY(double) numbers;
} tl_moment;

typedef struct tl_truth {
  tl_memory memory;
  tl_ring moments; /* a position is a tick */
} tl_truth;

/* Call on every tick, once the game has set the state. False when out of memory. */
bool tl_truth_note(tl_truth *truth, const tl_host *host, const tl_session *session);
void tl_truth_forget(tl_truth *truth, uint64_t before_tick);
void tl_truth_destroy(tl_truth *truth);

/* NULL if the entity did not live on that tick, or the tick is not held. */
const tl_fact *tl_truth_find(const tl_truth *truth, uint64_t tick, tl_id id, const double **numbers);

/* How far a drawn value is from the true one, which lies that share of the way between two. Turns are in degrees. */
double tl_truth_error(const tl_field *field, const double *from, const double *to, double share, const double *drawn);
