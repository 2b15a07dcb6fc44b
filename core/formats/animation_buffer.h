/* A moment is a time on the sender's clock, in seconds, with that clock's jumps taken out. */
#pragma once

#include "base/map.h"
#include "tidelock/animation_buffer.h"

#define TL_ANIMATION_DELAY 0.15
#define TL_ANIMATION_TIME_MAX 1e12
enum { TL_ANIMATION_DEPTH_MAX = 256, TL_ANIMATION_ENTITIES_MAX = 1 << 16 };

/* How far behind a packet can be and still be taken for one that the network held up. */
#define TL_STRAGGLER_SECONDS 10.0

/* Ties a timestamp to a time. */
typedef struct tl_stamp_mark {
  int64_t stamp;
  double time;
} tl_stamp_mark;

typedef struct tl_sender_clock {
  double delay;
  bool is_running, is_set, has_stray;
  double now, shift;    /* the caller's time plus the shift, which keeps it from going back */
  tl_stamp_mark origin; /* to a moment */
  tl_stamp_mark stray;  /* to its arrival, if the last timestamp was far off */
  /* The least that arrival has exceeded moment by, in this window and the one before. */
  double least, least_before, window_start;
  double newest, playhead; /* moments: the latest seen, and the latest that is due */
} tl_sender_clock;

typedef struct tl_timed_packet {
  tl_anim_packet packet;
  double moment;
  uint64_t arrival; /* a count, which orders equal moments */
} tl_timed_packet;

typedef struct tl_buffered_entity {
  uint64_t id;
  uint32_t place, count; /* in `order`; of `queue` */
  double due;            /* a moment; infinite when nothing waits */
  double heard_at, shown_at;
  struct tl_buffered_entity *quieter, *louder; /* a ring, by when they were heard */
  bool has_shown;
  uint16_t states_at_stamp; /* a bit for each that was released with the timestamp of `shown` */
  tl_timed_packet shown;
  tl_timed_packet *queue; /* oldest first */
} tl_buffered_entity;

struct tl_animation_buffer {
  tl_memory memory;
  uint32_t depth, max_entities;
  tl_sender_clock clock;
  tl_animation_buffer_stats stats;
  tl_map index; /* by id: 1 + the position in `entities` */
  tl_buffered_entity *entities;
  tl_buffered_entity **order; /* a heap by `due` of those in use, and then the others */
  tl_buffered_entity ring;    /* its `louder` is the quietest */
  tl_timed_packet *queues;
};

/* animation_buffer_clock.c. The first is false, and does nothing, for a time that is out of range. */
bool tl_sender_clock_advance(tl_sender_clock *clock, double now);
double tl_sender_clock_place(tl_sender_clock *clock, int64_t stamp, bool *is_mistimed);

/* animation_buffer_entities.c */
tl_buffered_entity *tl_buffered_find(const tl_animation_buffer *buffer, uint64_t id);

/* Finds or adds an entity that was just heard of. NULL if there is no room. */
tl_buffered_entity *tl_buffered_hear(tl_animation_buffer *buffer, uint64_t id);

/* After `due` or the head of the queue has changed. */
void tl_buffered_reorder(tl_animation_buffer *buffer, tl_buffered_entity *entity);
