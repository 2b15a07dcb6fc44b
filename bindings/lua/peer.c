#include "lua/peer.h"

#include "formats/peer.h"
#include "peer/characters.h"

_Static_assert(TL_PEER_KEY_BYTES == TL_KEY_BYTES, "a peer's keys are read as a host's are");

/* Making a peer */

int tl_lua_key_pair(lua_State *L) {
  uint8_t secret[TL_PEER_KEY_BYTES], key[TL_PEER_KEY_BYTES];
  tl_error error;
  if (!lua_isnoneornil(L, 1))
    tl_lua_to_key(L, 1, "secret", secret);
  else if (tl_key_generate(secret, &error) != TL_OK)
    return tl_lua_fail(L, &error);
  if (tl_peer_public_key(secret, key, &error) != TL_OK) return tl_lua_fail(L, &error);
  tl_lua_push_hex(L, secret, sizeof secret);
  tl_lua_push_hex(L, key, sizeof key);
  return 2;
}

static size_t read_members(lua_State *L, tl_peer_member *members, uint8_t (*keys)[TL_PEER_KEY_BYTES]) {
  if (tl_lua_push_member(L, 1, "peers") != LUA_TTABLE)
    luaL_error(L, "peers: expected a table of { key, address } by name");
  size_t count = 0;
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1), count++) {
    int entry = lua_gettop(L);
    if (count == TL_PEERS_MAX - 1) luaL_error(L, "a peer needs from 1 to %d others", TL_PEERS_MAX - 1);
    const char *name = tl_lua_to_c_string(L, -2);
    if (!name) luaL_error(L, "peers are named by strings, not [%s]", luaL_tolstring(L, -2, NULL));
    tl_lua_check_options(L, entry, name, TL_LUA_NAMES("key", "address"));
    tl_lua_key_option(L, entry, keys[count]);
    members[count] = (tl_peer_member){name, keys[count], tl_lua_string_option(L, entry, "address", NULL)};
  }
  return count;
}

static void read_discovery(lua_State *L, tl_peer_options *options) {
  if (tl_lua_push_member(L, 1, "discovery") == LUA_TNIL) return;
  int table = lua_gettop(L);
  tl_lua_check_options(L, table, "discovery", TL_LUA_NAMES("listen", "announce", "network"));
  options->discovery_listen = tl_lua_string_option(L, table, "listen", NULL);
  options->discovery_announce = tl_lua_string_option(L, table, "announce", NULL);
  options->network = tl_lua_string_option(L, table, "network", NULL);
  if (!options->discovery_listen) luaL_error(L, "discovery needs an address to listen on");
}

/* A message that cannot be stored is lost, and the next exchange makes up for it. */
static void add_to_outbox(void *context, const char *to, const uint8_t *bytes, size_t size) {
  tl_bytes *outbox = &((tl_lua_peer *)context)->outbox;
  tl_memory memory = {0};
  size_t name_size = strlen(to) + 1;
  if (!tl_reserve(&memory, outbox, outbox->count + name_size + size + 1)) return;
  tl_append(&memory, outbox, to, name_size);
  tl_append(&memory, outbox, bytes, size);
  tl_append(&memory, outbox, "", 1);
}

