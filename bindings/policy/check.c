/* Finds all of a policy's problems with no host, through check.lua. Each trial of one of the policy's functions
 * is a call of its own, so that it has the fuel that it would have in a tick. */
#include "policy/policy.h"

#define CHECKER "policy.checker"

typedef struct policy_check {
  const tl_schema *schema;
  bool is_guess, is_over, lacks_memory;
  tl_memory *memory;
  tl_bytes *findings;
  tl_error failure;
  char last_line[TL_PLACE_MAX];
} policy_check;

static void add_finding(policy_check *c, const char *text) {
  c->lacks_memory |= !tl_append(c->memory, c->findings, text, strlen(text) + 1);
}

/* Gives "file:line" of the script that is reading a sample. luaL_where would cut a long path. */
static int where(lua_State *L) {
  lua_Debug frame;
  for (int level = 0; lua_getstack(L, level, &frame); level++)
    if (lua_getinfo(L, "Sl", &frame) && *frame.source == '@')
      return lua_pushfstring(L, "%s:%d", frame.source + 1, frame.currentline), 1;
  return 0;
}

static int begin(lua_State *L) {
  const policy_check *c = lua_touserdata(L, 1);
  tl_sandbox_push_trusted(L, "policy.check");
  tl_sandbox_run_script(L);
  tl_sandbox_seal(L);
  tl_policy_push_schema(L, c->schema);
  lua_pushboolean(L, c->is_guess);
  lua_pushcfunction(L, where);
  lua_call(L, 5, 1);
  lua_setfield(L, LUA_REGISTRYINDEX, CHECKER);
  return 0;
}

static void push_member(lua_State *L, const char *name) {
  tl_sandbox_push_trusted(L, "policy.check");
  lua_getfield(L, LUA_REGISTRYINDEX, CHECKER);
  lua_getfield(L, -1, name);
}

static int try_next(lua_State *L) {
  policy_check *c = lua_touserdata(L, 1);
  push_member(L, "try_next");
  lua_call(L, 0, 1);
  c->is_over = !lua_toboolean(L, -1);
  return 0;
}

static int note_failure(lua_State *L) {
  const policy_check *c = lua_touserdata(L, 1);
  push_member(L, "note_failure");
  lua_pushstring(L, c->failure.message), lua_pushstring(L, c->last_line);
  lua_call(L, 2, 0);
  return 0;
}

static int collect(lua_State *L) {
  policy_check *c = lua_touserdata(L, 1);
  push_member(L, "findings");
  for (int i = 1; lua_rawgeti(L, -1, i) == LUA_TSTRING; i++, lua_pop(L, 1)) add_finding(c, lua_tostring(L, -1));
  return 0;
}

/* The second pass allows undefined globals. It reports nothing unless the files then load. */
static tl_status run_pass(const char *path, policy_check *c, bool is_second, bool *has_begun, tl_error *error) {
  tl_sandbox *sandbox;
  tl_error fatal;
  tl_policy_limits limits = TL_POLICY_LIMITS;
  TL_TRY(tl_sandbox_create(path, limits, &sandbox, error));
  if (is_second) tl_sandbox_allow_undefined_globals(sandbox);
  tl_status status = tl_sandbox_call(sandbox, begin, c, limits.load_fuel, &fatal);
  *has_begun = status == TL_OK;
  while (status == TL_OK && !c->is_over)
    if (tl_sandbox_trace(sandbox, try_next, c, limits.call_fuel, c->last_line, &c->failure) != TL_OK)
      status = tl_sandbox_call(sandbox, note_failure, c, limits.load_fuel, &fatal);
  if (status != TL_OK && (*has_begun || !is_second)) add_finding(c, fatal.message);
  if (*has_begun && tl_sandbox_call(sandbox, collect, c, limits.load_fuel, &fatal) != TL_OK)
    add_finding(c, fatal.message);
  tl_sandbox_destroy(sandbox);
  return c->lacks_memory ? tl_fail_memory(error) : TL_OK;
}

tl_status tl_policy_check(const char *path, const tl_schema *schema, bool is_guess, tl_memory *memory,
                          tl_bytes *findings, tl_error *error) {
  policy_check c = {schema, is_guess, .memory = memory, .findings = findings};
  bool has_begun;
  TL_TRY(run_pass(path, &c, false, &has_begun, error));
  /* An undefined global stops the load, but need not hide the other problems. */
  return has_begun ? TL_OK : run_pass(path, &c, true, &has_begun, error);
}
