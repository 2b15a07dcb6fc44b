/* A jitter buffer for received animation packets, which releases them at the pace of their timestamps. One buffer
 * serves one sender. `now` is seconds on any clock of the caller's. See docs/formats.md. */
#ifndef TIDELOCK_ANIMATION_BUFFER_H
#define TIDELOCK_ANIMATION_BUFFER_H

#include "tidelock/formats.h"

typedef struct tl_animation_buffer tl_animation_buffer;

/* Zero is the default of every member but size. */
typedef struct tl_animation_buffer_options {
  size_t size;
  double delay;          /* up to 10; 0.15 by default, and none if negative */
  uint32_t depth;        /* packets that may wait for one entity: up to 256; 16 by default */
  uint32_t max_entities; /* up to 65,536; 1,024 by default */
} tl_animation_buffer_options;

/* How a packet differs from the one released before it for the same entity. */
typedef enum tl_animation_change {
  TL_ANIMATION_FIRST,
  TL_ANIMATION_CHANGE,
  TL_ANIMATION_REPLAY, /* the same one-shot, started again */
  TL_ANIMATION_REFRESH /* nothing new */
} tl_animation_change;

typedef struct tl_animation_buffer_stats {
  uint64_t entities, waiting;
  uint64_t received, released;
  uint64_t duplicates, stale, overflowed, refused, cleared; /* packets that were dropped, by cause */
  uint64_t late;                                            /* kept, though past their time on arrival */
  uint64_t mistimed;                                        /* far from the sender's clock, so timed by arrival */
  uint64_t malformed;                                       /* messages */
  uint64_t evicted;                                         /* entities */
} tl_animation_buffer_stats;

/* The only call that allocates. `options` may be NULL. */
TL_API tl_status tl_animation_buffer_create(const tl_animation_buffer_options *options, tl_animation_buffer **buffer,
                                            tl_error *error);
TL_API void tl_animation_buffer_destroy(tl_animation_buffer *buffer);

/* A packet that is dropped is counted, and is no error. */
TL_API tl_status tl_animation_buffer_push(tl_animation_buffer *buffer, const tl_anim_packet *packet, double now,
                                          tl_error *error);

/* A packet (20 bytes) or a batch (10 + 20n). Anything else is TL_INVALID, and only counts as malformed. */
TL_API tl_status tl_animation_buffer_receive(tl_animation_buffer *buffer, const uint8_t *bytes, size_t size, double now,
                                             tl_error *error);

/* Releases the oldest packet whose time has come, or returns false. */
TL_API bool tl_animation_buffer_pop(tl_animation_buffer *buffer, double now, tl_anim_packet *packet,
                                    tl_animation_change *change);

/* The entity's last released packet; false if there is none. */
TL_API bool tl_animation_buffer_current(const tl_animation_buffer *buffer, uint64_t entity, tl_anim_packet *packet);

/* tl_animation_buffer_clear forgets one entity. The other forgets all entities and the sender's clock. Both keep the
 * statistics. */
TL_API void tl_animation_buffer_clear(tl_animation_buffer *buffer, uint64_t entity);
TL_API void tl_animation_buffer_clear_all(tl_animation_buffer *buffer);

/* Lasts until the next call on the buffer. */
TL_API const tl_animation_buffer_stats *tl_animation_buffer_statistics(tl_animation_buffer *buffer);

#endif
