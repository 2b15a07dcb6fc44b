/* A keyframe: an entity's state at one tick as one audience may see it, with what predicts the ticks after.
 * It describes itself, so a client needs no copy of the policy. */
#pragma once

#include "schema/schema.h"

/* How a smooth field goes on from a keyframe. */
typedef enum tl_mode {
  TL_RESTING,  /* exact, and not moving */
  TL_STEPPING, /* another keyframe follows within the period and a tick */
  TL_GLIDING   /* it has a velocity for dead reckoning */
} tl_mode;

enum {
  TL_TIERS_MAX = 32,
  TL_TOLERANCE_MAX = 32767,
  TL_VELOCITY_MAX = 1 << 30,
  TL_GLIDE_TICKS_MAX = 1 << 15,
  TL_PERIOD_MAX = 1 << 20,
  TL_HINT_SHIFT = 3 /* a stepping field's velocity is in grains per 8 ticks */
};

/* The precision and mode of one smooth field. */
typedef struct tl_form {
  uint16_t tolerance; /* the tier's, in whole steps */
  uint8_t mode;
  uint8_t moving; /* a bit for each lane that is a multiple of the grain. The others are exact, and stand still. */
} tl_form;

/* The multiple of steps in which a field's moving lanes are sent. A step is as coarse as the tolerance allows, while a
 * glide leaves some of it for drift. */
TL_INLINE int64_t tl_grain(tl_form form) {
  /* In 64ths of the tolerance, by which lanes move: 2 / sqrt(their number) for a step. */
  static const uint8_t shares[2][16] = {{0, 128, 128, 90, 128, 90, 90, 73, 128, 90, 90, 73, 90, 73, 73, 64},
                                        {0, 64, 64, 48, 64, 48, 48, 48, 64, 48, 48, 48, 48, 48, 48, 48}};
  unsigned glides = form.mode == TL_GLIDING;
  return tl_max((form.tolerance * shares[glides][form.moving] + 32 * glides) >> 6, 1);
}

typedef struct tl_keyframe {
  uint32_t references;
  uint8_t lasted; /* on a host: the ticks from its own until `newer` was made, or UINT8_MAX for any more */
  uint8_t place;  /* on a host: in its pool */
  uint16_t kind;
  int64_t tick;
  struct tl_keyframe *newer; /* on a host, the next in its track's log */
  uint32_t period;           /* the tier's, in whole ticks */
  uint8_t tier, audience;
  bool glides : 1, steps : 1; /* some field does; on a host only */
  bool is_backdated : 1;      /* a host made it a tick after its own */
  uint8_t sharpness; /* on a host: how abruptly the velocity has just changed, in tolerances a quarter of a second */
  int64_t jumped;    /* the tick of the last spawn or teleport */
  tl_client_id owner;
  tl_id parent;
  uint64_t apart;  /* bulk fields that travel in the reliable stream, apart from the keyframe */
  tl_lane lanes[]; /* in whole steps; then a velocity for each smooth lane, then a form for each smooth field */
} tl_keyframe;

enum {
  TL_KEYFRAME_SIZE_MAX =
      sizeof(tl_keyframe) + TL_FIELDS_MAX * (TL_WIDTH_MAX * (sizeof(tl_lane) + sizeof(int32_t)) + sizeof(tl_form))
};

static inline size_t tl_keyframe_size(const tl_kind *kind) {
  size_t tail = kind->smooth_lanes * sizeof(int32_t) + kind->smooth_count * sizeof(tl_form);
  return sizeof(tl_keyframe) + kind->lane_count * sizeof(tl_lane) + (tail + 7) / 8 * 8;
}
static inline int32_t *tl_keyframe_velocities(const tl_keyframe *keyframe, const tl_kind *kind) {
  return (int32_t *)(keyframe->lanes + kind->lane_count);
}
static inline tl_form *tl_keyframe_forms(const tl_keyframe *keyframe, const tl_kind *kind) {
  return (tl_form *)(tl_keyframe_velocities(keyframe, kind) + kind->smooth_lanes);
}

static inline bool tl_keyframe_has_mode(const tl_keyframe *keyframe, const tl_kind *kind, tl_mode mode) {
  const tl_form *forms = tl_keyframe_forms(keyframe, kind);
  bool found = false;
  for (unsigned f = 0; f < kind->smooth_count; f++) found |= forms[f].mode == mode;
  return found;
}

/* Whether any of the first `lanes` smooth lanes has a velocity. */
static inline bool tl_keyframe_has_velocity(const tl_keyframe *keyframe, const tl_kind *kind, unsigned lanes) {
  bool found = false;
  for (unsigned i = 0; i < lanes; i++) found |= tl_keyframe_velocities(keyframe, kind)[i] != 0;
  return found;
}

static inline bool tl_keyframe_is_still(const tl_keyframe *keyframe, const tl_kind *kind) {
  return !tl_keyframe_has_mode(keyframe, kind, TL_STEPPING) && !tl_keyframe_has_mode(keyframe, kind, TL_GLIDING);
}

/* A gliding velocity is in grains per 2^shift ticks, which is a quarter to a half of a second. */
static inline unsigned tl_glide_shift(double tick_rate) { return tl_bit_length((uint64_t)tick_rate / 4); }

/* How far a gliding lane has gone after `age` ticks, in whole steps. */
static inline int64_t tl_glide(int32_t velocity, int64_t grain, int64_t age, unsigned shift) {
  return (velocity * grain * tl_min(age, TL_GLIDE_TICKS_MAX) + (((int64_t)1 << shift) >> 1)) >> shift;
}

static inline void tl_keyframe_release_blobs(const tl_keyframe *keyframe, const tl_kind *kind) {
  TL_EACH_BIT (f, kind->bulk) tl_blob_release(keyframe->lanes[kind->fields.items[f].lane].blob);
}

/* Whether two keyframes of an entity differ in a field that is not smooth, and that the audience of `b` sees. */
static inline bool tl_keyframe_differs_discretely(const tl_keyframe *a, const tl_keyframe *b, const tl_kind *kind) {
  TL_EACH_BIT (f, kind->visible[b->audience] & ~kind->smooth) {
    const tl_field *field = &kind->fields.items[f];
    const tl_lane *first = a->lanes + field->lane, *second = b->lanes + field->lane;
    if (kind->bulk >> f & 1 ? !tl_blob_equal(first->blob, second->blob) : first->number != second->number) return true;
  }
  return false;
}
