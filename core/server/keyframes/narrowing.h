/* A track may hold an entity's position and facing to less than its tier's tolerances, so that the errors along a chain
 * of parents stay within a child's. interest/error_budget.h decides by how much. */
#pragma once

#include "policy/rules.h"

/* How many eighths of a halving each tolerance loses. Few values, so that viewers still share tracks. */
typedef struct tl_narrowing {
  uint8_t position, orientation;
} tl_narrowing;

static inline bool tl_is_narrowed(tl_narrowing narrowing) {
  uint16_t both;
  return memcpy(&both, &narrowing, sizeof both), both;
}

static inline bool tl_is_same_narrowing(tl_narrowing a, tl_narrowing b) {
  return a.position == b.position && a.orientation == b.orientation;
}

/* The least narrowing that brings a field's tolerance to `most` steps or under. */
uint8_t tl_narrowing_to(const tl_field *field, double tolerance, double most);

/* In steps; 0 is exact. */
double tl_narrowed_tolerance(const tl_field *field, double tolerance, uint8_t narrowing);

/* Room for a narrowed copy of a tier's settings for one kind. It has only the smooth fields. */
typedef struct tl_narrowed {
  tl_tier_kind settings;
  tl_tier_field fields[TL_FIELDS_MAX];
} tl_narrowed;

const tl_tier_kind *tl_narrow(const tl_tier_kind *settings, const tl_kind *kind, tl_narrowing narrowing,
                              tl_narrowed *room);
