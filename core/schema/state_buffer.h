/* Converts lanes to the tl_state that a host or client hands out, and holds the memory that the state points into. */
#pragma once

#include "schema/value.h"

typedef struct tl_state_buffer {
  tl_state state;
  tl_field_value fields[TL_FIELDS_MAX];
  TL_ARRAY(tl_value) items;
  /* Whether a ref in this field reads as its target, and not as nil. If NULL, all refs do. */
  bool (*resolves)(void *context, unsigned field, tl_id target);
  void *context;
  tl_animation animations[TL_ANIMATION_LAYERS_MAX]; /* by layer */
} tl_state_buffer;

/* Fills the state's kind and fields. Smooth fields come from `steps`, one for each smooth lane, and the others from
 * `lanes`. False when out of memory. */
bool tl_state_buffer_fill(tl_memory *memory, tl_state_buffer *state_buffer, const tl_kind *kind, uint64_t visible,
                          const double *steps, const tl_lane *lanes);

/* The states that a host or client has handed out lately. Each read takes the buffer of the oldest. A process may have
 * thousands of clients that read little, so a buffer is made when it is first taken. */
typedef struct tl_state_ring {
  unsigned taken;
  tl_state_buffer *buffers[TL_STATES_KEPT];
} tl_state_ring;

/* NULL when out of memory. */
static inline tl_state_buffer *tl_state_ring_take(tl_memory *memory, tl_state_ring *ring) {
  tl_state_buffer **oldest = &ring->buffers[ring->taken % TL_STATES_KEPT];
  if (!*oldest && !(*oldest = tl_allocate(memory, sizeof **oldest))) return NULL;
  return ring->taken++, *oldest;
}

/* Makes all the buffers now, so that taking one cannot fail. */
bool tl_state_ring_reserve(tl_memory *memory, tl_state_ring *ring);
void tl_state_ring_destroy(tl_state_ring *ring);
