/* tl.animation_buffer, a jitter buffer for animation packets. */
#include "formats/animation_buffer.h"

#include <math.h>

#include "lua/formats/formats.h"

#define BUFFER "tidelock.animation_buffer"

static tl_animation_buffer *buffer_of(lua_State *L) {
  tl_animation_buffer **self = tl_lua_check_object(L, 1, BUFFER);
  if (!*self) luaL_error(L, "the buffer is closed");
  return *self;
}

static double check_now(lua_State *L, int index) {
  double now = luaL_checknumber(L, index);
  luaL_argcheck(L, fabs(now) <= TL_ANIMATION_TIME_MAX, index, "now must be seconds within 1e12 of zero");
  return now;
}

int tl_lua_animation_buffer_create(lua_State *L) {
  tl_lua_optional_options(L, 1, "tl.animation_buffer", TL_LUA_NAMES("delay", "depth", "max_entities"));
  tl_animation_buffer_options options = {
      .size = sizeof options,
      .delay = tl_lua_number_option(L, 1, "delay", TL_ANIMATION_DELAY, 0, HUGE_VAL),
      .depth = tl_lua_count_option(L, 1, "depth", TL_ANIMATION_DEPTH_MAX),
      .max_entities = tl_lua_count_option(L, 1, "max_entities", TL_ANIMATION_ENTITIES_MAX)};
  if (options.delay == 0) options.delay = -1; /* in C, 0 is the default and a negative delay is none */
  tl_animation_buffer **self = tl_lua_new_object(L, BUFFER, sizeof(tl_animation_buffer *));
  tl_error error;
  return tl_animation_buffer_create(&options, self, &error) == TL_OK ? 1 : tl_lua_fail(L, &error);
}

static int close_buffer(lua_State *L) {
  tl_animation_buffer **self = tl_lua_check_closing(L, BUFFER);
  tl_animation_buffer_destroy(*self);
  *self = NULL;
  return 0;
}

static int64_t required_integer(lua_State *L, const char *name, int64_t low, int64_t high) {
  if (tl_lua_push_member(L, 2, name) == LUA_TNIL) luaL_error(L, "the packet has no %s", name);
  lua_pop(L, 1);
  return tl_lua_integer_option(L, 2, name, 0, low, high);
}

static int push(lua_State *L) {
  luaL_checktype(L, 2, LUA_TTABLE);
  tl_lua_check_options(L, 2, "packet", TL_LUA_NAMES("entity_id", "timestamp", "state", "state_name", "frame", "loop"));
  tl_anim_packet packet = {.entity_id = (uint64_t)required_integer(L, "entity_id", INT64_MIN, INT64_MAX),
                           .timestamp = required_integer(L, "timestamp", INT64_MIN, INT64_MAX),
                           .state = (uint8_t)required_integer(L, "state", 0, UINT8_MAX),
                           .frame = (uint16_t)tl_lua_integer_option(L, 2, "frame", 0, 0, UINT16_MAX),
                           .loop = tl_lua_boolean_option(L, 2, "loop")};
  double now = check_now(L, 3);
  tl_error error;
  return tl_animation_buffer_push(buffer_of(L), &packet, now, &error) == TL_OK ? 0 : tl_lua_fail(L, &error);
}

static int receive(lua_State *L) {
  luaL_checktype(L, 2, LUA_TSTRING);
  size_t size;
  const uint8_t *bytes = (const uint8_t *)lua_tolstring(L, 2, &size);
  double now = check_now(L, 3);
  tl_error error;
  if (tl_animation_buffer_receive(buffer_of(L), bytes, size, now, &error) != TL_OK) return tl_lua_decline(L, &error);
  return lua_pushboolean(L, true), 1;
}

/* Leaves the table to fill on top: argument 3, or a new one. Call it first, so that a failure loses no packet. */
static void push_result_table(lua_State *L) {
  if (lua_isnoneornil(L, 3)) lua_settop(L, 2), lua_createtable(L, 0, 6);
  luaL_checktype(L, 3, LUA_TTABLE);
  lua_settop(L, 3);
}

static void fill(lua_State *L, const tl_anim_packet *packet) {
  tl_lua_set_integer(L, "entity_id", packet->entity_id);
  tl_lua_set_integer(L, "timestamp", (uint64_t)packet->timestamp);
  tl_lua_set_integer(L, "state", packet->state);
  tl_lua_set_string(L, "state_name", tl_anim_state_name(packet->state));
  tl_lua_set_integer(L, "frame", packet->frame);
  tl_lua_set_boolean(L, "loop", packet->loop);
}

static int pop(lua_State *L) {
  static const char *const changes[] = {"first", "change", "replay", "refresh"};
  double now = check_now(L, 2);
  push_result_table(L);
  tl_anim_packet packet;
  tl_animation_change change;
  if (!tl_animation_buffer_pop(buffer_of(L), now, &packet, &change)) return lua_pushnil(L), 1;
  fill(L, &packet);
  lua_pushstring(L, changes[change]);
  return 2;
}

static int current(lua_State *L) {
  tl_id id = tl_lua_check_id(L, 2);
  push_result_table(L);
  tl_anim_packet packet;
  if (!tl_animation_buffer_current(buffer_of(L), id, &packet)) return lua_pushnil(L), 1;
  fill(L, &packet);
  return 1;
}

static int clear(lua_State *L) { return tl_animation_buffer_clear(buffer_of(L), tl_lua_check_id(L, 2)), 0; }

static int clear_all(lua_State *L) { return tl_animation_buffer_clear_all(buffer_of(L)), 0; }

static int get_stats(lua_State *L) {
  tl_animation_buffer_stats stats = *tl_animation_buffer_statistics(buffer_of(L));
  tl_lua_push_statistics(L, tl_animation_buffer_statistic_table, &stats);
  return 1;
}

static const luaL_Reg methods[] = {{"push", push},       {"receive", receive},    {"pop", pop},
                                   {"current", current}, {"clear", clear},        {"clear_all", clear_all},
                                   {"stats", get_stats}, {"close", close_buffer}, {NULL, NULL}};

const tl_lua_type tl_lua_animation_buffer_type = {BUFFER, methods, .close = close_buffer};
