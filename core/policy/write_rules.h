/* The part of a compiled policy that says what clients may write, and how conflicting writes are resolved. */
#pragma once

#include "policy/conflict.h"
#include "schema/schema.h"

typedef struct tl_field_authority {
  tl_strategy strategy;
  double low[TL_WIDTH_MAX], high[TL_WIDTH_MAX]; /* bounds on what a client may write, by component */
} tl_field_authority;

typedef struct tl_kind_authority {
  tl_strategy strategy;   /* of the kind as a whole, which only peers use */
  uint64_t named_fields;  /* a bit for each field that has a strategy of its own */
  uint64_t writable;      /* a bit for each field */
  double max_speed, rate; /* 0 for no limit */
  uint32_t spawn_max;     /* alive at once, for one client */
  bool has_rule, has_check, is_shared, is_requestable, despawns_on_leave;
  tl_field_authority *fields;
} tl_kind_authority;

typedef struct tl_priority {
  char name[128]; /* a role, a peer's name, or "host" */
  double priority;
} tl_priority;

typedef struct tl_authority_rules {
  tl_kind_authority *kinds; /* NULL with no policy file */
  TL_ARRAY(tl_priority) priorities;
  int64_t window; /* in nanoseconds */
  uint32_t kick_after;
} tl_authority_rules;

static inline double tl_priority_of(const tl_authority_rules *rules, const char *name) {
  for (uint32_t i = 0; i < rules->priorities.count; i++)
    if (!strcmp(rules->priorities.items[i].name, name)) return rules->priorities.items[i].priority;
  return 0;
}
