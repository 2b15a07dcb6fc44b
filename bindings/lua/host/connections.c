/* How clients get to a host: keys and tokens, listening on a port, and attaching over a transport of the game's own.
 * Either way a client may speak a dialect. */
#include <sodium.h>

#include "lua/host/host.h"
#include "tidelock/dialects.h"

static const char *const dialects[] = {"component", "actor", "quantized", "animation", NULL};

/* Counts the mapped fields in one section of a mapping, and lists them unless `into` is NULL. Strings are borrowed. */
static size_t read_section(lua_State *L, int mapping, tl_mapped of, tl_mapped_field *into) {
  static const char *const sections[] = {"kinds", "inputs", "events"};
  size_t count = 0;
  int type = lua_getfield(L, mapping, sections[of]), section = lua_gettop(L);
  if (type != LUA_TNIL && type != LUA_TTABLE) luaL_error(L, "mapping.%s: expected a table", sections[of]);
  for (lua_pushnil(L); type == LUA_TTABLE && lua_next(L, section); lua_pop(L, 1)) {
    if (lua_type(L, -2) != LUA_TSTRING || !lua_istable(L, -1))
      luaL_error(L, "mapping.%s: expected entries such as player = { position = \"position\" }, not [%s]", sections[of],
                 luaL_tolstring(L, -2, NULL));
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1), count++) {
      const char *name = lua_tostring(L, -4);
      if (lua_type(L, -2) != LUA_TSTRING || lua_type(L, -1) != LUA_TSTRING)
        luaL_error(L, "mapping.%s.%s: expected the format's fields as keys, and the game's as values, not [%s]",
                   sections[of], name, luaL_tolstring(L, -2, NULL));
      if (into) into[count] = (tl_mapped_field){of, name, lua_tostring(L, -2), lua_tostring(L, -1)};
    }
  }
  lua_settop(L, section - 1);
  return count;
}

static const tl_dialect_options *read_mapping(lua_State *L, int mapping, int dialect, tl_dialect_options *options) {
  tl_lua_check_options(L, mapping, "mapping", TL_LUA_NAMES("kinds", "inputs", "events", "step", "quadrant", "queue"));
  size_t count = 0;
  for (tl_mapped of = 0; of <= TL_MAPPED_EVENT; of++) count += read_section(L, mapping, of, NULL);
  tl_mapped_field *fields = lua_newuserdatauv(L, count * sizeof *fields, 0);
  *options = (tl_dialect_options){sizeof *options,
                                  (tl_dialect)dialect,
                                  fields,
                                  .step = tl_lua_number_option(L, mapping, "step", 0, 1e-9, 1e15),
                                  .quadrant = tl_lua_number_option(L, mapping, "quadrant", 0, 1e-9, 1e15),
                                  .queue = tl_lua_count_option(L, mapping, "queue", UINT32_MAX)};
  for (tl_mapped of = 0; of <= TL_MAPPED_EVENT; of++)
    options->field_count += read_section(L, mapping, of, fields + options->field_count);
  return options;
}

/* NULL if the table names no dialect. What the options point to stays on the stack. */
static const tl_dialect_options *dialect_option(lua_State *L, int index, tl_dialect_options *options) {
  bool has_mapping = lua_getfield(L, index, "mapping") != LUA_TNIL;
  if (!tl_lua_string_option(L, index, "dialect", NULL))
    return has_mapping ? luaL_error(L, "mapping needs a dialect"), NULL : NULL;
  int mapping = lua_gettop(L);
  return read_mapping(L, mapping, tl_lua_choice_option(L, index, "dialect", dialects), options);
}

int tl_lua_check_dialects(lua_State *L) {
  if (lua_isnoneornil(L, 1)) return 0;
  tl_lua_check_options(L, 1, "dialects", dialects);
  tl_dialect_options unused;
  for (int dialect = 0; dialects[dialect]; dialect++)
    if (lua_getfield(L, 1, dialects[dialect]) != LUA_TNIL) read_mapping(L, lua_gettop(L), dialect, &unused);
  return 0;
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

/* Joins a list of strings with spaces, and leaves the result on the stack. */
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
                       TL_LUA_NAMES("address", "public_address", "key", "transport", "certificate", "private_key",
                                    "origins", "files", "guests", "max_handshakes", "max_per_address", "max_message",
                                    "max_rate", "read_timeout", "write_timeout", "ping_interval", "dialect", "mapping",
                                    "tls_proxy", "trusted_proxies", "token_lifetime"));
  uint8_t key[TL_KEY_BYTES];
  tl_dialect_options storage;
  const tl_dialect_options *dialect = dialect_option(L, 2, &storage);
  bool has_key = !dialect || lua_getfield(L, 2, "key") != LUA_TNIL;
  if (has_key) tl_lua_key_option(L, 2, key);
  tl_listen_options options = {.size = sizeof options,
                               .address = tl_lua_string_option(L, 2, "address", NULL),
                               .public_address = addresses_option(L, 2, "public_address"),
                               .key = has_key ? key : NULL,
                               .dialect = dialect,
                               .transport = tl_lua_transport_option(L, 2),
                               .guests = guests_option(L, 2),
                               .certificate = tl_lua_string_option(L, 2, "certificate", NULL),
                               .private_key = tl_lua_string_option(L, 2, "private_key", NULL),
                               .origins = words_option(L, 2, "origins"),
                               .tls_proxy = tl_lua_boolean_option(L, 2, "tls_proxy"),
                               .trusted_proxies = words_option(L, 2, "trusted_proxies"),
                               .files = tl_lua_string_option(L, 2, "files", NULL),
                               .max_handshakes = tl_lua_count_option(L, 2, "max_handshakes", INT32_MAX),
                               .max_per_address = tl_lua_count_option(L, 2, "max_per_address", INT32_MAX),
                               .max_message = tl_lua_count_option(L, 2, "max_message", INT32_MAX),
                               .max_rate = tl_lua_count_option(L, 2, "max_rate", INT32_MAX),
                               .token_lifetime = tl_lua_number_option(L, 2, "token_lifetime", 0, 1, 1e10),
                               .read_timeout = tl_lua_number_option(L, 2, "read_timeout", 0, 0.001, 1e9),
                               .write_timeout = tl_lua_number_option(L, 2, "write_timeout", 0, 0.001, 1e9),
                               .ping_interval = tl_lua_number_option(L, 2, "ping_interval", 0, 0.001, 1e9)};
  const char *bound;
  tl_error error;
  tl_host *host = tl_lua_host_of(L);
  tl_host_hide_ids(host);
  tl_status status = tl_host_listen(host, &options, &bound, &error);
  /* A host that was closed may still hold the port. */
  if (status == TL_IO && tl_lua_destroy_draining_hosts(tl_lua_module_of(L)))
    status = tl_host_listen(host, &options, &bound, &error);
  if (status != TL_OK) return tl_lua_fail(L, &error);
  lua_pushstring(L, bound);
  return 1;
}

