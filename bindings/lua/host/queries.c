/* The host's methods that search the world and read its past, for lag compensation. */
#include <math.h>

#include "lua/host/hierarchy.h"
#include "tidelock/bodies.h"
#include "tidelock/rewind.h"

/* The argument of a raycast or overlap. */
enum { QUERY = 2 };

static void vector_option(lua_State *L, const char *name, double vector[3]) {
  tl_lua_push_member(L, QUERY, name);
  if (!tl_lua_to_point(L, -1, name, vector)) luaL_error(L, "%s: expected 2 or 3 numbers", name);
  lua_pop(L, 1);
}

static bool has_option(lua_State *L, const char *name) {
  bool is_given = tl_lua_push_member(L, QUERY, name) != LUA_TNIL;
  lua_pop(L, 1);
  return is_given;
}

static tl_query read_query(lua_State *L) {
  int64_t layer = tl_lua_integer_option(L, QUERY, "layer", -1, 0, UINT32_MAX);
  tl_query query = {.size = sizeof query,
                    .radius = tl_lua_number_option(L, QUERY, "radius", 0, 0, HUGE_VAL),
                    .client = (tl_client_id)tl_lua_integer_option(L, QUERY, "client", 0, 1, INT64_MAX),
                    .kind = tl_lua_string_option(L, QUERY, "kind", NULL),
                    .has_layer = layer >= 0,
                    .layer = (uint32_t)layer};
  query.from_avatar = query.client && !has_option(L, "from");
  if (!query.from_avatar) vector_option(L, "from", query.from);
  if (!has_option(L, "offset")) return query;
  if (!query.from_avatar) luaL_error(L, "offset is from the client's avatar, so it cannot go with from");
  vector_option(L, "offset", query.offset);
  return query;
}

static void set_contact(lua_State *L, tl_contact contact) {
  tl_lua_set_string(L, "part", contact.part);
  tl_lua_set_vector(L, "point", contact.point, 3);
  tl_lua_set_vector(L, "normal", contact.normal, 3);
}

static int run_query(lua_State *L, const tl_query *query, bool is_raycast) {
  tl_hits hits;
  tl_error error;
  tl_host *host = tl_lua_host_of(L);
  tl_status status = (is_raycast ? tl_host_raycast : tl_host_overlap)(host, query, &hits, &error);
  if (status != TL_OK) return tl_lua_fail(L, &error);
  lua_createtable(L, (int)hits.count, 0);
  for (size_t i = 0; i < hits.count; i++) {
    const tl_hit *hit = &hits.items[i];
    lua_createtable(L, 0, 4);
    tl_lua_set_integer(L, "id", hit->id);
    tl_lua_set_string(L, "kind", hit->kind);
    tl_lua_set_number(L, "distance", hit->distance);
    tl_lua_set_vector(L, "position", hit->position, 3);
    const tl_contact *contact = tl_host_contact(host, i);
    if (contact) set_contact(L, *contact);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  return 1;
}

static int raycast(lua_State *L) {
  tl_lua_check_options(L, QUERY, "host:raycast",
                       TL_LUA_NAMES("from", "offset", "direction", "range", "radius", "client", "kind", "layer"));
  tl_query query = read_query(L);
  vector_option(L, "direction", query.direction);
  query.range = tl_lua_number_option(L, QUERY, "range", HUGE_VAL, 0, HUGE_VAL);
  if (query.range == 0) return luaL_error(L, "range must be above 0");
  return run_query(L, &query, true);
}

static int overlap(lua_State *L) {
  tl_lua_check_options(L, QUERY, "host:overlap", TL_LUA_NAMES("from", "offset", "radius", "client", "kind", "layer"));
  tl_query query = read_query(L);
  return run_query(L, &query, false);
}

static int get_past(lua_State *L) {
  const tl_state *state;
  tl_error error;
  if (tl_host_get_past(tl_lua_host_of(L), tl_lua_check_id(L, 2), luaL_checknumber(L, 3), &state, &error) != TL_OK)
    return tl_lua_fail(L, &error);
  tl_lua_push_state(L, state, false);
  return 1;
}

static int lag(lua_State *L) {
  double seconds;
  tl_error error;
  if (tl_host_lag(tl_lua_host_of(L), tl_lua_check_id(L, 2), &seconds, &error) != TL_OK) return tl_lua_fail(L, &error);
  lua_pushnumber(L, seconds);
  return 1;
}

static int seen_pose(lua_State *L) {
  tl_host *host = tl_lua_host_of(L);
  tl_id id = tl_lua_check_id(L, 2);
  tl_client_id client = tl_lua_check_id(L, 3);
  double position[3], rotation[4], seconds;
  tl_error error;
  /* An unknown client is an error, while an unknown entity is nil. */
  if (tl_host_lag(host, client, &seconds, &error) != TL_OK) return tl_lua_fail(L, &error);
  if (tl_host_seen_pose(host, id, client, position, rotation, &error) != TL_OK) return lua_pushnil(L), 1;
  return tl_lua_push_pose(L, host, id, position, rotation);
}

static const luaL_Reg methods[] = {{"raycast", raycast}, {"overlap", overlap},     {"get_past", get_past},
                                   {"lag", lag},         {"seen_pose", seen_pose}, {NULL, NULL}};

const tl_lua_type tl_lua_host_query_methods = {TL_LUA_HOST, .methods = methods};
