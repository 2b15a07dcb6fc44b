#include "lua/formats/formats.h"

#include <float.h>

#include "formats/json_reader.h"
#include "lua/formats/codecs.h"

#define TRACKER "tidelock.tracker"

enum { FORMAT = 1, SUBJECT, OPTIONS, LINE_DEPTH_MAX = 16 };

static int check_format(lua_State *L) { return luaL_checkoption(L, FORMAT, NULL, tl_format_names); }

/* Starts a conversion, with the grid and key from the options. */
static tl_shape begin(lua_State *L, bool is_json) {
  lua_settop(L, OPTIONS);
  lua_newtable(L);
  tl_shape shape = {.L = L, .is_reading = true, .is_json = is_json, .kept = lua_gettop(L)};
  if (lua_isnil(L, OPTIONS)) return shape;
  tl_lua_check_options(L, OPTIONS, "a format", TL_LUA_NAMES("step", "quadrant", "key"));
  shape.grid.step = tl_lua_number_option(L, OPTIONS, "step", 0, 0, DBL_MAX);
  shape.grid.quadrant = tl_lua_number_option(L, OPTIONS, "quadrant", 0, 0, DBL_MAX);
  /* Converting any position checks the grid. */
  tl_error error;
  if (tl_quant_position_to_world(&shape.grid, &(tl_quant_position){0}, (double[3]){0}, &error) != TL_OK)
    tl_lua_fail(L, &error);
  lua_pushvalue(L, OPTIONS);
  if (tl_shape_has(&shape, "key")) shape.key = tl_shape_key(&shape, "key");
  return shape;
}

static int encode(lua_State *L) {
  int format = check_format(L);
  tl_shape shape = begin(L, false);
  lua_pushvalue(L, SUBJECT);
  tl_format_encode(&shape, format);
  return 1;
}

static int decode(lua_State *L) {
  int format = check_format(L);
  luaL_checktype(L, SUBJECT, LUA_TSTRING);
  tl_shape shape = begin(L, false);
  tl_error error;
  const uint8_t *bytes = (const uint8_t *)lua_tostring(L, SUBJECT);
  if (tl_format_decode(&shape, format, bytes, lua_rawlen(L, SUBJECT), &error) == TL_OK) return 1;
  return tl_lua_decline(L, &error);
}

/* Whole numbers are read as floats, or -0 would lose its sign and 1e20 written plainly would overflow. */
static void push_parsed(lua_State *L, const char *line, size_t size) {
  if (tl_json_is_deeper((const uint8_t *)line, size, LINE_DEPTH_MAX))
    luaL_error(L, "the line nests more than %d deep", LINE_DEPTH_MAX);
  tl_lua_holder *holder = tl_lua_push_holder(L);
  size_t flags = JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL;
  json_error_t fault = {0};
  if ((holder->json = tl_json_load(line, size, flags, &fault))) return tl_lua_push_json(L, holder->json);
  if (json_error_code(&fault) == json_error_out_of_memory) luaL_error(L, "out of memory");
  if (json_error_code(&fault) == json_error_invalid_utf8)
    luaL_error(L, "the line is not UTF-8 at byte %d", fault.position);
  luaL_error(L, "the line is not JSON at byte %d: %s", fault.position, fault.text);
}

int tl_lua_encode_line(lua_State *L) {
  int format = check_format(L);
  size_t size;
  const char *line = luaL_checklstring(L, SUBJECT, &size);
  tl_shape shape = begin(L, true);
  tl_format_is_json(format) ? lua_pushvalue(L, SUBJECT) : push_parsed(L, line, size);
  tl_format_encode(&shape, format);
  tl_lua_push_hex(L, (const uint8_t *)lua_tostring(L, -1), lua_rawlen(L, -1));
  return 1;
}

int tl_lua_decode_line(lua_State *L) {
  int format = check_format(L);
  size_t size;
  const char *line = luaL_checklstring(L, SUBJECT, &size);
  tl_shape shape = begin(L, true);
  strcpy(shape.path, "the line");
  const uint8_t *bytes = tl_shape_from_hex(&shape, line, size, &size);
  if (tl_format_is_json(format)) {
    lua_pushlstring(L, (const char *)bytes, size);
    return tl_format_encode(&shape, format), 1;
  }
  tl_error error;
  if (tl_format_decode(&shape, format, bytes, size, &error) != TL_OK) return luaL_error(L, "%s", error.message);
  tl_lua_write_json(L);
  return 1;
}

static int create_tracker(lua_State *L) {
  tl_anim_tracker **tracker = tl_lua_new_owner(L, TRACKER, sizeof(tl_anim_tracker *));
  tl_error error;
  return tl_anim_tracker_create(tracker, &error) == TL_OK ? 1 : tl_lua_fail(L, &error);
}

static int release_tracker(lua_State *L) {
  tl_anim_tracker **tracker = lua_touserdata(L, 1);
  tl_anim_tracker_destroy(*tracker);
  *tracker = NULL;
  return 0;
}

static tl_anim_tracker *check_tracker(lua_State *L) {
  tl_anim_tracker **tracker = luaL_checkudata(L, 1, TRACKER);
  if (!*tracker) luaL_error(L, "the tracker is closed");
  return *tracker;
}

static uint64_t check_entity(lua_State *L) { return (uint64_t)luaL_checkinteger(L, 2); }

static uint8_t check_state(lua_State *L) {
  lua_Integer state = luaL_checkinteger(L, 3);
  luaL_argcheck(L, state >= 0 && state < TL_ANIM_STATES, 3, "a state is from 0 to 9");
  return (uint8_t)state;
}

static int changed(lua_State *L) {
  return lua_pushboolean(L, tl_anim_tracker_changed(check_tracker(L), check_entity(L), check_state(L))), 1;
}

static int record(lua_State *L) {
  tl_error error;
  tl_status status = tl_anim_tracker_record(check_tracker(L), check_entity(L), check_state(L), &error);
  return tl_lua_nothing_or_fail(L, status, &error);
}

static int forget(lua_State *L) { return tl_anim_tracker_forget(check_tracker(L), check_entity(L)), 0; }

static const luaL_Reg methods[] = {{"changed", changed}, {"record", record}, {"forget", forget}, {NULL, NULL}};

const tl_lua_type tl_lua_tracker_type = {TRACKER, methods, .close = release_tracker};

void tl_lua_push_formats(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"encode", encode}, {"decode", decode}, {"tracker", create_tracker}, {NULL, NULL}};
  luaL_newmetatable(L, TL_LUA_JSON_ARRAY);
  tl_lua_set_string(L, "__jsontype", "array");
  lua_pop(L, 1);
  luaL_newlib(L, functions);
  lua_pushlightuserdata(L, NULL);
  lua_setfield(L, -2, "null");
  tl_lua_push_strings(L, tl_format_names, TL_FORMAT_COUNT);
  lua_setfield(L, -2, "names");
}
