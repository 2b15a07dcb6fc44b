#include "lua/arguments.h"

#include <inttypes.h>
#include <math.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lua_support/spelling.h"

/* The index of the closing NULL if the word is not there. */
static int index_of(const char *word, const char *const *names) {
  int index = 0;
  while (names[index] && strcmp(names[index], word) != 0) index++;
  return index;
}

/* Pushes the end of an error's message, which may be empty. */
static const char *spelling_hint(lua_State *L, const char *word, const char *const *names) {
  luaL_checkstack(L, 4, NULL);
  lua_pushcfunction(L, tl_spelling_hint);
  lua_pushstring(L, word);
  lua_newtable(L);
  for (int i = 0; names[i]; i++) lua_pushstring(L, names[i]), lua_rawseti(L, -2, i + 1);
  return lua_pcall(L, 2, 1, 0) == LUA_OK && lua_isstring(L, -1) ? lua_tostring(L, -1) : "";
}

int tl_lua_find_name(lua_State *L, const char *what, const char *word, const char *const *names) {
  int index = index_of(word, names);
  return names[index] ? index : luaL_error(L, "unknown %s \"%s\"%s", what, word, spelling_hint(L, word, names));
}

tl_id tl_lua_check_id(lua_State *L, int index) {
  if (lua_type(L, index) != LUA_TNUMBER && !tl_lua_is_wide(L, index)) luaL_typeerror(L, index, "id");
  return (tl_id)luaL_checkinteger(L, index);
}

const char *tl_lua_check_c_string(lua_State *L, int index, const char *if_zero_byte) {
  luaL_checktype(L, index, LUA_TSTRING);
  luaL_argcheck(L, tl_lua_to_c_string(L, index), index, if_zero_byte);
  return lua_tostring(L, index);
}

void tl_lua_optional_fields(lua_State *L, int index, tl_lua_scratch *scratch) {
  scratch->field_count = 0;
  if (!lua_isnoneornil(L, index)) tl_lua_to_fields(L, index, scratch);
}

const char *tl_lua_check_message(lua_State *L, tl_lua_scratch *scratch) {
  const char *name = luaL_checkstring(L, 2);
  lua_settop(L, 4);
  tl_lua_optional_fields(L, 3, scratch);
  return name;
}

tl_id tl_lua_check_parent(lua_State *L, int index) {
  return lua_isboolean(L, index) && !lua_toboolean(L, index) ? 0 : tl_lua_check_id(L, index);
}

bool tl_lua_to_point(lua_State *L, int index, const char *what, double point[3]) {
  size_t count = lua_istable(L, index) ? tl_lua_check_list(L, index, what, NULL) : 0;
  return (count == 2 || count == 3) && tl_lua_to_numbers(L, index, point, count);
}

const char *tl_lua_check_play(lua_State *L, const char *what, tl_play_options *options) {
  *options = (tl_play_options){.size = sizeof *options};
  if (!lua_isnoneornil(L, 4)) {
    tl_lua_check_options(L, 4, what, TL_LUA_NAMES("layer", "speed"));
    options->layer = tl_lua_string_option(L, 4, "layer", NULL);
    options->speed = tl_lua_number_option(L, 4, "speed", NAN, -HUGE_VAL, HUGE_VAL);
    options->has_speed = !isnan(options->speed);
  }
  return options->has_speed && lua_isnil(L, 3) ? NULL : tl_lua_check_c_string(L, 3, "a name has no zero byte");
}

tl_send_options tl_lua_send_options(lua_State *L, const char *what, const char *const *names) {
  tl_send_options options = {.size = sizeof options};
  if (lua_isnil(L, 4)) return options;
  tl_lua_check_options(L, 4, what, names);
  options.to = (tl_client_id)tl_lua_integer_option(L, 4, "to", 0, 1, INT64_MAX);
  options.about = (tl_id)tl_lua_integer_option(L, 4, "about", 0, INT64_MIN, INT64_MAX);
  options.unreliable = tl_lua_boolean_option(L, 4, "unreliable");
  return options;
}

void tl_lua_to_key(lua_State *L, int index, const char *name, uint8_t key[TL_KEY_BYTES]) {
  size_t length = 0, size = 0;
  const char *text = lua_type(L, index) == LUA_TSTRING ? lua_tolstring(L, index, &length) : "";
  if (length == TL_KEY_BYTES)
    memcpy(key, text, length);
  else if (sodium_hex2bin(key, TL_KEY_BYTES, text, length, " \t\r\n", &size, NULL) || size != TL_KEY_BYTES)
    luaL_error(L, "%s: expected 32 bytes or 64 hex digits", name);
}

