/* The methods that send events and inputs. */
#include "lua/authority.h"
#include "lua/module.h"

enum { STEP = 3 };

/* Reads a name and its fields, which may be left out. */
static const char *check_message(lua_State *L, tl_lua_scratch *room) {
  const char *name = luaL_checkstring(L, 2);
  lua_settop(L, 4);
  room->field_count = 0;
  if (!lua_isnil(L, 3)) tl_lua_to_fields(L, 3, room);
  return name;
}

static tl_send_options read_options(lua_State *L, const char *what, const char *const *names) {
  tl_send_options options = {.size = sizeof options};
  if (lua_isnil(L, 4)) return options;
  tl_lua_check_options(L, 4, what, names);
  options.to = (tl_client_id)tl_lua_integer_option(L, 4, "to", 0, 1, INT64_MAX);
  options.about = (tl_id)tl_lua_integer_option(L, 4, "about", 0, INT64_MIN, INT64_MAX);
  options.unreliable = tl_lua_boolean_option(L, 4, "unreliable");
  return options;
}

static int host_send(lua_State *L) {
  tl_lua_scratch room;
  const char *name = check_message(L, &room);
  tl_send_options options = read_options(L, "host:send", (const char *[]){"to", "about", "unreliable", NULL});
  tl_error error;
  return tl_lua_finish(
      L, tl_host_send(tl_lua_host_even_if_interrupted(L), name, room.fields, room.field_count, &options, &error),
      &error);
}

static int client_send(lua_State *L) {
  tl_lua_scratch room;
  const char *name = check_message(L, &room);
  tl_send_options options = read_options(L, "client:send", (const char *[]){"unreliable", NULL});
  tl_error error;
  return tl_lua_finish(L, tl_client_send(tl_lua_client_of(L), name, room.fields, room.field_count, &options, &error),
                       &error);
}

static int client_input(lua_State *L) {
  tl_lua_scratch room;
  const char *name = check_message(L, &room);
  const tl_lua_client *self = tl_lua_check_client(L, 1);
  uint64_t sequence;
  tl_error error;
  bool drives = tl_lua_begin_if_idle(L, self->module);
  tl_status status = tl_client_input(self->client, name, room.fields, room.field_count, &sequence, &error);
  if (drives) tl_lua_end_driving(L, self->module);
  return status == TL_OK ? (lua_pushinteger(L, (lua_Integer)sequence), 1) : tl_lua_fail(L, &error);
}

static int client_predict(lua_State *L) {
  lua_settop(L, 2);
  void *context;
  tl_step *step = tl_lua_to_step(L, 2, &context);
  tl_client *client = tl_lua_client_of(L);
  if (client->prediction.is_stepping) return luaL_error(L, "a step cannot replace itself");
  lua_setiuservalue(L, 1, STEP);
  tl_client_predict(client, step, context);
  return 0;
}

void tl_lua_define_messages(lua_State *L) {
  tl_lua_define_authority(L);
  tl_lua_add_methods(L, TL_LUA_HOST, (const luaL_Reg[]){{"send", host_send}, {NULL, NULL}});
  tl_lua_add_methods(
      L, TL_LUA_CLIENT,
      (const luaL_Reg[]){{"send", client_send}, {"input", client_input}, {"predict", client_predict}, {NULL, NULL}});
}
