/* Calls the functions of a loaded policy: classify, throttle, animation rules, write checks and conflict strategies. */
#include "lua_support/values.h"
#include "policy/keys.h"
#include "policy/policy.h"
#include "uv/loop.h"

/* Keys in the sandbox's registry, which keep a function's converted answer alive until the next call. */
static const char SCRATCH[] = "policy.answer_scratch", ANSWER[] = "policy.answer", ANCHORS[] = "policy.answer_anchors";

/* Carries one call's arguments and results through tl_sandbox_call. Each sort of call uses a few of the members. */
typedef struct policy_call {
  tl_policy *policy;
  unsigned layer_field; /* of an animation function: the index of its field */
  unsigned result;      /* a tier, an animation state, a tl_outcome, or whether a write is accepted */
  const tl_throttle_input *link;
  tl_throttle throttle;
  const tl_kind *kind;
  int field;
  const tl_contender *contenders[2];
  tl_value merged;
  const tl_state *entity;
  const tl_client_info *client;
  tl_state changes;
} policy_call;

/* The `entity`, `viewer` or `client` that classify is given. It fetches a value when that is read, and notes the read
 * for the classify cache. */
typedef struct subject_proxy {
  tl_policy *policy;
  tl_subject which;
} subject_proxy;

static const subject_proxy *check_subject(lua_State *L) {
  const subject_proxy *self = lua_touserdata(L, 1);
  if (!self->policy->query)
    luaL_error(L, "an entity, viewer or client can be read only inside classify or animation rules");
  return self;
}

static int push_optional(lua_State *L, uint64_t id) {
  if (id) lua_pushinteger(L, (lua_Integer)id);
  return id != 0;
}

/* Reads a member that has no value. Raises if it can never have one, since nil might reveal what was meant to be
 * hidden. */
static int read_absent(lua_State *L, const char *shape) {
  lua_getfield(L, lua_upvalueindex(1), shape);
  lua_getfield(L, -1, "check");
  lua_insert(L, -2), lua_pushvalue(L, 2);
  lua_call(L, 2, 0);
  return 0;
}

static int read_client(lua_State *L, tl_policy_query *query, const char *name) {
  unsigned readable = !strcmp(name, "id") ? TL_READ_ID : !strcmp(name, "role") ? TL_READ_ROLE : TL_READ_IDENTITY;
  if (readable == TL_READ_IDENTITY && strcmp(name, "identity") != 0) return read_absent(L, "client");
  tl_policy_query_note(query, TL_OF_CLIENT, readable);
  if (readable == TL_READ_ID) return push_optional(L, query->client);
  lua_pushstring(L, readable == TL_READ_ROLE ? query->role : query->identity);
  return 1;
}

static int read_entity(lua_State *L, const subject_proxy *self, const char *name) {
  static const char *const reserved[] = {"id", "owner", "layer", "parent"};
  tl_policy_query *query = self->policy->query;
  uint32_t index = query->entities[self->which];
  if (!index) return read_absent(L, "entity");
  tl_world *world = query->world;
  const tl_entity *entity = &world->entities.items[index];
  const tl_kind *kind = tl_kind_of(world, entity);
  int field = tl_kind_find(kind, name);
  if (field != TL_NO_FIELD) {
    tl_policy_query_note(query, self->which, (unsigned)field);
    const tl_value *value = tl_world_get_field(world, index, (unsigned)field);
    if (!value) return self->policy->is_out_of_memory = true, luaL_error(L, "out of memory");
    return tl_lua_push_value(L, value), 1;
  }
  if (self->policy->speed && !strcmp(name, "speed")) {
    tl_policy_query_note(query, TL_OF_ENTITY, TL_READ_SPEED);
    return lua_pushnumber(L, *self->policy->speed), 1;
  }
  if (!strcmp(name, "kind")) return lua_pushstring(L, kind->name), 1;
  const uint64_t values[] = {entity->id, entity->owner, world->grid.places.items[index].layer,
                             world->entities.items[entity->parent].id};
  for (unsigned i = 0; i < TL_COUNT(reserved); i++) {
    if (strcmp(name, reserved[i]) != 0) continue;
    tl_policy_query_note(query, self->which, TL_READ_ID + i);
    return TL_READ_ID + i == TL_READ_LAYER ? (lua_pushinteger(L, (lua_Integer)values[i]), 1)
                                           : push_optional(L, values[i]);
  }
  return read_absent(L, self->policy->speed ? "animated" : "entity");
}

