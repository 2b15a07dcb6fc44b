/* One loaded version of a policy: its compiled rules, and the sandbox that holds its Lua functions. */
#pragma once

#include "policy/rules.h"
#include "policy/sandbox.h"
#include "tidelock/host.h"

typedef struct tl_policy {
  tl_rules *rules;
  tl_sandbox *sandbox; /* NULL with no policy file */
  int64_t call_fuel;
  uint64_t version, calls;
  int classify, throttle, mappings, writes, conflicts, subjects, places; /* references in the sandbox's registry */
  int sections;           /* a reference to the list of the sections that the policy has */
  tl_policy_query *query; /* while `classify` or an animation function runs */
  const double *speed;    /* while an animation function runs */
  /* After a failure, a policy with an earlier version to fall back to gives no more answers. One without hides the
   * entities that `classify` fails on. */
  bool has_fallback, has_failed;
  bool is_out_of_memory; /* the last call failed because the process had no memory */
  bool is_timed;         /* each call adds its duration to `seconds` */
  double seconds;
  tl_error failure;
  tl_bytes warnings; /* not yet logged, each ended by a zero */
} tl_policy;

/* policy.c */

/* With no path, everything is sent exactly. Loading touches nothing shared, so it may run on any thread. Even on
 * failure there may be a policy to destroy, whose sandbox knows the files that were read. */
tl_status tl_policy_load(const char *path, const tl_schema *schema, double tick_rate, bool predicts,
                         tl_policy_limits limits, tl_policy **policy, tl_error *error);

/* As tl_policy_load, but from the files that a recording holds, with no use of the disk. */
tl_status tl_policy_load_given(const tl_policy_file *files, size_t count, const tl_schema *schema, double tick_rate,
                               tl_policy_limits limits, tl_policy **policy, tl_error *error);
void tl_policy_destroy(tl_policy *policy);
void tl_policy_warn(tl_policy *policy, const char *text);

/* Adds the paths of a policy's files to the `count` in `paths`, leaving out any that are there already, and returns the
 * new count. `policy` may be NULL. */
enum { TL_POLICY_PATHS_MAX = 256 };
size_t tl_policy_add_paths(const tl_policy *policy, const char *paths[TL_POLICY_PATHS_MAX], size_t count);

/* Pushes the schema as the list of kinds that compile.lua takes. */
void tl_policy_push_schema(lua_State *L, const tl_schema *schema);

/* check.c: appends every problem to `findings`, each as "file:line: text" and a zero, and perhaps twice. A schema that
 * `is_guess` only lends its one kind's position and animation to the kinds that the policy names. */
tl_status tl_policy_check(const char *path, const tl_schema *schema, bool is_guess, tl_memory *memory,
                          tl_bytes *findings, tl_error *error);

/* calls.c. A value that a policy's function returns lasts until the next call on that policy. */

/* Takes the functions from the compiled policy on top of the stack, and sets the callbacks of the rules. */
void tl_policy_bind(lua_State *L, tl_policy *policy);

/* Pops a checked table, and stores each key of its section, or the key's default, as core/policy/keys.c says. */
void tl_policy_read_keys(lua_State *L, const char *section, void *target);

/* Where a part of the policy is written, as "file:line"; NULL if the policy lacks it. A tier goes by its number. */
enum { TL_PLACE_THROTTLE = TL_TIERS_MAX, TL_PLACE_VIEWS /* + the kind */ };
const char *tl_policy_place(const tl_policy *policy, unsigned part);

/* Calls `classify` at no cost to the tick, and gives the last line that it ran. A failure returns TL_NO_TIER. */
unsigned tl_policy_trace_classify(tl_policy *policy, tl_policy_query *query, char line[TL_PLACE_MAX]);

/* Calls the conflict function of a kind's field, or with TL_NO_FIELD of the whole kind. `merged` is set for TL_MERGED,
 * and may be a map of maps. False if the function failed; the policy's `failure` then says why. */
bool tl_policy_resolve(tl_policy *policy, const tl_kind *kind, int field, const tl_contender *held,
                       const tl_contender *incoming, tl_outcome *outcome, tl_value *merged);

/* Calls a kind's `check`. `entity` is NULL for a spawn. If it accepts, `fields` and `count` become what to write. */
bool tl_policy_check_write(tl_policy *policy, const tl_kind *kind, const tl_state *entity, const tl_client_info *client,
                           const tl_field_value **fields, size_t *count);
