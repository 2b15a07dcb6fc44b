#include "policy/authority.h"

#include <stdio.h>

#include "lua_support/values.h"

#define ROOM "tidelock.answer_room"
#define ANSWER "tidelock.answer"
#define ANCHORS "tidelock.answer_anchors"

typedef struct question {
  tl_policy *policy;
  const tl_kind *kind;
  int field;
  const tl_contender *contenders[2];
  tl_outcome outcome;
  tl_value merged;
  const tl_state *entity;
  const tl_client_info *client;
  const tl_field_value *fields;
  size_t count;
  bool is_accepted;
} question;

static tl_strategy strategy_at(lua_State *L, int conflicts, int field) {
  tl_strategy strategy =
      lua_rawgeti(L, conflicts, field + 1) == LUA_TFUNCTION ? TL_BY_FUNCTION : (tl_strategy)lua_tointeger(L, -1);
  lua_pop(L, 1);
  return strategy;
}

static void read_bound(lua_State *L, const char *name, double *bound) {
  if (lua_getfield(L, -1, name) == LUA_TTABLE)
    for (int i = 0; i < TL_WIDTH_MAX; i++, lua_pop(L, 1))
      if (lua_rawgeti(L, -1, i + 1) == LUA_TNUMBER) bound[i] = lua_tonumber(L, -1);
  lua_pop(L, 1);
}

static void read_rule(lua_State *L, const tl_kind *kind, tl_kind_authority *rule) {
  rule->has_rule = true;
  rule->max_speed = tl_policy_number(L, "max_speed", 0);
  rule->rate = tl_policy_number(L, "rate", 0);
  rule->spawn_max = (uint32_t)tl_policy_number(L, "spawn_max", 0);
  rule->has_check = tl_policy_flag(L, "check");
  rule->is_shared = tl_policy_flag(L, "shared");
  rule->is_requestable = tl_policy_flag(L, "request");
  rule->despawns_on_leave = tl_policy_flag(L, "despawns");
  lua_getfield(L, -1, "fields");
  for (uint32_t f = 0; f < kind->fields.count; f++, lua_pop(L, 1)) {
    lua_rawgeti(L, -1, f + 1);
    if (tl_policy_flag(L, "writable") && kind->fields.items[f].options.to != TL_TO_HOST) rule->writable |= TL_BIT(f);
    read_bound(L, "low", rule->fields[f].low);
    read_bound(L, "high", rule->fields[f].high);
  }
}

static void read_priorities(lua_State *L, tl_rules *rules) {
  lua_getfield(L, -1, "priorities");
  for (int i = 1; lua_rawgeti(L, -1, i) == LUA_TTABLE; i++, lua_pop(L, 2)) {
    tl_priority priority = {.priority = tl_policy_number(L, "priority", 0)};
    lua_getfield(L, -1, "name");
    snprintf(priority.name, sizeof priority.name, "%s", lua_tostring(L, -1));
    if (!tl_push(&rules->memory, &rules->authority.priorities, priority)) luaL_error(L, "out of memory");
  }
  lua_pop(L, 2);
}

static uint64_t read_named_fields(lua_State *L, int conflicts, uint32_t kind) {
  uint64_t named = 0;
  lua_getfield(L, conflicts, "named_fields");
  lua_rawgeti(L, -1, kind + 1);
  for (int f = 0; lua_rawgeti(L, -1, f + 1) == LUA_TBOOLEAN; f++, lua_pop(L, 1))
    if (lua_toboolean(L, -1)) named |= TL_BIT(f);
  lua_pop(L, 3);
  return named;
}

void tl_policy_read_authority(lua_State *L, tl_policy *policy) {
  tl_rules *rules = policy->rules;
  const tl_schema *schema = rules->schema;
  int top = lua_gettop(L);
  size_t field_count = 0;
  for (uint32_t k = 0; k < schema->kinds.count; k++) field_count += schema->kinds.items[k].fields.count;
  tl_kind_authority *kinds =
      tl_allocate(&rules->memory, schema->kinds.count * sizeof *kinds + field_count * sizeof *kinds->fields);
  if (!(rules->authority.kinds = kinds)) {
    luaL_error(L, "out of memory");
    return;
  }
  rules->authority.kick_after = (uint32_t)tl_policy_number(L, "kick_after", 0);
  lua_getfield(L, top, "writes");
  lua_getfield(L, top, "conflicts");
  rules->authority.window = llround(tl_policy_number(L, "window", 0) * 1e9);
  read_priorities(L, rules);
  lua_getfield(L, -1, "kinds");
  tl_field_authority *field = (tl_field_authority *)(kinds + schema->kinds.count);
  for (uint32_t k = 0; k < schema->kinds.count; k++, lua_settop(L, top + 3)) {
    lua_rawgeti(L, top + 3, k + 1);
    kinds[k] = (tl_kind_authority){.strategy = strategy_at(L, top + 4, TL_NO_FIELD), .fields = field};
    kinds[k].named_fields = read_named_fields(L, top + 2, k);
    for (int f = 0; f < (int)schema->kinds.items[k].fields.count; f++, field++) {
      field->strategy = strategy_at(L, top + 4, f);
      for (int i = 0; i < TL_WIDTH_MAX; i++) {
        field->low[i] = -HUGE_VAL;
        field->high[i] = HUGE_VAL;
      }
    }
    if (lua_rawgeti(L, top + 1, k + 1) == LUA_TTABLE) read_rule(L, &schema->kinds.items[k], &kinds[k]);
  }
  policy->conflicts = luaL_ref(L, LUA_REGISTRYINDEX);
  lua_pop(L, 1);
  policy->writes = luaL_ref(L, LUA_REGISTRYINDEX);
}

