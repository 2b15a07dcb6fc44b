/* A compiled policy: the views, tiers, throttle, animation mappings and write rules that the server reads on each
 * tick. bindings/policy fills it in from a Lua file, by the table in keys.c. */
#pragma once

#include "link/pacer.h"
#include "policy/classify_cache.h"
#include "policy/conflict.h"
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
typedef struct tl_tier_field {
  double tolerance;         /* in steps; 0 is exact */
  float per_tolerance;      /* one fine step as a share of the tolerance, or of half a step if it is exact */
  uint16_t whole_tolerance; /* as a keyframe's form has it */
} tl_tier_field;

/* How one tier treats one kind. */
typedef struct tl_tier_kind {
  bool matches;
  uint64_t immediate; /* fields whose change does not wait for the rate */
  uint64_t tolerant;  /* fields with a tolerance of a whole step or more */
  tl_tier_field *fields;
  tl_when conditions;
} tl_tier_kind;

typedef struct tl_tier {
  char name[TL_NAME_MAX + 1];
  double within_squared; /* the distance at which an entity enters the tier; infinite if there is no bound */
  double leave_squared;  /* the distance at which it leaves again */
  double weight;         /* 0 until tl_rules_finish, unless the policy gave one */
  int64_t period;        /* between updates, in TL_TICK_PARTS */
  enum { TL_NOT_OWNED, TL_OWNED, TL_OWNED_OR_NOT } owned; /* by the viewer's client: the key is false, true or absent */
  enum { TL_KEEP_NOT, TL_KEEP_FROZEN, TL_KEEP_LIVE } keep; /* the key is false, true or "live" */
  bool always;
  bool is_fallback;    /* added for the kinds that none of the policy's tiers takes */
  uint8_t level;       /* of the grid, with `always`; TL_LEVELS if it needs none */
  tl_tier_kind *kinds; /* by kind */
} tl_tier;

/* How far a client searches one level of the grid. */
typedef struct tl_level {
  double reach;            /* across the ground */
  double farthest_squared; /* in any direction */
} tl_level;

/* What decides the distance at which one kind is relevant. */
typedef struct tl_kind_relevance {
  uint32_t always;        /* a bit for each of the kind's tiers that has `always` */
  uint32_t conditional;   /* a bit for each of the kind's tiers that has a `when` */
  uint64_t smooth_tested; /* the smooth fields that a `when` tests */
  uint8_t level;          /* of the grid, for the kind's view */
  bool freezes;           /* a tier with `keep = true` may take the kind */
} tl_kind_relevance;

/* The mapping functions of one tick stop at this much `time_spent`. */
#define TL_MAPPING_SHARE 0.5

/* What clients may write to one field, and how conflicting writes to it are resolved. */
typedef struct tl_field_authority {
  tl_strategy strategy;
  double low[TL_WIDTH_MAX], high[TL_WIDTH_MAX]; /* bounds on what a client may write, by component */
} tl_field_authority;

/* One kind's entries in the policy's `writes` and `conflicts`. */
typedef struct tl_kind_authority {
  tl_strategy strategy;   /* of the kind as a whole, which only peers use */
  uint64_t named_fields;  /* a bit for each field that has a strategy of its own */
  uint64_t writable;      /* a bit for each field */
  double max_speed, rate; /* 0 for no limit */
  uint32_t spawn_max;     /* alive at once, for one client */
  bool has_rule, has_check, is_shared, is_requestable, despawns_on_leave;
  tl_field_authority *fields;
} tl_kind_authority;

/* Which entities of one kind a client predicts, beside its avatar. */
typedef struct tl_predicted_kind {
  bool is_named;
  uint8_t owned;         /* as a tier's */
  double within_squared; /* infinite if there is no bound */
  double leave_squared;
} tl_predicted_kind;

typedef struct tl_prediction_rules {
  tl_predicted_kind *kinds;    /* NULL if the policy names none */
  uint8_t missing_input;       /* a tl_missing_input */
  double catch_up;             /* seconds */
  char input[TL_NAME_MAX + 1]; /* the steady one, if the policy names it */
} tl_prediction_rules;

