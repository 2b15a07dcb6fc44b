/* Chooses an animation layer's base state from a list of rules. It needs only an entity's lanes and its speed, so a
 * client that predicts does it as its host does. Tiers use the same conditions. */
#pragma once

#include "schema/value.h"

/* A speed is kept this long before a lower one replaces it, so that a stall of a tick or two is not a stop. */
#define TL_LINGER_SECONDS 0.1

/* One value or range that a `when` accepts for a field. A `when` holds if each of its fields meets some condition. */
typedef struct tl_condition {
  uint32_t field;
  int64_t low, high; /* in steps */
  uint64_t bits;     /* for flags, instead of the range: one of these must be set */
  tl_blob *text;     /* for a string, instead of the range */
} tl_condition;
typedef TL_ARRAY(tl_condition) tl_when;

bool tl_when_holds(const tl_when *conditions, const tl_kind *kind, const tl_lane *lanes);
void tl_when_destroy(const tl_when *conditions);

typedef struct tl_mapping_rule {
  tl_when conditions;
  double faster_than;
  uint8_t state;
} tl_mapping_rule;

/* How one animation layer's base state is chosen. With neither rules nor a function, the game sets it. */
typedef struct tl_mapping {
  TL_ARRAY(tl_mapping_rule) rules;
  double hysteresis; /* the share by which speed must fall below a threshold to leave its state */
  bool is_function, reads_speed;
  bool overrides; /* it replaces a state that the game has set */
  /* Whether it has replaced such a state yet, and whether the host has logged that. */
  enum { TL_NO_DISCARD, TL_DISCARD_UNLOGGED, TL_DISCARD_LOGGED } discard;
  uint64_t fields_read; /* by the function, so far; on a client, by the rules */
} tl_mapping;

/* Releases the array too, which may be NULL. */
void tl_mappings_destroy(tl_mapping *mappings, uint32_t count);

static inline bool tl_mapping_exists(const tl_mapping *mapping) { return mapping->rules.count || mapping->is_function; }

/* The state of the first rule that matches, or 0. Smooth lanes are in fine steps, as the world has them. */
static inline uint8_t tl_mapping_match(const tl_mapping *mapping, const tl_kind *kind, const tl_lane *lanes,
                                       double speed) {
  for (const tl_mapping_rule *rule = mapping->rules.items; rule < mapping->rules.items + mapping->rules.count; rule++)
    if (speed > rule->faster_than && tl_when_holds(&rule->conditions, kind, lanes)) return rule->state;
  return 0;
}

/* Hysteresis: a state stays for as long as this speed would still choose it. */
static inline double tl_mapping_lenient_speed(const tl_mapping *mapping, double speed) {
  return speed / (1 - mapping->hysteresis);
}

/* The base state that follows `base`. */
static inline uint8_t tl_mapping_choose(const tl_mapping *mapping, const tl_kind *kind, const tl_lane *lanes,
                                        double speed, uint8_t base) {
  uint8_t state = tl_mapping_match(mapping, kind, lanes, speed);
  bool stays =
      state == base || tl_mapping_match(mapping, kind, lanes, tl_mapping_lenient_speed(mapping, speed)) == base;
  return stays ? base : state;
}
