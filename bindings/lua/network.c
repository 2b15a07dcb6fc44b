/* Listening, connecting and tokens. */
#include <sodium.h>

#include "client/network.h"
#include "lua/module.h"

enum { RENEW = 2 }; /* a simulated client keeps its tap there */

static tl_transport transport_option(lua_State *L, int index) {
  return (tl_transport)tl_lua_choice_option(L, index, "transport", (const char *[]){"udp", "tcp", "websocket", NULL});
}

static uint32_t count_option(lua_State *L, int index, const char *name) {
  return (uint32_t)tl_lua_integer_option(L, index, name, 0, 1, INT32_MAX);
}

static tl_guests guests_option(lua_State *L, int index) {
  const char *guests = tl_lua_string_option(L, index, "guests", NULL);
  if (guests && strcmp(guests, "any") != 0)
    luaL_error(L,
               "guests: \"%s\" is not known; leave it out for none, or use \"any\" for all who can reach the port, "
               "which on loopback is this machine and whoever a proxy lets through",
               guests);
  return guests ? TL_GUESTS_ANY : TL_GUESTS_NONE;
}

/* Leaves the joined list on the stack. */
static const char *words_option(lua_State *L, int index, const char *name) {
  if (lua_getfield(L, index, name) == LUA_TNIL) return NULL;
  int list = lua_gettop(L);
  if (!lua_istable(L, list)) luaL_error(L, "%s: expected a list of strings, got %s", name, luaL_typename(L, list));
  lua_pushliteral(L, "");
  for (lua_Integer i = 1, count = (lua_Integer)tl_lua_check_list(L, list, name, NULL); i <= count; i++) {
    if (lua_rawgeti(L, list, i) != LUA_TSTRING) luaL_error(L, "%s: expected a list of strings", name);
    lua_pushliteral(L, " ");
    lua_concat(L, 3);
  }
  return lua_tostring(L, -1);
}

static const char *addresses_option(lua_State *L, int index, const char *name) {
  bool is_list = lua_getfield(L, index, name) == LUA_TTABLE;
  lua_pop(L, 1);
  return is_list ? words_option(L, index, name) : tl_lua_string_option(L, index, name, NULL);
}

static int listen_on(lua_State *L) {
  tl_lua_check_options(L, 2, "host:listen",
                       (const char *[]){"address",
                                        "public_address",
                                        "key",
                                        "transport",
                                        "certificate",
                                        "private_key",
                                        "origins",
                                        "files",
                                        "guests",
                                        "max_handshakes",
                                        "max_per_address",
                                        "max_message",
                                        "max_rate",
                                        "read_timeout",
                                        "write_timeout",
                                        "ping_interval",
                                        "dialect",
                                        "mapping",
                                        "tls_proxy",
                                        "trusted_proxies",
                                        "token_lifetime",
                                        NULL});
  uint8_t key[TL_KEY_BYTES];
  tl_dialect_options room;
  const tl_dialect_options *dialect = tl_lua_dialect_option(L, 2, &room);
  bool has_key = !dialect || lua_getfield(L, 2, "key") != LUA_TNIL;
  if (has_key) tl_lua_key_option(L, 2, key);
  tl_listen_options options = {.size = sizeof options,
                               .address = tl_lua_string_option(L, 2, "address", NULL),
                               .public_address = addresses_option(L, 2, "public_address"),
                               .key = has_key ? key : NULL,
                               .dialect = dialect,
                               .transport = transport_option(L, 2),
                               .guests = guests_option(L, 2),
                               .certificate = tl_lua_string_option(L, 2, "certificate", NULL),
                               .private_key = tl_lua_string_option(L, 2, "private_key", NULL),
                               .origins = words_option(L, 2, "origins"),
                               .tls_proxy = tl_lua_boolean_option(L, 2, "tls_proxy"),
                               .trusted_proxies = words_option(L, 2, "trusted_proxies"),
                               .files = tl_lua_string_option(L, 2, "files", NULL),
                               .max_handshakes = count_option(L, 2, "max_handshakes"),
                               .max_per_address = count_option(L, 2, "max_per_address"),
                               .max_message = count_option(L, 2, "max_message"),
                               .max_rate = count_option(L, 2, "max_rate"),
                               .token_lifetime = tl_lua_number_option(L, 2, "token_lifetime", 0, 1, 1e10),
                               .read_timeout = tl_lua_number_option(L, 2, "read_timeout", 0, 0.001, 1e9),
                               .write_timeout = tl_lua_number_option(L, 2, "write_timeout", 0, 0.001, 1e9),
                               .ping_interval = tl_lua_number_option(L, 2, "ping_interval", 0, 0.001, 1e9)};
  const char *bound;
  tl_error error;
  tl_host *host = tl_lua_host_of(L);
  tl_status status = tl_host_listen(host, &options, &bound, &error);
  if (status == TL_IO && tl_lua_finish_closed_hosts(tl_lua_module_of(L)))
    status = tl_host_listen(host, &options, &bound, &error);
  if (status != TL_OK) return tl_lua_fail(L, &error);
  lua_pushstring(L, bound);
  return 1;
}