/* With `skips_items` it begins after the last item. */
static void check_keys(lua_State *L, int index, const char *what, size_t items, const char *const *names,
                       bool skips_items) {
  int table = lua_absindex(L, index), key = lua_gettop(L) + 1;
  luaL_checkstack(L, 4, NULL);
  if (skips_items && items)
    lua_pushinteger(L, (lua_Integer)items);
  else
    lua_pushnil(L);
  for (; lua_next(L, table); lua_pop(L, 1)) {
    bool is_item = lua_isinteger(L, key) && (lua_Unsigned)lua_tointeger(L, key) - 1 < items;
    const char *name = tl_lua_to_c_string(L, key);
    if (is_item || (names && name && names[index_of(name, names)])) continue;
    const char *text = luaL_tolstring(L, key, NULL);
    if (lua_type(L, key) != LUA_TSTRING) luaL_error(L, "%s: unexpected item [%s]", what, text);
    if (names) luaL_error(L, "%s: unknown option \"%s\"%s", what, text, spelling_hint(L, text, names));
    luaL_error(L, "%s: expected a list, got a table with the key \"%s\"", what, text);
  }
}

void tl_lua_check_options(lua_State *L, int index, const char *what, const char *const *names) {
  if (!lua_istable(L, index)) luaL_error(L, "%s: expected a table, got %s", what, luaL_typename(L, index));
  check_keys(L, index, what, 0, names, false);
}

void tl_lua_optional_options(lua_State *L, int index, const char *what, const char *const *names) {
  if (lua_isnoneornil(L, index)) lua_settop(L, index - 1), lua_newtable(L);
  tl_lua_check_options(L, index, what, names);
}

size_t tl_lua_check_list(lua_State *L, int index, const char *what, const char *const *names) {
  if (!lua_istable(L, index)) luaL_error(L, "%s: expected a list, got %s", what, luaL_typename(L, index));
  size_t length = lua_rawlen(L, index);
  check_keys(L, index, what, length, names, false);
  return length;
}

size_t tl_lua_check_long_list(lua_State *L, int index, const char *what) {
  size_t length = lua_rawlen(L, index);
  check_keys(L, index, what, length, NULL, true);
  return length;
}

bool tl_lua_to_numbers(lua_State *L, int index, double *numbers, size_t count) {
  bool are_numbers = true;
  for (size_t i = 0; i < count; i++, lua_pop(L, 1)) {
    are_numbers &= lua_rawgeti(L, index, (lua_Integer)i + 1) == LUA_TNUMBER;
    numbers[i] = lua_tonumber(L, -1);
  }
  return are_numbers;
}

size_t tl_lua_count_keys(lua_State *L, int index) {
  int table = lua_absindex(L, index);
  size_t count = 0;
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) count++;
  return count;
}

static int compare_keys(const void *a, const void *b) {
  return strcmp(((const tl_lua_key *)a)->text, ((const tl_lua_key *)b)->text);
}

const tl_lua_key *tl_lua_sort_keys(lua_State *L, int index, size_t *count) {
  int table = lua_absindex(L, index);
  /* A finalizer may run here, and change the table. */
  tl_lua_key *keys = lua_newuserdatauv(L, *count * sizeof *keys, 0);
  size_t found = 0;
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
    if (lua_type(L, -2) != LUA_TSTRING) return NULL;
    if (found < *count) keys[found++] = (tl_lua_key){lua_tostring(L, -2), lua_rawlen(L, -2)};
  }
  qsort(keys, found, sizeof *keys, compare_keys);
  *count = found;
  return keys;
}

int tl_lua_push_member(lua_State *L, int index, const char *name) {
  int table = lua_absindex(L, index);
  lua_pushstring(L, name);
  return lua_rawget(L, table);
}

bool tl_lua_push_option(lua_State *L, int index, const char *name, int type) {
  int found = tl_lua_push_member(L, index, name);
  if (type == LUA_TNUMBER && tl_lua_is_wide(L, -1)) return true;
  if (found != LUA_TNIL && found != type)
    luaL_error(L, "%s: expected a %s, got %s", name, lua_typename(L, type), lua_typename(L, found));
  return found != LUA_TNIL;
}

double tl_lua_number_option(lua_State *L, int index, const char *name, double fallback, double low, double high) {
  bool is_given = tl_lua_push_option(L, index, name, LUA_TNUMBER);
  double number = is_given ? lua_tonumber(L, -1) : fallback;
  if (is_given && !(number >= low && number <= high))
    luaL_error(L, "%s must be from %f to %f, got %f", name, low, high, number);
  lua_pop(L, 1);
  return number;
}

