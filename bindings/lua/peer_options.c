/* tl.peer and tl.key_pair. */
#include <sodium.h>

#include "lua/peer.h"

static void to_key(lua_State *L, int index, const char *name, uint8_t key[TL_PEER_KEY_BYTES]) {
  size_t length = 0, size = 0;
  const char *text = lua_type(L, index) == LUA_TSTRING ? lua_tolstring(L, index, &length) : "";
  if (length == TL_PEER_KEY_BYTES)
    memcpy(key, text, length);
  else if (sodium_hex2bin(key, TL_PEER_KEY_BYTES, text, length, " \t\r\n", &size, NULL) || size != TL_PEER_KEY_BYTES)
    luaL_error(L, "%s: expected 32 bytes or 64 hex digits", name);
}

static void push_key(lua_State *L, const uint8_t key[TL_PEER_KEY_BYTES]) {
  char hex[2 * TL_PEER_KEY_BYTES + 1];
  lua_pushstring(L, sodium_bin2hex(hex, sizeof hex, key, TL_PEER_KEY_BYTES));
}

int tl_lua_key_pair(lua_State *L) {
  uint8_t secret[TL_PEER_KEY_BYTES], key[TL_PEER_KEY_BYTES];
  tl_error error;
  if (!lua_isnoneornil(L, 1))
    to_key(L, 1, "secret", secret);
  else if (tl_key_generate(secret, &error) != TL_OK)
    return tl_lua_fail(L, &error);
  if (tl_peer_public_key(secret, key, &error) != TL_OK) return tl_lua_fail(L, &error);
  push_key(L, secret);
  push_key(L, key);
  return 2;
}

/* Raw, so that what it pushes is held by the table of options. */
static int push_member(lua_State *L, const char *name) {
  lua_pushstring(L, name);
  return lua_rawget(L, 1);
}

static size_t read_members(lua_State *L, tl_peer_member *members, uint8_t (*keys)[TL_PEER_KEY_BYTES]) {
  if (push_member(L, "peers") != LUA_TTABLE) luaL_error(L, "peers: expected a table of { key, address } by name");
  size_t count = 0;
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1), count++) {
    int entry = lua_gettop(L);
    if (count == TL_PEERS_MAX - 1) luaL_error(L, "a peer needs from 1 to %d others", TL_PEERS_MAX - 1);
    if (lua_type(L, -2) != LUA_TSTRING || strlen(lua_tostring(L, -2)) != lua_rawlen(L, -2))
      luaL_error(L, "peers are named by strings, not [%s]", luaL_tolstring(L, -2, NULL));
    const char *name = lua_tostring(L, -2);
    tl_lua_check_options(L, entry, name, (const char *[]){"key", "address", NULL});
    tl_lua_key_option(L, entry, keys[count]);
    members[count] = (tl_peer_member){name, keys[count], tl_lua_string_option(L, entry, "address", NULL)};
  }
  return count;
}

static void read_discovery(lua_State *L, tl_peer_options *options) {
  if (push_member(L, "discovery") == LUA_TNIL) return;
  int table = lua_gettop(L);
  tl_lua_check_options(L, table, "discovery", (const char *[]){"listen", "announce", "network", NULL});
  options->discovery_listen = tl_lua_string_option(L, table, "listen", NULL);
  options->discovery_announce = tl_lua_string_option(L, table, "announce", NULL);
  options->network = tl_lua_string_option(L, table, "network", NULL);
  if (!options->discovery_listen) luaL_error(L, "discovery needs an address to listen on");
}

/* A message that finds no room is lost, and the next exchange makes up for it. */
static void messages(void *context, const char *to, const uint8_t *bytes, size_t size) {
  tl_bytes *outbox = &((tl_lua_peer *)context)->outbox;
  tl_memory memory = {0};
  size_t name_size = strlen(to) + 1;
  if (!tl_reserve(&memory, outbox, outbox->count + name_size + size + 1)) return;
  tl_append(&memory, outbox, to, name_size);
  tl_append(&memory, outbox, bytes, size);
  tl_append(&memory, outbox, "", 1);
}

int tl_lua_peer_create(lua_State *L) {
  tl_lua_check_options(
      L, 1, "tl.peer",
      (const char *[]){"name", "secret", "listen", "peers", "policy", "interval", "max_age", "expire_after",
                       "max_characters", "log_decisions", "discovery", "manual", "plain", NULL});
  uint8_t secret[TL_PEER_KEY_BYTES], keys[TL_PEERS_MAX][TL_PEER_KEY_BYTES];
  tl_peer_member members[TL_PEERS_MAX];
  push_member(L, "secret");
  to_key(L, -1, "secret", secret);
  tl_peer_options options = {.size = sizeof options,
                             .name = tl_lua_string_option(L, 1, "name", NULL),
                             .secret = secret,
                             .members = members,
                             .listen = tl_lua_string_option(L, 1, "listen", NULL),
                             .policy = tl_lua_string_option(L, 1, "policy", NULL),
                             .interval = tl_lua_number_option(L, 1, "interval", 0, 1, 600),
                             .max_age = tl_lua_number_option(L, 1, "max_age", 0, 1, 1e9),
                             .expire_after = tl_lua_number_option(L, 1, "expire_after", 0, 0.001, 1e9),
                             .max_characters = (uint32_t)tl_lua_integer_option(L, 1, "max_characters", 0, 1, 65536),
                             .logs_decisions = tl_lua_boolean_option(L, 1, "log_decisions"),
                             .plain = tl_lua_boolean_option(L, 1, "plain"),
                             .send = tl_lua_boolean_option(L, 1, "manual") ? messages : NULL,
                             .loop = tl_lua_module_of(L)->loop};
  options.member_count = read_members(L, members, keys);
  read_discovery(L, &options);
  tl_lua_peer *self = options.context = tl_lua_new_object(L, TL_LUA_PEER, sizeof *self);
  self->is_manual = options.send != NULL;
  tl_error error;
  return tl_peer_create(&options, &self->peer, &error) == TL_OK ? 1 : tl_lua_fail(L, &error);
}