static int read_member(lua_State *L) {
  const subject_proxy *self = check_subject(L);
  if (lua_type(L, 2) != LUA_TSTRING) return 0;
  const char *name = lua_tostring(L, 2);
  return self->which == TL_OF_CLIENT ? read_client(L, self->policy->query, name) : read_entity(L, self, name);
}

static int refuse_write(lua_State *L) { return luaL_error(L, "a policy can read the world but not change it"); }

static int are_same(lua_State *L) {
  const subject_proxy *a = check_subject(L), *b = lua_touserdata(L, 2);
  tl_policy_query *query = a->policy->query;
  bool are_entities = a->which != TL_OF_CLIENT && b->which != TL_OF_CLIENT;
  if (are_entities) tl_policy_query_note(query, TL_OF_ENTITY, TL_READ_IS_VIEWER);
  lua_pushboolean(L, are_entities && query->entities[TL_OF_ENTITY] == query->entities[TL_OF_VIEWER]);
  return 1;
}

/* Above the compiled policy, pushes a list of the three proxies. */
static void push_subjects(lua_State *L, tl_policy *policy) {
  static const luaL_Reg methods[] = {
      {"__index", read_member}, {"__newindex", refuse_write}, {"__eq", are_same}, {NULL, NULL}};
  lua_createtable(L, TL_SUBJECTS, 0);
  lua_newtable(L);
  lua_getfield(L, -3, "shapes");
  luaL_setfuncs(L, methods, 1);
  tl_lua_set_string(L, "__metatable", "read only");
  for (int which = 0; which < TL_SUBJECTS; which++) {
    *(subject_proxy *)lua_newuserdatauv(L, sizeof(subject_proxy), 0) = (subject_proxy){policy, (tl_subject)which};
    lua_pushvalue(L, -2);
    lua_setmetatable(L, -2);
    lua_rawseti(L, -3, which + 1);
  }
  lua_pop(L, 1);
}

void tl_policy_read_keys(lua_State *L, const char *section, void *target) {
  TL_ASSERT(lua_istable(L, -1));
  tl_policy_set_defaults(section, target);
  for (const tl_policy_key *key = tl_policy_keys; key->name; key++) {
    if (!key->storage || strcmp(key->section, section) != 0) continue;
    int type = lua_getfield(L, -1, key->name);
    if (type == LUA_TTABLE) {
      TL_ASSERT(key->storage == TL_STORE_SECTION);
      tl_policy_read_keys(L, key->name, (char *)target + key->offset);
      continue;
    }
    if (type != LUA_TNIL)
      tl_policy_key_store(key, target, type == LUA_TNUMBER ? lua_tonumber(L, -1) : lua_toboolean(L, -1));
    lua_pop(L, 1);
  }
  lua_pop(L, 1);
}

/* Runs a call in the sandbox, adds its cost to the tick's, and notes a failure. */
static bool run_call(lua_CFunction function, policy_call *c) {
  tl_policy *policy = c->policy;
  if (policy->has_failed && policy->has_fallback) return false;
  policy->calls++;
  tl_error later_failure;
  double start = policy->is_timed ? tl_now() : 0;
  policy->is_out_of_memory = false;
  bool has_passed = tl_sandbox_call(policy->sandbox, function, c, policy->call_fuel,
                                    policy->has_failed ? &later_failure : &policy->failure) == TL_OK;
  if (policy->is_timed) policy->seconds += tl_now() - start;
  policy->rules->time_spent += (double)tl_sandbox_burnt(policy->sandbox) / (double)policy->call_fuel;
  /* If the process is out of memory, that is not the policy's fault, and may be over by the next tick. */
  policy->is_out_of_memory = !has_passed && (policy->is_out_of_memory || tl_sandbox_lacked_memory(policy->sandbox));
  if (policy->is_out_of_memory) policy->rules->time_spent += 1;
  policy->has_failed |= !has_passed && !policy->is_out_of_memory;
  return has_passed;
}

static int call_classify(lua_State *L) {
  policy_call *c = lua_touserdata(L, 1);
  lua_rawgeti(L, LUA_REGISTRYINDEX, c->policy->subjects);
  lua_rawgeti(L, LUA_REGISTRYINDEX, c->policy->classify);
  for (int which = 1; which <= TL_SUBJECTS; which++) lua_rawgeti(L, 2, which);
  lua_call(L, TL_SUBJECTS, 1);
  c->result = lua_isinteger(L, -1) ? (unsigned)lua_tointeger(L, -1) - 1
              : lua_isnil(L, -1)   ? TL_CLASSIFY_NONE
                                   : TL_NO_TIER;
  return 0;
}