int tl_lua_peer_create(lua_State *L) {
  tl_lua_check_options(L, 1, "tl.peer",
                       TL_LUA_NAMES("name", "secret", "listen", "peers", "policy", "interval", "max_age",
                                    "expire_after", "max_characters", "log_decisions", "discovery", "manual", "plain"));
  uint8_t secret[TL_PEER_KEY_BYTES], keys[TL_PEERS_MAX][TL_PEER_KEY_BYTES];
  tl_peer_member members[TL_PEERS_MAX];
  tl_lua_push_member(L, 1, "secret");
  tl_lua_to_key(L, -1, "secret", secret);
  tl_peer_options options = {.size = sizeof options,
                             .name = tl_lua_string_option(L, 1, "name", NULL),
                             .secret = secret,
                             .members = members,
                             .listen = tl_lua_string_option(L, 1, "listen", NULL),
                             .policy = tl_lua_string_option(L, 1, "policy", NULL),
                             .interval = tl_lua_number_option(L, 1, "interval", 0, 1, 600),
                             .max_age = tl_lua_number_option(L, 1, "max_age", 0, 1, 1e9),
                             .expire_after = tl_lua_number_option(L, 1, "expire_after", 0, 0.001, 1e9),
                             .max_characters = tl_lua_count_option(L, 1, "max_characters", 65536),
                             .logs_decisions = tl_lua_boolean_option(L, 1, "log_decisions"),
                             .plain = tl_lua_boolean_option(L, 1, "plain"),
                             .send = tl_lua_boolean_option(L, 1, "manual") ? add_to_outbox : NULL,
                             .loop = tl_lua_module_of(L)->loop};
  options.member_count = read_members(L, members, keys);
  read_discovery(L, &options);
  tl_lua_peer *self = options.context = tl_lua_new_object(L, TL_LUA_PEER, sizeof *self);
  self->is_manual = options.send != NULL;
  tl_error error;
  return tl_peer_create(&options, &self->peer, &error) == TL_OK ? 1 : tl_lua_fail(L, &error);
}

/* Running a peer */

static tl_lua_peer *check_peer(lua_State *L) {
  tl_lua_peer *self = tl_lua_check_object(L, 1, TL_LUA_PEER);
  if (!self->peer) luaL_error(L, "the peer is closed");
  return self;
}

static int release(lua_State *L) {
  tl_lua_peer *self = tl_lua_check_closing(L, TL_LUA_PEER);
  tl_peer_destroy(self->peer);
  tl_release(self->outbox.items);
  *self = (tl_lua_peer){0};
  return 0;
}

static int events(lua_State *L) {
  static const char *const types[] = {"change", "expire", "refusal", "decision", "link", "policy"};
  lua_newtable(L);
  const tl_peer_event *event;
  for (lua_Integer i = 1; (event = tl_peer_next_event(check_peer(L)->peer)); i++) {
    lua_createtable(L, 0, 5);
    tl_lua_set_string(L, "type", types[event->type]);
    tl_lua_set_string(L, "id", event->id);
    tl_lua_set_string(L, "peer", event->peer);
    tl_lua_set_string(L, "code", event->code);
    tl_lua_set_string(L, "text", event->text);
    tl_lua_set_string(L, "field", event->field);
    lua_rawseti(L, -2, i);
  }
  return 1;
}

static int stats(lua_State *L) {
  const tl_peer_counts *counts = tl_peer_statistics(check_peer(L)->peer);
  tl_lua_push_statistics(L, tl_peer_statistic_table, counts);
  tl_lua_set_conflicts(L, counts->conflicts);
  return 1;
}

static int reload(lua_State *L) {
  tl_error error;
  return tl_lua_true_or_fail(L, tl_peer_reload(check_peer(L)->peer, &error), &error);
}

static int advance(lua_State *L) {
  tl_lua_peer *self = check_peer(L);
  tl_error error;
  self->outbox.count = 0;
  if (tl_peer_advance(self->peer, luaL_checknumber(L, 2), &error) != TL_OK) return tl_lua_fail(L, &error);
  lua_newtable(L);
  lua_Integer count = 0;
  for (size_t at = 0; at < self->outbox.count;) {
    const char *to = (const char *)self->outbox.items + at, *message = to + strlen(to) + 1;
    at += strlen(to) + strlen(message) + 2;
    lua_createtable(L, 0, 2);
    tl_lua_set_string(L, "to", to);
    tl_lua_set_string(L, "message", message);
    lua_rawseti(L, -2, ++count);
  }
  return 1;
}

static int receive(lua_State *L) {
  size_t size;
  const char *message = luaL_checklstring(L, 2, &size);
  const tl_lua_peer *self = check_peer(L);
  tl_error error;
  if (tl_peer_receive(self->peer, (const uint8_t *)message, size, &error) == TL_OK) return lua_pushboolean(L, true), 1;
  return self->is_manual ? tl_lua_decline(L, &error) : tl_lua_fail(L, &error);
}

/* Characters */

enum { ID = 2, FIELDS = 3 };

static const char *check_id(lua_State *L) { return tl_lua_check_c_string(L, ID, "an id must not hold a zero byte"); }