static tl_lua_room *answer_room(lua_State *L) {
  if (lua_getfield(L, LUA_REGISTRYINDEX, ROOM) == LUA_TNIL) {
    lua_pop(L, 1);
    lua_newuserdatauv(L, sizeof(tl_lua_room), 0);
    lua_pushvalue(L, -1);
    lua_setfield(L, LUA_REGISTRYINDEX, ROOM);
  }
  tl_lua_room *room = lua_touserdata(L, -1);
  lua_pop(L, 1);
  return room;
}

/* What was converted borrows from the two values on top of the stack. */
static void keep_answer(lua_State *L) {
  lua_setfield(L, LUA_REGISTRYINDEX, ANCHORS);
  lua_setfield(L, LUA_REGISTRYINDEX, ANSWER);
}

static int call_resolve(lua_State *L) {
  question *q = lua_touserdata(L, 1);
  lua_rawgeti(L, LUA_REGISTRYINDEX, q->policy->conflicts);
  lua_rawgeti(L, -1, q->kind->index + 1);
  lua_rawgeti(L, -1, q->field + 1);
  for (size_t side = 0; side < TL_COUNT(q->contenders); side++) {
    lua_createtable(L, 0, 4);
    tl_lua_push_value(L, &q->contenders[side]->value);
    lua_setfield(L, -2, "value");
    tl_lua_set_number(L, "time", q->contenders[side]->time);
    tl_lua_set_number(L, "priority", q->contenders[side]->priority);
    tl_lua_set_string(L, "writer", q->contenders[side]->writer);
  }
  lua_call(L, 2, 2);
  q->outcome = (tl_outcome)lua_tointeger(L, -2);
  q->merged = tl_lua_to_value(L, lua_gettop(L), "value", answer_room(L));
  keep_answer(L);
  return 0;
}

bool tl_policy_resolve(tl_policy *policy, const tl_kind *kind, int field, const tl_contender *held,
                       const tl_contender *incoming, tl_outcome *outcome, tl_value *merged) {
  question q = {.policy = policy, .kind = kind, .field = field, .contenders = {held, incoming}};
  if (!tl_policy_run(policy, call_resolve, &q)) return false;
  *outcome = q.outcome;
  *merged = q.merged;
  return true;
}

static int call_check(lua_State *L) {
  question *q = lua_touserdata(L, 1);
  lua_rawgeti(L, LUA_REGISTRYINDEX, q->policy->writes);
  lua_rawgeti(L, -1, q->kind->index + 1);
  lua_getfield(L, -1, "check");
  tl_lua_push_state(L, q->entity, false);
  tl_lua_push_fields(L, &(tl_state){.fields = q->fields, .field_count = (uint32_t)q->count});
  lua_createtable(L, 0, 4);
  tl_lua_set_integer(L, "id", q->client->id);
  tl_lua_set_string(L, "role", q->client->role);
  tl_lua_set_string(L, "identity", q->client->identity);
  if (q->client->avatar) tl_lua_set_integer(L, "avatar", q->client->avatar);
  lua_call(L, 3, 1);
  q->is_accepted = lua_toboolean(L, -1);
  if (!lua_istable(L, -1)) return 0;
  tl_lua_room *room = answer_room(L);
  tl_lua_to_fields(L, lua_gettop(L), room);
  q->fields = room->fields;
  q->count = room->field_count;
  keep_answer(L);
  return 0;
}

bool tl_policy_check_write(tl_policy *policy, const tl_kind *kind, const tl_state *entity, const tl_client_info *client,
                           const tl_field_value **fields, size_t *count) {
  question q = {.policy = policy, .kind = kind, .entity = entity, .client = client, .fields = *fields, .count = *count};
  if (!tl_policy_run(policy, call_check, &q) || !q.is_accepted) return false;
  *fields = q.fields;
  *count = q.count;
  return true;
}