static const uint8_t *to_token(lua_State *L, int index, uint8_t token[TL_TOKEN_BYTES]) {
  size_t length = 0, size = 0;
  const char *text = lua_type(L, index) == LUA_TSTRING ? lua_tolstring(L, index, &length) : "";
  if (length == TL_TOKEN_BYTES) return memcpy(token, text, length);
  if (sodium_base642bin(token, TL_TOKEN_BYTES, text, length, " \t\r\n", &size, NULL, sodium_base64_VARIANT_ORIGINAL) ||
      size != TL_TOKEN_BYTES)
    luaL_error(L, "token: expected 2048 bytes, plain or in base64");
  return token;
}

static int renew(lua_State *L) {
  uint8_t token[TL_TOKEN_BYTES];
  tl_error error;
  if (tl_client_renew(tl_lua_client_of(L), lua_toboolean(L, 2) ? to_token(L, 2, token) : NULL, &error) != TL_OK)
    return tl_lua_fail(L, &error);
  return lua_pushboolean(L, true), 1;
}

static int call_renew(lua_State *L) {
  if (!tl_lua_push_object(L, lua_touserdata(L, 1))) return 0;
  lua_replace(L, 1);
  lua_getiuservalue(L, 1, RENEW);
  lua_pushvalue(L, 1);
  tl_lua_call(L, 1, 1);
  return lua_isnil(L, 2) || !((tl_lua_client *)lua_touserdata(L, 1))->client ? 0 : renew(L);
}

/* This is the last thing that a client's upkeep does, so the function may close it. */
static void ask_for_token(void *context, tl_client *client) {
  (void)client;
  tl_lua_call_back(((tl_lua_client *)context)->module, call_renew, context);
}

int tl_lua_connect(lua_State *L) {
  tl_lua_check_options(
      L, 1, "tl.connect",
      (const char *[]){"token", "transport", "address", "tls", "trusted", "renew", "attempts", "send", NULL});
  uint8_t token[TL_TOKEN_BYTES];
  tl_lua_module *module = tl_lua_module_of(L);
  bool needs_token = lua_getfield(L, 1, "send") == LUA_TNIL;
  needs_token |= lua_getfield(L, 1, "token") != LUA_TNIL;
  tl_client_options options = {.size = sizeof options,
                               .token = needs_token ? to_token(L, -1, token) : NULL,
                               .loop = module->loop,
                               .transport = transport_option(L, 1),
                               .tls = tl_lua_boolean_option(L, 1, "tls"),
                               .address = tl_lua_string_option(L, 1, "address", NULL),
                               .trusted = tl_lua_string_option(L, 1, "trusted", NULL),
                               .attempts = count_option(L, 1, "attempts")};
  tl_lua_client *self = options.context = tl_lua_new_object(L, TL_LUA_CLIENT, sizeof *self);
  self->module = module;
  if (tl_lua_keep_function(L, 1, "renew", RENEW)) options.renew = ask_for_token;
  if (tl_lua_keep_function(L, 1, "send", TL_LUA_CLIENT_SEND)) options.send = tl_lua_client_send;
  tl_error error;
  return tl_connection_open(&options, 0, &self->client, &error) == TL_OK ? 1 : tl_lua_fail(L, &error);
}

void tl_lua_define_network(lua_State *L) {
  tl_lua_add_methods(L, TL_LUA_HOST, (const luaL_Reg[]){{"listen", listen_on}, {NULL, NULL}});
  tl_lua_add_methods(L, TL_LUA_CLIENT, (const luaL_Reg[]){{"renew", renew}, {NULL, NULL}});
}

int tl_lua_key(lua_State *L) {
  uint8_t bytes[TL_KEY_BYTES];
  tl_error error;
  if (tl_key_generate(bytes, &error) != TL_OK) return tl_lua_fail(L, &error);
  char hex[2 * TL_KEY_BYTES + 1];
  lua_pushstring(L, sodium_bin2hex(hex, sizeof hex, bytes, sizeof bytes));
  return 1;
}

int tl_lua_token(lua_State *L) {
  tl_lua_check_options(L, 1, "tl.token",
                       (const char *[]){"key", "address", "identity", "role", "expires_in", "timeout", NULL});
  uint8_t key_bytes[TL_KEY_BYTES], bytes[TL_TOKEN_BYTES];
  tl_lua_key_option(L, 1, key_bytes);
  tl_token_options options = {.size = sizeof options,
                              .key = key_bytes,
                              .address = addresses_option(L, 1, "address"),
                              .identity = tl_lua_string_option(L, 1, "identity", NULL),
                              .role = tl_lua_string_option(L, 1, "role", NULL),
                              .expires_in = tl_lua_number_option(L, 1, "expires_in", 0, 1, 1e9),
                              .timeout = tl_lua_number_option(L, 1, "timeout", 0, 1, 1e9)};
  tl_error error;
  if (tl_token_issue(&options, bytes, &error) != TL_OK) return tl_lua_fail(L, &error);
  char text[sodium_base64_ENCODED_LEN(TL_TOKEN_BYTES, sodium_base64_VARIANT_ORIGINAL)];
  lua_pushstring(L, sodium_bin2base64(text, sizeof text, bytes, sizeof bytes, sodium_base64_VARIANT_ORIGINAL));
  return 1;
}
