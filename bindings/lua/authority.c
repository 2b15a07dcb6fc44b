/* The methods for clients' writes, and for what the host knows of them. */
#include "lua/authority.h"

#include "lua/module.h"

/* An entity that has just gone is no misuse. */
static int finish(lua_State *L, tl_status status, const uint64_t *sequence, const tl_error *error) {
  if (status == TL_NOT_FOUND) return tl_lua_decline(L, error);
  return status == TL_OK ? (lua_pushinteger(L, (lua_Integer)*sequence), 1) : tl_lua_fail(L, error);
}

static int write_fields(lua_State *L, const char *kind) {
  tl_id id = kind ? 0 : tl_lua_check_id(L, 2);
  tl_lua_scratch room;
  room.field_count = 0;
  if (!kind || !lua_isnoneornil(L, 3)) tl_lua_to_fields(L, 3, &room);
  uint64_t sequence = 0;
  tl_error error;
  tl_status status = kind ? tl_client_spawn(tl_lua_client_of(L), kind, room.fields, room.field_count, &sequence, &error)
                          : tl_client_set(tl_lua_client_of(L), id, room.fields, room.field_count, &sequence, &error);
  return finish(L, status, &sequence, &error);
}

static int set(lua_State *L) { return write_fields(L, NULL); }
static int spawn(lua_State *L) { return write_fields(L, luaL_checkstring(L, 2)); }

static int despawn(lua_State *L) {
  uint64_t sequence = 0;
  tl_error error;
  return finish(L, tl_client_despawn(tl_lua_client_of(L), tl_lua_check_id(L, 2), &sequence, &error), &sequence, &error);
}

static int own(lua_State *L, bool owned) {
  uint64_t sequence = 0;
  tl_error error;
  return finish(L, tl_client_own(tl_lua_client_of(L), tl_lua_check_id(L, 2), owned, &sequence, &error), &sequence,
                &error);
}

static int request(lua_State *L) { return own(L, true); }
static int release(lua_State *L) { return own(L, false); }

static int version(lua_State *L) {
  uint64_t number = 0, writer = 0;
  tl_error error;
  if (tl_host_version(tl_lua_host_of(L), tl_lua_check_id(L, 2), &number, &writer, &error) != TL_OK)
    return tl_lua_fail(L, &error);
  lua_pushinteger(L, (lua_Integer)number);
  if (writer) lua_pushinteger(L, (lua_Integer)writer);
  return writer ? 2 : 1;
}

static int decisions(lua_State *L) {
  lua_newtable(L);
  const tl_conflict *conflict;
  for (lua_Integer i = 1; (conflict = tl_host_next_conflict(tl_lua_host_of(L))); i++) {
    lua_createtable(L, 0, 7);
    tl_lua_set_integer(L, "id", conflict->id);
    tl_lua_set_string(L, "field", conflict->field);
    tl_lua_set_string(L, "strategy", conflict->strategy);
    tl_lua_set_string(L, "outcome", conflict->outcome);
    if (conflict->held_by) tl_lua_set_integer(L, "held_by", conflict->held_by);
    tl_lua_set_integer(L, "written_by", conflict->written_by);
    tl_lua_set_number(L, "time", conflict->time);
    lua_rawseti(L, -2, i);
  }
  return 1;
}

void tl_lua_add_authority_stats(lua_State *L, const tl_host *host) {
  lua_newtable(L);
  for (int answer = TL_ANSWER_DONE + 1; answer < TL_ANSWERS; answer++)
    tl_lua_set_integer(L, tl_answer_codes[answer], tl_host_refusal_count(host, tl_answer_codes[answer]));
  lua_setfield(L, -2, "refusals");
  lua_newtable(L);
  for (const char *const *strategy = tl_strategy_names; strategy < tl_strategy_names + TL_STRATEGIES; strategy++) {
    lua_newtable(L);
    for (int outcome = 0; outcome < TL_OUTCOMES; outcome++)
      tl_lua_set_integer(L, tl_outcome_names[outcome],
                         tl_host_conflict_count(host, *strategy, tl_outcome_names[outcome]));
    lua_setfield(L, -2, *strategy);
  }
  lua_setfield(L, -2, "conflicts");
}

void tl_lua_define_authority(lua_State *L) {
  tl_lua_add_methods(L, TL_LUA_HOST, (const luaL_Reg[]){{"version", version}, {"decisions", decisions}, {NULL, NULL}});
  tl_lua_add_methods(L, TL_LUA_CLIENT,
                     (const luaL_Reg[]){{"set", set},
                                        {"spawn", spawn},
                                        {"despawn", despawn},
                                        {"request", request},
                                        {"release", release},
                                        {NULL, NULL}});
}