static bool read_position(lua_State *L, tl_character *character) {
  if (!tl_lua_push_option(L, FIELDS, "position", LUA_TTABLE)) return false;
  double position[2] = {0};
  if (tl_lua_check_list(L, -1, "position", NULL) != 2 || !tl_lua_to_numbers(L, -1, position, 2))
    luaL_error(L, "position: expected two numbers");
  character->x = (float)position[0];
  character->y = (float)position[1];
  return true;
}

static const tl_stat *read_stats(lua_State *L, const char *name, tl_stat *storage, uint32_t *count) {
  if (!tl_lua_push_option(L, FIELDS, name, LUA_TTABLE)) return NULL;
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
    if (*count == TL_PEER_STATS_MAX) luaL_error(L, "%s: a map holds at most %d stats", name, TL_PEER_STATS_MAX);
    if (!tl_lua_to_c_string(L, -2) || lua_type(L, -1) != LUA_TNUMBER)
      luaL_error(L, "%s: expected numbers by name", name);
    storage[(*count)++] = (tl_stat){lua_tostring(L, -2), lua_tonumber(L, -1)};
  }
  return storage;
}

static int set(lua_State *L) {
  check_peer(L);
  tl_stat storage[2][TL_PEER_STATS_MAX];
  tl_character given = {.id = check_id(L)};
  tl_lua_check_options(L, FIELDS, "peer:set", TL_LUA_NAMES("position", "animation", "state", "stats", "romance"));
  bool has_position = read_position(L, &given);
  given.animation = tl_lua_string_option(L, FIELDS, "animation", NULL);
  given.state = tl_lua_string_option(L, FIELDS, "state", NULL);
  given.stats = read_stats(L, "stats", storage[0], &given.stat_count);
  given.romance = read_stats(L, "romance", storage[1], &given.romance_count);
  tl_peer *peer = check_peer(L)->peer;
  /* What is left out keeps its value. */
  const tl_character *current = tl_peer_get(peer, given.id);
  if (current) {
    if (!has_position) given.x = current->x, given.y = current->y;
    if (!given.animation) given.animation = current->animation;
    if (!given.state) given.state = current->state;
    if (!given.stats) given.stats = current->stats, given.stat_count = current->stat_count;
    if (!given.romance) given.romance = current->romance, given.romance_count = current->romance_count;
  }
  tl_error error;
  return tl_peer_write(peer, &given, has_position, &error) == TL_OK ? 0 : tl_lua_fail(L, &error);
}

static void set_stats(lua_State *L, const char *name, const tl_stat *stats, uint32_t count) {
  lua_createtable(L, 0, (int)count);
  for (uint32_t i = 0; i < count; i++) tl_lua_set_number(L, stats[i].name, stats[i].value);
  lua_setfield(L, -2, name);
}

static int get(lua_State *L) {
  const tl_character *character = tl_peer_get(check_peer(L)->peer, check_id(L));
  if (!character) return lua_pushnil(L), 1;
  lua_createtable(L, 0, 9);
  tl_lua_set_string(L, "id", character->id);
  tl_lua_set_string(L, "state", character->state);
  tl_lua_set_string(L, "animation", character->animation);
  tl_lua_set_string(L, "writer", character->writer);
  tl_lua_set_integer(L, "version", character->version);
  tl_lua_set_number(L, "time", character->time);
  set_stats(L, "stats", character->stats, character->stat_count);
  set_stats(L, "romance", character->romance, character->romance_count);
  tl_lua_set_vector(L, "position", (double[]){character->x, character->y}, 2);
  return 1;
}

static int characters(lua_State *L) {
  lua_newtable(L);
  const tl_character *character;
  size_t cursor = 0;
  for (lua_Integer i = 1; (character = tl_peer_next(check_peer(L)->peer, &cursor)); i++)
    lua_pushstring(L, character->id), lua_rawseti(L, -2, i);
  return 1;
}

static const luaL_Reg methods[] = {
    {"events", events}, {"stats", stats}, {"reload", reload},         {"advance", advance}, {"receive", receive},
    {"set", set},       {"get", get},     {"characters", characters}, {"close", release},   {NULL, NULL}};

const tl_lua_type tl_lua_peer_type = {TL_LUA_PEER, methods, .close = release};
