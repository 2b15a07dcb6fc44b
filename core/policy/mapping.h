/* Chooses an animation layer's base state from a list of rules. It needs only an entity's lanes and its speed. */
#pragma once

#include "policy/rules.h"

static inline tl_mapping *tl_mapping_of(const tl_rules *rules, const tl_kind *kind, unsigned layer) {
  return &rules->mappings[kind->first_animation + layer];
}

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