static unsigned classify(void *context, tl_policy_query *query) {
  policy_call c = {.policy = context};
  TL_ASSERT(!c.policy->query);
  c.policy->query = query;
  bool has_passed = run_call(call_classify, &c);
  c.policy->query = NULL;
  return has_passed ? c.result : c.policy->has_fallback || c.policy->is_out_of_memory ? TL_CLASSIFY_WAIT : TL_NO_TIER;
}

unsigned tl_policy_trace_classify(tl_policy *policy, tl_policy_query *query, char line[TL_PLACE_MAX]) {
  policy_call c = {.policy = policy};
  query->read_count = 0;
  policy->query = query;
  bool has_passed = tl_sandbox_trace(policy->sandbox, call_classify, &c, policy->call_fuel, line, NULL) == TL_OK;
  policy->query = NULL;
  return has_passed ? c.result : TL_NO_TIER;
}

const char *tl_policy_place(const tl_policy *policy, unsigned part) {
  return policy->sandbox ? tl_sandbox_listed(policy->sandbox, policy->places, part + 1) : NULL;
}

static int call_mapping(lua_State *L) {
  policy_call *c = lua_touserdata(L, 1);
  const tl_policy_query *query = c->policy->query;
  lua_rawgeti(L, LUA_REGISTRYINDEX, c->policy->subjects);
  lua_rawgeti(L, LUA_REGISTRYINDEX, c->policy->mappings);
  lua_rawgeti(L, -1, query->world->entities.items[query->entities[TL_OF_ENTITY]].kind + 1);
  lua_getfield(L, -1, "layers");
  lua_rawgeti(L, -1, (int)c->layer_field + 1);
  lua_getfield(L, -1, "choose");
  lua_rawgeti(L, 2, TL_OF_ENTITY + 1);
  lua_call(L, 1, 1);
  c->result = (unsigned)lua_tointeger(L, -1);
  return 0;
}

static void choose_animation(void *context, tl_policy_query *query, unsigned field, double speed, uint8_t *state) {
  policy_call c = {.policy = context, .layer_field = field};
  c.policy->query = query;
  TL_ASSERT(!c.policy->speed && query->entities[TL_OF_ENTITY]);
  c.policy->speed = &speed;
  if (run_call(call_mapping, &c)) *state = (uint8_t)c.result;
  c.policy->query = NULL;
  c.policy->speed = NULL;
}

static void push_client(lua_State *L, tl_client_id id, const char *role, const char *identity) {
  lua_createtable(L, 0, 4);
  tl_lua_set_integer(L, "id", id);
  tl_lua_set_string(L, "role", role);
  tl_lua_set_string(L, "identity", identity);
}

static int call_throttle(lua_State *L) {
  policy_call *c = lua_touserdata(L, 1);
  lua_rawgeti(L, LUA_REGISTRYINDEX, c->policy->throttle);
  lua_createtable(L, 0, 4);
  tl_lua_set_number(L, "rtt", c->link->rtt);
  tl_lua_set_number(L, "loss", c->link->loss);
  tl_lua_set_number(L, "jitter", c->link->jitter);
  tl_lua_set_string(L, "role", c->link->role);
  push_client(L, c->link->client, c->link->role, c->link->identity);
  lua_call(L, 2, 1);
  tl_policy_read_keys(L, "throttle", &c->throttle);
  return 0;
}

/* If the function fails and there is no earlier version, the client keeps the throttle that it has. */
static bool choose_throttle(void *context, const tl_throttle_input *link, tl_throttle *throttle) {
  policy_call c = {.policy = context, .link = link};
  if (!run_call(call_throttle, &c)) return !c.policy->has_fallback;
  *throttle = c.throttle;
  return true;
}

static tl_lua_scratch *answer_scratch(lua_State *L) {
  if (lua_getfield(L, LUA_REGISTRYINDEX, SCRATCH) == LUA_TNIL) {
    lua_pop(L, 1);
    lua_newuserdatauv(L, sizeof(tl_lua_scratch), 0);
    lua_pushvalue(L, -1);
    lua_setfield(L, LUA_REGISTRYINDEX, SCRATCH);
  }
  tl_lua_scratch *scratch = lua_touserdata(L, -1);
  lua_pop(L, 1);
  return scratch;
}

