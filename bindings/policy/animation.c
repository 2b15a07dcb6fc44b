/* Copies a checked policy's animation from Lua tables into rules. */
#include <stdio.h>

#include "policy/policy.h"

#define DEFAULT_HYSTERESIS 0.1

static void read_set(lua_State *L, tl_rules *rules) {
  tl_clip_set *set = tl_clip_library_add_set(&rules->memory, &rules->clip_library);
  if (!set) luaL_error(L, "out of memory");
  for (int i = 1; lua_rawgeti(L, -1, i) == LUA_TTABLE; i++, lua_pop(L, 1)) {
    tl_clip clip = {.length = tl_policy_number(L, "length", 0),
                    .speed = tl_policy_number(L, "speed", 0),
                    .blend = tl_policy_number(L, "blend", TL_DEFAULT_BLEND),
                    .fps = tl_policy_number(L, "fps", TL_DEFAULT_FPS),
                    .loop = tl_policy_flag(L, "loop"),
                    .hold = tl_policy_flag(L, "hold"),
                    .priority = (int)tl_policy_number(L, "priority", 0),
                    .format_ids = {(uint32_t)(tl_policy_number(L, "animation_id", -1) + 1),
                                   (uint32_t)(tl_policy_number(L, "quantized_id", -1) + 1)}};
    lua_getfield(L, -1, "name");
    snprintf(clip.name, sizeof clip.name, "%s", lua_tostring(L, -1));
    lua_pop(L, 1);
    tl_clip_set_put(set, (uint8_t)tl_policy_number(L, "id", 0), &clip);
  }
  lua_pop(L, 1);
}

static void read_rule(lua_State *L, tl_rules *rules, const tl_kind *kind) {
  tl_mapping *mapping = &rules->mappings[kind->index];
  tl_mapping_rule fresh = {.faster_than = tl_policy_number(L, "faster_than", -1),
                           .state = (uint8_t)tl_policy_number(L, "state", 0)};
  if (!tl_push(&rules->memory, &mapping->rules, fresh)) luaL_error(L, "out of memory");
  tl_when *conditions = &mapping->rules.items[mapping->rules.count - 1].conditions;
  lua_getfield(L, -1, "when");
  for (uint32_t f = 0, top = (uint32_t)lua_gettop(L); f < kind->fields.count; f++, lua_settop(L, (int)top)) {
    if (lua_rawgeti(L, -1, f + 1) != LUA_TTABLE) continue;
    for (int i = 1; lua_rawgeti(L, -1, i) == LUA_TTABLE; i++, lua_pop(L, 1)) {
      if (!tl_reserve(&rules->memory, conditions, conditions->count + 1)) luaL_error(L, "out of memory");
      tl_condition condition = tl_policy_read_condition(L, rules, kind, f);
      conditions->items[conditions->count++] = condition;
    }
  }
  lua_pop(L, 1);
}

static void read_mapping(lua_State *L, tl_rules *rules, const tl_kind *kind) {
  tl_mapping *mapping = &rules->mappings[kind->index];
  rules->clip_library.set_of[kind->index] = (uint8_t)tl_policy_number(L, "set", 0);
  mapping->hysteresis = tl_policy_number(L, "hysteresis", DEFAULT_HYSTERESIS);
  mapping->yields = tl_policy_flag(L, "yields");
  mapping->is_function = tl_policy_flag(L, "choose");
  lua_getfield(L, -1, "rules");
  for (int i = 1; lua_rawgeti(L, -1, i) == LUA_TTABLE; i++, lua_pop(L, 1)) read_rule(L, rules, kind);
  lua_pop(L, 2);
  rules->has_mappings |= mapping->is_function || mapping->rules.count;
}

void tl_policy_read_animation(lua_State *L, tl_rules *rules) {
  int top = lua_gettop(L);
  lua_getfield(L, top, "sets");
  for (int i = 1; lua_rawgeti(L, -1, i) == LUA_TTABLE; i++, lua_pop(L, 1)) read_set(L, rules);
  lua_getfield(L, top, "kinds");
  for (uint32_t k = 0; k < rules->schema->kinds.count; k++, lua_pop(L, 1))
    if (lua_rawgeti(L, -1, k + 1) == LUA_TTABLE) read_mapping(L, rules, &rules->schema->kinds.items[k]);
  lua_settop(L, top);
}