int64_t tl_lua_integer_option(lua_State *L, int index, const char *name, int64_t fallback, int64_t low, int64_t high) {
  int is_whole = 1;
  bool is_given = tl_lua_push_option(L, index, name, LUA_TNUMBER);
  int64_t integer = is_given ? lua_tointegerx(L, -1, &is_whole) : fallback;
  if (tl_lua_is_rounded(L, -1) && high == INT64_MAX) luaL_error(L, "%s " TL_LUA_ROUNDED, name);
  if (is_given && (!is_whole || integer < low || integer > high)) {
    char range[64];
    snprintf(range, sizeof range, "%" PRId64 " to %" PRId64, low, high);
    luaL_error(L, "%s must be a whole number from %s, got %s", name, range, luaL_tolstring(L, -1, NULL));
  }
  lua_pop(L, 1);
  return integer;
}

uint32_t tl_lua_count_option(lua_State *L, int index, const char *name, uint32_t high) {
  return (uint32_t)tl_lua_integer_option(L, index, name, 0, 1, high);
}

const char *tl_lua_string_option(lua_State *L, int index, const char *name, const char *fallback) {
  size_t length = 0;
  const char *text = tl_lua_push_option(L, index, name, LUA_TSTRING) ? lua_tolstring(L, -1, &length) : NULL;
  if (text && strlen(text) != length) luaL_error(L, "%s must not hold a zero byte", name);
  lua_pop(L, 1);
  return text ? text : fallback;
}

bool tl_lua_boolean_option(lua_State *L, int index, const char *name) {
  bool is_true = tl_lua_push_option(L, index, name, LUA_TBOOLEAN) && lua_toboolean(L, -1);
  lua_pop(L, 1);
  return is_true;
}

int tl_lua_choice_option(lua_State *L, int index, const char *name, const char *const *names) {
  const char *given = tl_lua_string_option(L, index, name, names[0]);
  int choice = index_of(given, names);
  if (names[choice]) return choice;
  lua_pushfstring(L, "%s: \"%s\" is not known; there are ", name, given);
  for (int i = 0; names[i]; i++) lua_pushfstring(L, i ? ", \"%s\"" : "\"%s\"", names[i]), lua_concat(L, 2);
  return luaL_error(L, "%s", lua_tostring(L, -1));
}

tl_transport tl_lua_transport_option(lua_State *L, int index) {
  return (tl_transport)tl_lua_choice_option(L, index, "transport", TL_LUA_NAMES("udp", "tcp", "websocket"));
}

void tl_lua_key_option(lua_State *L, int index, uint8_t key[TL_KEY_BYTES]) {
  tl_lua_push_option(L, index, "key", LUA_TSTRING);
  tl_lua_to_key(L, -1, "key", key);
  lua_pop(L, 1);
}

bool tl_lua_push_function_option(lua_State *L, int index, const char *name) {
  int type = lua_getfield(L, index, name);
  if (type != LUA_TNIL && type != LUA_TFUNCTION)
    luaL_error(L, "%s: expected a function, got %s", name, lua_typename(L, type));
  return type == LUA_TFUNCTION;
}

void tl_lua_push_hex(lua_State *L, const uint8_t *bytes, size_t size) {
  luaL_Buffer buffer;
  sodium_bin2hex(luaL_buffinitsize(L, &buffer, 2 * size + 1), 2 * size + 1, bytes, size);
  luaL_pushresultsize(&buffer, 2 * size);
}

int tl_lua_decline(lua_State *L, const tl_error *error) {
  lua_pushnil(L);
  lua_pushstring(L, error->message);
  return 2;
}

int tl_lua_fail(lua_State *L, const tl_error *error) {
  if (error->status != TL_IO && error->status != TL_FULL && error->status != TL_BAD_POLICY)
    return luaL_error(L, "%s", error->message);
  return tl_lua_decline(L, error);
}

int tl_lua_nothing_or_fail(lua_State *L, tl_status status, const tl_error *error) {
  return status == TL_OK ? 0 : tl_lua_fail(L, error);
}

int tl_lua_true_or_fail(lua_State *L, tl_status status, const tl_error *error) {
  return status == TL_OK ? (lua_pushboolean(L, true), 1) : tl_lua_fail(L, error);
}

int tl_lua_integer_or_fail(lua_State *L, tl_status status, const uint64_t *integer, const tl_error *error) {
  return status == TL_OK ? (lua_pushinteger(L, (lua_Integer)*integer), 1) : tl_lua_fail(L, error);
}

int tl_lua_true_or_decline(lua_State *L, tl_status status, const tl_error *error) {
  return status == TL_OK || status == TL_INVALID ? tl_lua_true_or_fail(L, status, error) : tl_lua_decline(L, error);
}