int tl_lua_key_generate(lua_State *L) {
  uint8_t key[TL_KEY_BYTES];
  tl_error error;
  if (tl_key_generate(key, &error) != TL_OK) return tl_lua_fail(L, &error);
  tl_lua_push_hex(L, key, sizeof key);
  return 1;
}

int tl_lua_token_issue(lua_State *L) {
  tl_lua_check_options(L, 1, "tl.token", TL_LUA_NAMES("key", "address", "identity", "role", "expires_in", "timeout"));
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

/* A sender is the context of an attached client. It holds a pointer to the host, and its user value is the `send`. */
#define SENDER "tidelock.sender"
enum { SEND = 1 };

const tl_lua_type tl_lua_sender_type = {.name = SENDER};

static void send_packet(void *sender, const uint8_t *bytes, size_t size) {
  const tl_lua_host *self = *(const tl_lua_host **)sender, *outer = self->module->sending;
  self->module->sending = self;
  tl_lua_send_packet(self->module, (tl_lua_packet){sender, SEND, bytes, size}, self->host);
  self->module->sending = outer;
}

static int attach(lua_State *L) {
  tl_lua_check_host(L, 1);
  tl_lua_check_options(L, 2, "host:attach", TL_LUA_NAMES("dialect", "mapping", "identity", "role", "send"));
  tl_dialect_options dialect;
  tl_attach_options options = {sizeof options, dialect_option(L, 2, &dialect),
                               tl_lua_string_option(L, 2, "identity", NULL), tl_lua_string_option(L, 2, "role", NULL),
                               .send = send_packet};
  const tl_lua_host **sender = options.context = tl_lua_new_object(L, SENDER, sizeof(tl_lua_host *));
  if (lua_getfield(L, 2, "send") != LUA_TFUNCTION) return luaL_error(L, "send: expected a function");
  lua_setiuservalue(L, -2, SEND);
  /* The options' metamethods may have closed the host. */
  const tl_lua_host *host = *sender = tl_lua_check_host(L, 1);
  /* The host keeps the sender alive until the client leaves. The game's `join` may raise before the client's id is
   * returned, so the sender is stored first, under the id that comes next. */
  lua_getiuservalue(L, 1, TL_LUA_HOST_SENDERS);
  tl_host_hide_ids(host->host);
  tl_id_source ids = *tl_server_client_ids(tl_host_server(host->host));
  lua_Integer expected = (lua_Integer)tl_id_source_next(&ids, TL_CLIENT_ID_BITS);
  lua_pushvalue(L, -2), lua_rawseti(L, -2, expected);
  tl_client_id client;
  tl_error error;
  bool is_outermost = tl_lua_try_begin_callbacks(L, host->module);
  tl_status status = tl_host_attach(host->host, &options, &client, &error);
  if (status != TL_OK) lua_pushnil(L), lua_rawseti(L, -2, expected);
  if (is_outermost) tl_lua_end_callbacks(L, host->module);
  return tl_lua_integer_or_fail(L, status, &client, &error);
}

static int receive(lua_State *L) {
  size_t size;
  const uint8_t *bytes = (const uint8_t *)luaL_checklstring(L, 3, &size);
  const tl_lua_host *self = luaL_checkudata(L, 1, TL_LUA_HOST);
  if (self->lingering.has_begun) {
    tl_client_id client = tl_lua_check_id(L, 2);
    tl_host *host = self->module->sending == self ? NULL : self->lingering.host;
    return tl_lua_true_or_closed(L, host && tl_host_receive(host, client, bytes, size, NULL) == TL_OK);
  }
  tl_error error;
  tl_status status = tl_host_receive(tl_lua_host_of(L), tl_lua_check_id(L, 2), bytes, size, &error);
  return tl_lua_true_or_decline(L, status, &error);
}

static int detach(lua_State *L) {
  tl_error error;
  return tl_lua_true_or_decline(L, tl_host_detach(tl_lua_host_of(L), tl_lua_check_id(L, 2), &error), &error);
}

static int kick(lua_State *L) {
  tl_error error;
  return tl_lua_true_or_decline(L, tl_host_kick(tl_lua_host_of(L), tl_lua_check_id(L, 2), &error), &error);
}

static const luaL_Reg methods[] = {{"listen", listen_on}, {"attach", attach}, {"receive", receive},
                                   {"detach", detach},    {"kick", kick},     {NULL, NULL}};

const tl_lua_type tl_lua_host_connection_methods = {TL_LUA_HOST, .methods = methods};