/* The kind of input that comes on every tick, or NULL. Unless the policy names it, it is the only one, or "move". */
static inline const tl_kind *tl_steady_input_of(const tl_prediction_rules *rules, const tl_schema *input_types) {
  if (!input_types) return NULL;
  if (!*rules->input && input_types->kinds.count == 1) return input_types->kinds.items;
  return tl_schema_find(input_types, *rules->input ? rules->input : "move");
}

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

/* What a policy's `throttle` function is given. */
typedef struct tl_throttle_input {
  tl_client_id client;
  const char *role, *identity;
  double rtt, loss, jitter;
} tl_throttle_input;

typedef struct tl_rules {
  tl_memory memory;
  const tl_schema *schema;
  double tick_rate;
  tl_view *views;                    /* by kind */
  tl_kind_relevance *kind_relevance; /* by kind */
  uint32_t tier_count;
  tl_tier tiers[TL_TIERS_MAX];
  tl_throttle throttle;
  tl_authority_rules authority;
  bool predicts;          /* the host has a step, so each avatar goes to its client exactly, every tick */
  uint8_t predicted_tier; /* of what clients predict; set by tl_rules_finish, to TL_TIERS_MAX if there is none */
  tl_prediction_rules prediction;
  double snap_distance; /* a prediction error larger than this is corrected at once */
  double fade_time;     /* the time constant with which a smaller error fades */
  double rewind_max;    /* seconds */
  tl_clip_library clip_library;
  tl_mapping *mappings; /* by layer, from each kind's `first_animation` */
  bool has_mappings, has_unlogged_discard;

  /* The policy's functions, if it has them. Each adds to `time_spent`, and may put off its answer. */
  void *context;
  unsigned (*classify)(void *context, tl_policy_query *query);
  bool (*choose_throttle)(void *context, const tl_throttle_input *link, tl_throttle *throttle);
  void (*choose_animation)(void *context, tl_policy_query *query, unsigned field, double speed, uint8_t *state);
  double time_spent; /* on this tick, as a share of what a tick allows */
  tl_classify_cache classify_cache;
  /* By kind, the discrete fields whose change may alter relevance: [TL_OF_ENTITY] for who sees the entity, and
   * [TL_OF_VIEWER] for what the entity sees as an avatar. */
  uint64_t (*watched)[2];
  bool classify_reads_smooth; /* `classify` has read a smooth field, so views need their routine refresh */
  bool tests_smooth;          /* a `when` tests a smooth field */

  /* Set by tl_rules_finish: */
  int64_t refresh_ticks; /* between two routine relevance scans for one client */
  double max_weight;     /* the largest weight of a tier */
  int64_t fastest_period;
  int64_t cycle; /* the ticks after which the periods of most tiers end together again */
  uint32_t level_count;
  tl_level levels[TL_LEVELS];
  bool shows_owned;        /* a tier has `owned` and `always` */
  bool shows_owned_within; /* such a tier has `within` too */
  bool has_view, uses_distance, view_decides_alone;
  double rescan_distance; /* a longer move in one tick starts a relevance scan at once */
} tl_rules;

/* Creates rules with no view and no tiers. NULL when out of memory. */
tl_rules *tl_rules_create(const tl_schema *schema, double tick_rate);
void tl_rules_destroy(tl_rules *rules);

/* Adds a tier that matches every kind at any distance, and sends it exactly on every tick. NULL when out of memory.
 * The caller must leave two of the TL_TIERS_MAX free, for tl_rules_finish. */
tl_tier *tl_rules_add_tier(tl_rules *rules, const char *name);
void tl_tier_set_rate(const tl_rules *rules, tl_tier *tier, double rate);

/* The tolerance is in the field's own unit, or degrees for a quaternion. A type with no distance ignores it. */
void tl_tier_set_tolerance(tl_tier *tier, const tl_kind *kind, unsigned field, double tolerance);

/* Takes over the condition's text. False when out of memory. */
bool tl_tier_add_condition(tl_rules *rules, tl_tier *tier, const tl_kind *kind, tl_condition condition);

/* Adds the default and predicted tiers if they are needed, and works out the remaining members. False when out of
 * memory. */
bool tl_rules_finish(tl_rules *rules);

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
