/* One version of a policy: its compiled rules, and the sandbox that holds its functions. */
#pragma once

#include "policy/rules.h"
#include "policy/sandbox.h"

typedef struct tl_policy {
  tl_rules *rules;
  tl_sandbox *sandbox;
  int64_t call_fuel;
  uint64_t version, calls;
  int classify, throttle, mappings, writes, conflicts, subjects, places; /* references in the sandbox's registry */
  int sections;          /* likewise: the names of those that the policy has */
  tl_question *question; /* while `classify` or a mapping runs */
  const double *speed;   /* while a mapping runs */
  /* With an earlier version to go back to, a failure puts off all answers until then; with none, it hides. */
  bool has_fallback, has_failed;
  bool is_starved; /* the last call failed because the machine had no memory */
  bool is_timed;   /* then each call adds to `seconds` */
  double seconds;
  tl_error failure;
  tl_bytes warnings; /* not yet logged, each ended by a zero */
} tl_policy;

/* With no path, everything is sent exactly. It touches nothing shared, so it may run on any thread. Even on failure
 * there may be a policy to destroy, whose sandbox knows the files that were read. */
tl_status tl_policy_load(const char *path, const tl_schema *schema, double tick_rate, bool predicts,
                         tl_policy_limits limits, tl_policy **policy, tl_error *error);

/* Likewise from a recording's files, with no use of the disk. */
tl_status tl_policy_load_given(const tl_policy_file *files, size_t count, const tl_schema *schema, double tick_rate,
                               tl_policy_limits limits, tl_policy **policy, tl_error *error);
void tl_policy_destroy(tl_policy *policy);
void tl_policy_warn(tl_policy *policy, const char *text);
void tl_policy_push_schema(lua_State *L, const tl_schema *schema);

/* check.c: appends every problem to `findings`, each as "file:line: text" and a zero, and perhaps twice. A schema that
 * `is_guess` only lends its one kind's position and animation to the kinds that the policy names. */
tl_status tl_policy_check(const char *path, const tl_schema *schema, bool is_guess, tl_memory *memory,
                          tl_bytes *findings, tl_error *error);

/* rules.c: these read the table on top of the stack, as compile.lua gives it */
void tl_policy_read_rules(lua_State *L, tl_rules *rules);
void tl_policy_read_throttle(lua_State *L, tl_throttle *throttle);
tl_condition tl_policy_read_condition(lua_State *L, tl_rules *rules, const tl_kind *kind, uint32_t f);
double tl_policy_number(lua_State *L, const char *name, double fallback);
bool tl_policy_flag(lua_State *L, const char *name);

/* animation.c: likewise */
void tl_policy_read_animation(lua_State *L, tl_rules *rules);

/* calls.c: the first calls into a running policy, meters it and notes a failure; the second takes its functions */
bool tl_policy_run(tl_policy *policy, lua_CFunction function, void *argument);
void tl_policy_bind(lua_State *L, tl_policy *policy);

/* Where a part of the policy stands, as "file:line"; NULL if it has none. A tier goes by its number. */
enum { TL_PLACE_THROTTLE = TL_TIERS_MAX, TL_PLACE_VIEWS /* + the kind */ };
const char *tl_policy_place(const tl_policy *policy, unsigned part);

/* Asks `classify` at no cost to the tick, and gives the last line that it ran. A failure hides. */
unsigned tl_policy_trace_classify(tl_policy *policy, tl_question *question, char line[TL_PLACE_MAX]);

/* subjects.c: above the compiled policy, pushes a table of what `classify` is given, by subject from 1 */
void tl_policy_push_subjects(lua_State *L, tl_policy *policy);
