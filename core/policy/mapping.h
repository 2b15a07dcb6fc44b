/* A policy's mappings, by kind and animation layer. */
#pragma once

#include "policy/rules.h"

static inline tl_mapping *tl_mapping_of(const tl_rules *rules, const tl_kind *kind, unsigned layer) {
  return &rules->mappings[kind->first_animation + layer];
}
