/* Both ends of a transport of the game's own. */
#include "lua/module.h"

#define SENDER "tidelock.sender"

enum { SEND = 1 };

/* Its user value is the function. */
typedef struct sender {
  const tl_lua_host *host;
  const uint8_t *bytes;
  size_t size;
} sender;

static int call_send(lua_State *L) {
  const sender *self = lua_touserdata(L, 1);
  if (!tl_lua_push_object(L, self)) return 0;
  lua_getiuservalue(L, -1, SEND);
  lua_pushlstring(L, (const char *)self->bytes, self->size);
  tl_lua_call(L, 1, 0);
  return 0;
}

/* The transport of an object that is closed may be gone, so an error there is only a lost packet. */
static void call_sender(tl_lua_module *module, bool is_open, lua_CFunction function, void *argument) {
  bool had_failed = module->has_failed;
  module->has_failed |= !is_open;
  tl_lua_call_back(module, function, argument);
  if (!is_open) module->has_failed = had_failed;
}

static int finish_receiving_closed(lua_State *L, bool is_taken) {
  return is_taken ? (lua_pushboolean(L, true), 1) : (lua_pushnil(L), lua_pushliteral(L, "it is closed"), 2);
}

static void send_message(void *context, const uint8_t *bytes, size_t size) {
  sender *self = context;
  self->bytes = bytes, self->size = size;
  tl_lua_module *module = self->host->module;
  const tl_lua_host *outer = module->sending;
  module->sending = self->host;
  call_sender(module, self->host->host, call_send, self);
  module->sending = outer;
}

static int attach(lua_State *L) {
  tl_lua_check_host(L, 1);
  tl_lua_check_options(L, 2, "host:attach", (const char *[]){"dialect", "mapping", "identity", "role", "send", NULL});
  tl_dialect_options dialect;
  tl_attach_options options = {sizeof options, tl_lua_dialect_option(L, 2, &dialect),
                               tl_lua_string_option(L, 2, "identity", NULL), tl_lua_string_option(L, 2, "role", NULL),
                               .send = send_message};
  sender *self = options.context = tl_lua_new_object(L, SENDER, sizeof *self);
  if (lua_getfield(L, 2, "send") != LUA_TFUNCTION) return luaL_error(L, "send: expected a function");
  lua_setiuservalue(L, -2, SEND);
  /* The options' metamethods may have closed it. */
  const tl_lua_host *host = self->host = tl_lua_check_host(L, 1);
  /* The host keeps it alive until the client leaves. Its key is known only after the game's join, which may raise. */
  lua_getiuservalue(L, 1, TL_LUA_HOST_SENDERS);
  lua_Integer expected = (lua_Integer)tl_server_last_client_id(tl_host_server(host->host)) + 1;
  lua_pushvalue(L, -2), lua_rawseti(L, -2, expected);
  tl_client_id client;
  tl_error error;
  bool drives = tl_lua_begin_if_idle(L, host->module);
  tl_status status = tl_host_attach(host->host, &options, &client, &error);
  if (status != TL_OK) lua_pushnil(L), lua_rawseti(L, -2, expected);
  if (drives) tl_lua_end_driving(L, host->module);
  return status == TL_OK ? (lua_pushinteger(L, (lua_Integer)client), 1) : tl_lua_fail(L, &error);
}

static int receive(lua_State *L) {
  size_t size;
  const char *bytes = luaL_checklstring(L, 3, &size);
  const tl_lua_host *self = luaL_checkudata(L, 1, TL_LUA_HOST);
  if (self->lingering.has_begun) {
    tl_client_id client = tl_lua_check_id(L, 2);
    tl_host *host = self->module->sending == self ? NULL : self->lingering.host;
    return finish_receiving_closed(L,
                                   host && tl_host_receive(host, client, (const uint8_t *)bytes, size, NULL) == TL_OK);
  }
  tl_error error;
  return tl_lua_true_or_decline(
      L, tl_host_receive(tl_lua_host_of(L), tl_lua_check_id(L, 2), (const uint8_t *)bytes, size, &error), &error);
}

static int detach(lua_State *L) {
  tl_error error;
  return tl_lua_true_or_decline(L, tl_host_detach(tl_lua_host_of(L), tl_lua_check_id(L, 2), &error), &error);
}

typedef struct packet {
  tl_lua_client *client;
  const uint8_t *bytes;
  size_t size;
} packet;

static int call_client_send(lua_State *L) {
  const packet *sent = lua_touserdata(L, 1);
  if (!tl_lua_push_object(L, sent->client)) return 0;
  lua_getiuservalue(L, -1, TL_LUA_CLIENT_SEND);
  lua_pushlstring(L, (const char *)sent->bytes, sent->size);
  tl_lua_call(L, 1, 0);
  return 0;
}

void tl_lua_client_send(void *context, const uint8_t *bytes, size_t size) {
  tl_lua_client *self = context;
  self->is_sending = true;
  call_sender(self->module, self->client, call_client_send, &(packet){self, bytes, size});
  self->is_sending = false;
}

static int client_receive(lua_State *L) {
  size_t size;
  const char *bytes = luaL_checklstring(L, 2, &size);
  const tl_lua_client *self = luaL_checkudata(L, 1, TL_LUA_CLIENT);
  if (self->lingering.has_begun) {
    tl_client *client = self->is_sending ? NULL : self->lingering.client;
    return finish_receiving_closed(L, client && tl_client_receive(client, (const uint8_t *)bytes, size, NULL) == TL_OK);
  }
  tl_lua_check_client(L, 1);
  if (self->client->prediction.is_stepping) return luaL_error(L, "a client cannot receive from its own step");
  tl_error error;
  bool drives = tl_lua_begin_if_idle(L, self->module);
  tl_status status = tl_client_receive(self->client, (const uint8_t *)bytes, size, &error);
  if (drives) tl_lua_end_driving(L, self->module);
  return tl_lua_true_or_decline(L, status, &error);
}

void tl_lua_define_attach(lua_State *L) {
  tl_lua_define(L, SENDER, (const luaL_Reg[]){{NULL, NULL}}, NULL);
  lua_pop(L, 1);
  tl_lua_add_methods(L, TL_LUA_HOST,
                     (const luaL_Reg[]){{"attach", attach}, {"receive", receive}, {"detach", detach}, {NULL, NULL}});
  tl_lua_add_methods(L, TL_LUA_CLIENT, (const luaL_Reg[]){{"receive", client_receive}, {NULL, NULL}});
}
