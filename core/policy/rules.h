/* A policy, compiled: what the replicator reads on its hot path. */
#pragma once

#include "link/pacer.h"
#include "policy/classify_cache.h"
#include "policy/write_rules.h"
#include "protocol/keyframe.h"
#include "schema/clips.h"

enum { TL_TICK_PARTS = 256 }; /* periods are in parts of a tick, so that any rate comes out true */

/* An entity enters a view at its edge, and leaves it at the edge plus the margin. */
typedef struct tl_view {
  enum { TL_VIEW_ALL, TL_VIEW_RADIUS, TL_VIEW_BOX } shape;
  double reach[3]; /* the radius, or half the box */
  double margin;
} tl_view;

/* How one tier treats one field of one kind. */
typedef struct tl_precision {
  double tolerance; /* in steps; 0 is exact */
  uint16_t glide_grain, step_grain;
  float per_tolerance; /* tolerances in a fine step; very many if exact */
} tl_precision;

/* One value or range that a tier accepts of a field. A tier needs one met for each field that has any. */
typedef struct tl_condition {
  uint32_t field;
  int64_t low, high; /* in steps */
  uint64_t bits;     /* of flags, instead: any of these */
  tl_blob *text;     /* of a string, instead */
} tl_condition;
typedef TL_ARRAY(tl_condition) tl_when;

/* How one tier treats one kind. */
typedef struct tl_plan {
  bool matches;
  uint64_t immediate; /* fields whose change does not wait for the rate */
  tl_precision *precisions;
  tl_when conditions;
} tl_plan;

typedef struct tl_tier {
  char name[TL_NAME_MAX + 1];
  double within_squared; /* infinite where there is no bound */
  double leave_squared;  /* that bound for an entity that is in the tier */
  double weight;         /* 0 until tl_rules_finish, unless the policy gave one */
  int64_t period;
  enum { TL_OWNED_OR_NOT, TL_OWNED, TL_NOT_OWNED } owned; /* by the client that looks */
  enum { TL_KEEP_NOT, TL_KEEP_FROZEN, TL_KEEP_LIVE } keep;
  bool always, is_fallback;
  uint8_t level;  /* of the grid, with `always`; TL_LEVELS if it needs none */
  tl_plan *plans; /* by kind */
} tl_tier;

/* How far a client searches one level of the grid. */
typedef struct tl_level {
  double reach;            /* across the ground */
  double farthest_squared; /* in any direction */
} tl_level;

/* What decides from how far one kind is seen. */
typedef struct tl_scope {
  uint32_t always, conditional; /* tiers for it that have `always`, and a `when` */
  uint64_t smooth_tested;       /* fields, by a `when` */
  uint8_t level;                /* of its view */
  bool freezes;                 /* a tier with `keep = true` may take it */
} tl_scope;

typedef struct tl_mapping_rule {
  tl_when conditions;
  double faster_than;
  uint8_t state;
} tl_mapping_rule;

/* How one kind's base animation state is chosen. With neither rules nor a function, the game sets it. */
typedef struct tl_mapping {
  TL_ARRAY(tl_mapping_rule) rules;
  double hysteresis; /* a share of the speed */
  bool is_function, reads_speed;
  bool yields; /* it leaves alone an entity whose animation the game has set */
  enum { TL_NO_DISCARD, TL_DISCARD_UNTOLD, TL_DISCARD_TOLD } discard; /* of a state that the game set */
  uint64_t fields_read;                                               /* by the function, so far */
} tl_mapping;

/* The mapping functions of one tick stop at this much `time_spent`. */
#define TL_MAPPING_SHARE 0.5

typedef struct tl_link_facts {
  tl_client_id client;
  const char *role, *identity;
  double rtt, loss, jitter;
} tl_link_facts;

typedef struct tl_rules {
  tl_memory memory;
  const tl_schema *schema;
  double tick_rate;
  tl_view *views;   /* by kind */
  tl_scope *scopes; /* likewise */
  uint32_t tier_count;
  tl_tier tiers[TL_TIERS_MAX];
  tl_throttle throttle;
  tl_authority_rules authority;
  bool predicts;                   /* the host has a step, so each avatar goes to its client exactly, every tick */
  uint8_t avatar_tier;             /* for that; set by tl_rules_finish */
  double snap_distance, fade_time; /* a predicted position's error: beyond the first it snaps, else it fades */
  double rewind_max;               /* seconds */
  tl_clip_library clip_library;
  tl_mapping *mappings; /* by kind */
  bool has_mappings, has_untold_discard;

  /* The policy's functions, if it has them. Each adds to `time_spent`, and may put off its answer. */
  void *context;
  unsigned (*classify)(void *context, tl_question *question);
  bool (*choose_throttle)(void *context, const tl_link_facts *link, tl_throttle *throttle);
  void (*choose_animation)(void *context, tl_question *question, double speed, uint8_t *state);
  double time_spent; /* on this tick, as a share of what a tick allows */
  tl_classify_cache classify_cache;
  /* By kind: discrete fields whose change may alter who sees the entity, and what it sees as an avatar. */
  uint64_t (*watched)[2];
  bool rereads;      /* `classify` has read a smooth field, so views need their routine refresh */
  bool tests_smooth; /* a `when` names one */

  /* Set by tl_rules_finish: */
  int64_t refresh_ticks;
  double heaviest;
  int64_t fastest_period;
  uint32_t level_count;
  tl_level levels[TL_LEVELS];
  bool shows_owned, shows_owned_within; /* a tier has `owned` and `always`; and `within` too */
  bool has_view, uses_distance, view_decides_alone;
  double leap; /* a longer move in one tick has views revised at once */
} tl_rules;

/* No view and no tiers. NULL when out of memory. */
tl_rules *tl_rules_create(const tl_schema *schema, double tick_rate);
void tl_rules_destroy(tl_rules *rules);

/* A tier for every kind, at any distance, exact, every tick. NULL when out of memory; the last place is kept free. */
tl_tier *tl_rules_add_tier(tl_rules *rules, const char *name);
void tl_tier_set_rate(const tl_rules *rules, tl_tier *tier, double rate);

/* In the field's own unit, or degrees for a quaternion. False if the field's type has no distance. */
bool tl_tier_set_tolerance(tl_tier *tier, const tl_kind *kind, unsigned field, double tolerance);

/* Takes over the condition's text. False when out of memory. */
bool tl_tier_add_condition(tl_rules *rules, tl_tier *tier, const tl_kind *kind, tl_condition condition);

bool tl_when_holds(const tl_when *conditions, const tl_kind *kind, const tl_lane *lanes);

/* Adds a tier for whatever the others leave out. False when out of memory. */
bool tl_rules_finish(tl_rules *rules);

/* reach.c: the last step of that */
void tl_rules_measure_reach(tl_rules *rules);

static inline uint32_t tl_whole_ticks(int64_t period) {
  return (uint32_t)((period + TL_TICK_PARTS - 1) / TL_TICK_PARTS);
}

/* Clients take turns for the routine refresh of their views. */
static inline int64_t tl_ticks_since_refresh(const tl_rules *rules, int64_t tick, tl_client_id client) {
  return (int64_t)(((uint64_t)tick + client) % (uint64_t)rules->refresh_ticks);
}

/* A slot keeps the number of an earlier policy's tier until it is next reviewed. */
static inline const tl_tier *tl_tier_at(const tl_rules *rules, unsigned tier) {
  return &rules->tiers[tier < rules->tier_count ? tier : rules->tier_count - 1];
}
