/* Calls a running policy's functions for the replicator. */
#include "lua_support/values.h"
#include "policy/policy.h"
#include "uv/loop.h"

typedef struct call {
  tl_policy *policy;
  const tl_link_facts *link;
  tl_throttle throttle;
  unsigned verdict; /* or an animation state */
} call;

bool tl_policy_run(tl_policy *policy, lua_CFunction function, void *argument) {
  if (policy->has_failed && policy->has_fallback) return false;
  policy->calls++;
  tl_error later_failure;
  double start = policy->is_timed ? tl_now() : 0;
  tl_watch_memory();
  bool has_passed = tl_sandbox_call(policy->sandbox, function, argument, policy->call_fuel,
                                    policy->has_failed ? &later_failure : &policy->failure) == TL_OK;
  if (policy->is_timed) policy->seconds += tl_now() - start;
  policy->rules->time_spent += (double)tl_sandbox_burnt(policy->sandbox) / (double)policy->call_fuel;
  /* The machine's want of memory is not the policy's fault, and may be over by the next tick. */
  policy->is_starved = !has_passed && tl_memory_ran_out();
  if (policy->is_starved) policy->rules->time_spent += 1;
  policy->has_failed |= !has_passed && !policy->is_starved;
  return has_passed;
}

static int call_classify(lua_State *L) {
  call *c = lua_touserdata(L, 1);
  lua_rawgeti(L, LUA_REGISTRYINDEX, c->policy->subjects);
  lua_rawgeti(L, LUA_REGISTRYINDEX, c->policy->classify);
  for (int which = 1; which <= TL_SUBJECTS; which++) lua_rawgeti(L, 2, which);
  lua_call(L, TL_SUBJECTS, 1);
  c->verdict = lua_isinteger(L, -1) ? (unsigned)lua_tointeger(L, -1) - 1
               : lua_isnil(L, -1)   ? TL_CLASSIFY_NONE
                                    : TL_NO_TIER;
  return 0;
}

static unsigned classify(void *context, tl_question *question) {
  call c = {.policy = context};
  c.policy->question = question;
  bool has_passed = tl_policy_run(c.policy, call_classify, &c);
  c.policy->question = NULL;
  return has_passed ? c.verdict : c.policy->has_fallback || c.policy->is_starved ? TL_CLASSIFY_WAIT : TL_NO_TIER;
}

unsigned tl_policy_trace_classify(tl_policy *policy, tl_question *question, char line[TL_PLACE_MAX]) {
  call c = {.policy = policy};
  question->read_count = 0;
  policy->question = question;
  bool has_passed = tl_sandbox_trace(policy->sandbox, call_classify, &c, policy->call_fuel, line, NULL) == TL_OK;
  policy->question = NULL;
  return has_passed ? c.verdict : TL_NO_TIER;
}

const char *tl_policy_place(const tl_policy *policy, unsigned part) {
  return policy->sandbox ? tl_sandbox_listed(policy->sandbox, policy->places, part + 1) : NULL;
}

static int call_mapping(lua_State *L) {
  call *c = lua_touserdata(L, 1);
  const tl_question *question = c->policy->question;
  lua_rawgeti(L, LUA_REGISTRYINDEX, c->policy->subjects);
  lua_rawgeti(L, LUA_REGISTRYINDEX, c->policy->mappings);
  lua_rawgeti(L, -1, question->world->entities.items[question->entities[TL_OF_ENTITY]].kind + 1);
  lua_getfield(L, -1, "choose");
  lua_rawgeti(L, 2, TL_OF_ENTITY + 1);
  lua_call(L, 1, 1);
  c->verdict = (unsigned)lua_tointeger(L, -1);
  return 0;
}

static void choose_animation(void *context, tl_question *question, double speed, uint8_t *state) {
  call c = {.policy = context};
  c.policy->question = question;
  c.policy->speed = &speed;
  if (tl_policy_run(c.policy, call_mapping, &c)) *state = (uint8_t)c.verdict;
  c.policy->question = NULL;
  c.policy->speed = NULL;
}

static int call_throttle(lua_State *L) {
  call *c = lua_touserdata(L, 1);
  lua_rawgeti(L, LUA_REGISTRYINDEX, c->policy->throttle);
  lua_createtable(L, 0, 4);
  tl_lua_set_number(L, "rtt", c->link->rtt);
  tl_lua_set_number(L, "loss", c->link->loss);
  tl_lua_set_number(L, "jitter", c->link->jitter);
  tl_lua_set_string(L, "role", c->link->role);
  lua_createtable(L, 0, 3);
  tl_lua_set_integer(L, "id", c->link->client);
  tl_lua_set_string(L, "role", c->link->role);
  tl_lua_set_string(L, "identity", c->link->identity);
  lua_call(L, 2, 1);
  tl_policy_read_throttle(L, &c->throttle);
  return 0;
}

/* If it fails with nothing to go back to, the client keeps the throttle that it has. */
static bool choose_throttle(void *context, const tl_link_facts *link, tl_throttle *throttle) {
  call c = {.policy = context, .link = link};
  if (!tl_policy_run(c.policy, call_throttle, &c)) return !c.policy->has_fallback;
  *throttle = c.throttle;
  return true;
}

/* Pops what it refers to; LUA_REFNIL if the table has no such function. */
static int refer_to(lua_State *L, const char *name) {
  lua_getfield(L, -1, name);
  return luaL_ref(L, LUA_REGISTRYINDEX);
}

void tl_policy_bind(lua_State *L, tl_policy *policy) {
  policy->classify = refer_to(L, "classify");
  policy->places = refer_to(L, "places");
  policy->sections = refer_to(L, "sections");
  policy->throttle = refer_to(L, "choose_throttle");
  lua_getfield(L, -1, "animation");
  policy->mappings = refer_to(L, "kinds");
  lua_pop(L, 1);
  tl_policy_push_subjects(L, policy);
  policy->subjects = luaL_ref(L, LUA_REGISTRYINDEX);
  policy->rules->context = policy;
  policy->rules->choose_animation = choose_animation;
  if (policy->classify != LUA_REFNIL) policy->rules->classify = classify;
  if (policy->throttle != LUA_REFNIL) policy->rules->choose_throttle = choose_throttle;
}
