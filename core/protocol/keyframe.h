/* A keyframe: an entity's state at one tick as one audience may see it, with what predicts the ticks after.
 * It describes itself, so a client needs no copy of the policy. */
#pragma once

#include "schema/schema.h"

/* How a smooth field goes on from a keyframe. */
typedef enum tl_mode {
  TL_RESTING,  /* exact, and not moving */
  TL_STEPPING, /* a multiple of its grain; another keyframe follows within the period */
  TL_GLIDING   /* a multiple of its grain, with a velocity for dead reckoning */
} tl_mode;

enum {
  TL_TIERS_MAX = 32,
  TL_GRAIN_MAX = 65535,
  TL_VELOCITY_MAX = 1 << 30,
  TL_GLIDE_TICKS_MAX = 1 << 15,
  TL_PERIOD_MAX = 1 << 20,
  TL_HINT_SHIFT = 3 /* a stepping field's velocity is in grains per 8 ticks */
};

/* The precision and mode of one smooth field. */
typedef struct tl_form {
  uint16_t grain; /* in steps */
  uint16_t mode;
} tl_form;

typedef struct tl_keyframe {
  uint32_t references;
  uint32_t period; /* the tier's, in whole ticks */
  int64_t tick;
  int64_t jumped; /* the tick of the last spawn or teleport */
  tl_client_id owner;
  tl_id parent;
  uint64_t apart; /* bulk fields that travel in the reliable stream, apart from the keyframe */
  uint16_t kind;
  uint8_t tier, audience;
  bool glides;     /* some field is gliding */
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