/* Pops the two values that a converted answer borrows from, and keeps them alive. */
static void keep_answer(lua_State *L) {
  lua_setfield(L, LUA_REGISTRYINDEX, ANCHORS);
  lua_setfield(L, LUA_REGISTRYINDEX, ANSWER);
}

static int call_resolve(lua_State *L) {
  policy_call *c = lua_touserdata(L, 1);
  lua_rawgeti(L, LUA_REGISTRYINDEX, c->policy->conflicts);
  lua_rawgeti(L, -1, c->kind->index + 1);
  lua_rawgeti(L, -1, c->field + 1);
  TL_ASSERT(lua_isfunction(L, -1));
  for (size_t side = 0; side < TL_COUNT(c->contenders); side++) {
    lua_createtable(L, 0, 4);
    tl_lua_push_value(L, &c->contenders[side]->value);
    lua_setfield(L, -2, "value");
    tl_lua_set_number(L, "time", c->contenders[side]->time);
    tl_lua_set_number(L, "priority", c->contenders[side]->priority);
    tl_lua_set_string(L, "writer", c->contenders[side]->writer);
  }
  lua_call(L, 2, 2);
  c->result = (unsigned)lua_tointeger(L, -2);
  c->merged = tl_lua_to_value(L, lua_gettop(L), "value", answer_scratch(L));
  keep_answer(L);
  return 0;
}

bool tl_policy_resolve(tl_policy *policy, const tl_kind *kind, int field, const tl_contender *held,
                       const tl_contender *incoming, tl_outcome *outcome, tl_value *merged) {
  policy_call c = {.policy = policy, .kind = kind, .field = field, .contenders = {held, incoming}};
  if (!run_call(call_resolve, &c)) return false;
  TL_ASSERT(c.result < TL_OUTCOMES);
  *outcome = (tl_outcome)c.result;
  *merged = c.merged;
  return true;
}

static int call_check(lua_State *L) {
  policy_call *c = lua_touserdata(L, 1);
  lua_rawgeti(L, LUA_REGISTRYINDEX, c->policy->writes);
  lua_rawgeti(L, -1, c->kind->index + 1);
  lua_getfield(L, -1, "check");
  tl_lua_push_state(L, c->entity, false);
  tl_lua_push_fields(L, &c->changes);
  push_client(L, c->client->id, c->client->role, c->client->identity);
  if (c->client->avatar) tl_lua_set_integer(L, "avatar", c->client->avatar);
  lua_call(L, 3, 1);
  c->result = (unsigned)lua_toboolean(L, -1);
  if (!lua_istable(L, -1)) return 0;
  tl_lua_scratch *scratch = answer_scratch(L);
  tl_lua_to_fields(L, lua_gettop(L), scratch);
  c->changes = (tl_state){.fields = scratch->fields, .field_count = (uint32_t)scratch->field_count};
  keep_answer(L);
  return 0;
}

bool tl_policy_check_write(tl_policy *policy, const tl_kind *kind, const tl_state *entity, const tl_client_info *client,
                           const tl_field_value **fields, size_t *count) {
  policy_call c = {.policy = policy,
                   .kind = kind,
                   .entity = entity,
                   .client = client,
                   .changes = {.fields = *fields, .field_count = (uint32_t)*count}};
  if (!run_call(call_check, &c) || !c.result) return false;
  *fields = c.changes.fields;
  *count = c.changes.field_count;
  return true;
}

/* Returns a registry reference to a member of the table on top of the stack, or LUA_REFNIL if there is none. */
static int refer_to(lua_State *L, const char *name) {
  lua_getfield(L, -1, name);
  return luaL_ref(L, LUA_REGISTRYINDEX);
}

void tl_policy_bind(lua_State *L, tl_policy *policy) {
  policy->classify = refer_to(L, "classify");
  policy->places = refer_to(L, "places");
  policy->sections = refer_to(L, "sections");
  policy->throttle = refer_to(L, "choose_throttle");
  policy->mappings = refer_to(L, "mappings");
  policy->writes = refer_to(L, "writes");
  policy->conflicts = refer_to(L, "strategies");
  push_subjects(L, policy);
  policy->subjects = luaL_ref(L, LUA_REGISTRYINDEX);
  policy->rules->context = policy;
  policy->rules->choose_animation = choose_animation;
  if (policy->classify != LUA_REFNIL) policy->rules->classify = classify;
  if (policy->throttle != LUA_REFNIL) policy->rules->choose_throttle = choose_throttle;
}
