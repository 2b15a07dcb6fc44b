#include "lua_support/values.h"

#include <string.h>

#include "schema/value.h"

/* A list of vectors or of sets of flags is as deep as a field goes. */
enum { DEPTH_MAX = 2, ITEMS_MAX = 1 << 17 };

typedef struct value_conversion {
  lua_State *L;
  const char *name;
  tl_lua_scratch *scratch;
  int anchors; /* the stack index of a table that keeps what overflows the scratch space alive, or of nil */
} value_conversion;

static tl_value *take_scratch(const value_conversion *c, size_t count) {
  tl_lua_scratch *scratch = c->scratch;
  TL_ASSERT(scratch->used <= TL_COUNT(scratch->items));
  if (count <= TL_COUNT(scratch->items) - scratch->used) return scratch->items + (scratch->used += count) - count;
  if (lua_isnil(c->L, c->anchors)) lua_newtable(c->L), lua_replace(c->L, c->anchors);
  tl_value *items = lua_newuserdatauv(c->L, count * sizeof *items, 0);
  lua_rawsetp(c->L, c->anchors, items);
  return items;
}

static tl_value convert(const value_conversion *c, int index, int depth);

TL_INLINE void convert_number(lua_State *L, int index, tl_value *value) {
  if (lua_isinteger(L, index))
    *value = (tl_value){.type = TL_VALUE_INT, .integer = lua_tointeger(L, index)};
  else if (tl_lua_is_rounded(L, index))
    *value = tl_rounded(lua_tonumber(L, index));
  else
    *value = (tl_value){.type = TL_VALUE_NUMBER, .as.number = lua_tonumber(L, index)};
}

/* Most tables are a few numbers, whose keys come in order. Those take one pass. False for any other table. */
static bool convert_vector(const value_conversion *c, int index, tl_value *value) {
  lua_State *L = c->L;
  tl_lua_scratch *scratch = c->scratch;
  if (scratch->used + TL_WIDTH_MAX > TL_COUNT(scratch->items)) return false;
  tl_value *items = scratch->items + scratch->used;
  uint32_t count = 0;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1), count++) {
    bool is_next = count < TL_WIDTH_MAX && lua_isinteger(L, -2) && lua_tointeger(L, -2) == count + 1;
    if (!is_next || lua_type(L, -1) != LUA_TNUMBER) return lua_pop(L, 2), false;
    convert_number(L, -1, &items[count]);
  }
  scratch->used += count;
  *value = (tl_value){.type = TL_VALUE_LIST, .count = count, .as.items = items};
  return true;
}

static tl_value convert_table(const value_conversion *c, int index, int depth) {
  lua_State *L = c->L;
  if (depth == DEPTH_MAX) luaL_error(L, "%s: tables nest deeper than any field allows", c->name);
  luaL_checkstack(L, 4, NULL);
  tl_value vector;
  if (convert_vector(c, index, &vector)) return vector;
  size_t count = 0, length = lua_rawlen(L, index);
  bool is_list = true;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1), count++)
    is_list &= lua_isinteger(L, -2) && (lua_Unsigned)lua_tointeger(L, -2) - 1 < length;
  if (count > ITEMS_MAX) luaL_error(L, "%s: %d items is over the limit", c->name, (int)count);
  is_list &= count == length;
  tl_value *items = take_scratch(c, is_list ? count : 2 * count);
  for (size_t i = 0; is_list && i < count; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, index, (lua_Integer)i + 1);
    items[i] = convert(c, lua_gettop(L), depth + 1);
  }
  if (is_list) return (tl_value){.type = TL_VALUE_LIST, .count = (uint32_t)count, .as.items = items};
  size_t taken = 0;
  int top = lua_gettop(L);
  for (lua_pushnil(L); taken < count && lua_next(L, index); lua_pop(L, 1), taken++) {
    items[2 * taken] = convert(c, top + 1, DEPTH_MAX);
    items[2 * taken + 1] = convert(c, top + 2, depth + 1);
  }
  lua_settop(L, top);
  return (tl_value){.type = TL_VALUE_MAP, .count = (uint32_t)taken, .as.items = items};
}

static tl_value convert(const value_conversion *c, int index, int depth) {
  lua_State *L = c->L;
  size_t size;
  tl_value number;
  switch (lua_type(L, index)) {
    case LUA_TNONE:
    case LUA_TNIL: return (tl_value){.type = TL_VALUE_NIL};
    case LUA_TBOOLEAN: return tl_bool(lua_toboolean(L, index));
    case LUA_TNUMBER: return convert_number(L, index, &number), number;
    case LUA_TTABLE: return convert_table(c, index, depth);
    case LUA_TSTRING: {
      const char *bytes = lua_tolstring(L, index, &size);
      return (tl_value){.type = TL_VALUE_BYTES,
                        .count = size > UINT32_MAX ? UINT32_MAX : (uint32_t)size,
                        .integer = tl_lua_is_wide(L, index) ? lua_tointeger(L, index) : 0,
                        .as.bytes = bytes};
    }
    default: luaL_error(L, "%s: a %s cannot be replicated", c->name, luaL_typename(L, index));
  }
  return (tl_value){.type = TL_VALUE_NIL};
}

tl_value tl_lua_to_value(lua_State *L, int index, const char *name, tl_lua_scratch *scratch) {
  scratch->used = 0;
  lua_pushnil(L);
  return convert(&(value_conversion){L, name, scratch, lua_gettop(L)}, index, 0);
}

const char *tl_lua_to_c_string(lua_State *L, int index) {
  size_t size;
  const char *text = lua_type(L, index) == LUA_TSTRING ? lua_tolstring(L, index, &size) : NULL;
  return text && strlen(text) == size ? text : NULL;
}

void tl_lua_to_fields(lua_State *L, int index, tl_lua_scratch *scratch) {
  luaL_checktype(L, index, LUA_TTABLE);
  scratch->field_count = scratch->used = 0;
  lua_pushnil(L);
  value_conversion c = {L, NULL, scratch, lua_gettop(L)};
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    c.name = tl_lua_to_c_string(L, -2);
    if (!c.name)
      luaL_argerror(L, index, lua_pushfstring(L, "fields are named by strings, not [%s]", luaL_tolstring(L, -2, NULL)));
    if (scratch->field_count == TL_LUA_FIELDS_MAX) luaL_argerror(L, index, "more fields than any kind has");
    tl_field_value *field = &scratch->fields[scratch->field_count++];
    field->name = c.name;
    if (lua_type(L, -1) == LUA_TNUMBER)
      convert_number(L, -1, &field->value);
    else
      field->value = convert(&c, c.anchors + 2, 0);
  }
}

void tl_lua_push_numbers(lua_State *L, const double *numbers, uint32_t count) {
  lua_createtable(L, (int)count, 0);
  for (uint32_t i = 0; i < count; i++) lua_pushnumber(L, numbers[i]), lua_rawseti(L, -2, i + 1);
}

static void push_collection(lua_State *L, const tl_value *value) {
  bool is_map = value->type == TL_VALUE_MAP;
  luaL_checkstack(L, 4, NULL);
  lua_createtable(L, is_map ? 0 : (int)value->count, is_map ? (int)value->count : 0);
  const tl_value *item = value->as.items;
  for (uint32_t i = 0; i < value->count; i++, item++) {
    if (is_map)
      tl_lua_push_value(L, item++);
    else
      lua_pushinteger(L, i + 1);
    /* An empty ref keeps its place in a list. */
    if (item->type == TL_VALUE_NIL && !is_map)
      lua_pushboolean(L, false);
    else
      tl_lua_push_value(L, item);
    lua_rawset(L, -3);
  }
}

void tl_lua_push_value(lua_State *L, const tl_value *value) {
  switch (value->type) {
    case TL_VALUE_NIL: lua_pushnil(L); break;
    case TL_VALUE_BOOL: lua_pushboolean(L, value->integer != 0); break;
    case TL_VALUE_INT: lua_pushinteger(L, value->integer); break;
    case TL_VALUE_NUMBER: lua_pushnumber(L, value->as.number); break;
    case TL_VALUE_VECTOR: tl_lua_push_numbers(L, value->as.vector, value->count); break;
    case TL_VALUE_BYTES: lua_pushlstring(L, value->as.bytes, value->count); break;
    case TL_VALUE_LIST:
    case TL_VALUE_MAP: push_collection(L, value); break;
  }
}

void tl_lua_set_boolean(lua_State *L, const char *name, bool value) {
  lua_pushboolean(L, value), lua_setfield(L, -2, name);
}
void tl_lua_set_integer(lua_State *L, const char *name, uint64_t value) {
  lua_pushinteger(L, (lua_Integer)value), lua_setfield(L, -2, name);
}
void tl_lua_set_number(lua_State *L, const char *name, double value) {
  lua_pushnumber(L, value), lua_setfield(L, -2, name);
}
void tl_lua_set_string(lua_State *L, const char *name, const char *value) {
  lua_pushstring(L, value), lua_setfield(L, -2, name);
}
void tl_lua_set_vector(lua_State *L, const char *name, const double *numbers, uint32_t count) {
  tl_lua_push_numbers(L, numbers, count), lua_setfield(L, -2, name);
}

static void push_animation(lua_State *L, const tl_animation *animation) {
  lua_createtable(L, 0, 8);
  tl_lua_set_string(L, "state", animation->state);
  tl_lua_set_string(L, "previous", animation->previous);
  tl_lua_set_number(L, "time", animation->time);
  tl_lua_set_number(L, "blend", animation->blend);
  tl_lua_set_number(L, "rate", animation->rate);
  tl_lua_set_number(L, "speed", animation->speed);
  tl_lua_set_integer(L, "frame", animation->frame);
  tl_lua_set_boolean(L, "loop", animation->loop);
}

/* Sets a derived vector, unless the game has a field of that name. */
static void set_derived_vector(lua_State *L, const tl_state *state, const char *name, const double *numbers) {
  if (state->dimensions && !tl_state_field(state, name)) tl_lua_set_vector(L, name, numbers, state->dimensions);
}

static void set_world_pose(lua_State *L, const tl_state *state) {
  set_derived_vector(L, state, "world_position", state->world_position);
  if (!state->has_rotation) return;
  if (!tl_state_field(state, "world_rotation")) tl_lua_set_vector(L, "world_rotation", state->world_rotation, 4);
  if (!tl_state_field(state, "world_yaw")) tl_lua_set_number(L, "world_yaw", tl_yaw(state->world_rotation));
}

static void set_fields(lua_State *L, const tl_state *state) {
  for (uint32_t i = 0; i < state->field_count; i++) {
    tl_lua_push_value(L, &state->fields[i].value);
    lua_setfield(L, -2, state->fields[i].name);
  }
}

void tl_lua_push_state(lua_State *L, const tl_state *state, bool is_sample) {
  if (!state) return lua_pushnil(L);
  lua_createtable(L, 0, (int)state->field_count + 4);
  tl_lua_set_integer(L, "id", state->id);
  tl_lua_set_string(L, "kind", state->kind);
  if (state->owner) tl_lua_set_integer(L, "owner", state->owner);
  if (state->parent) tl_lua_set_integer(L, "parent", state->parent);
  if (state->layer) tl_lua_set_integer(L, "layer", state->layer);
  set_fields(L, state);
  if (!is_sample) return;
  set_derived_vector(L, state, "velocity", state->velocity);
  set_world_pose(L, state);
  for (const tl_animation *layer = state->animations; layer; layer = layer->next)
    push_animation(L, layer), lua_setfield(L, -2, layer->field);
}

void tl_lua_push_fields(lua_State *L, const tl_state *message) {
  lua_createtable(L, 0, (int)message->field_count);
  set_fields(L, message);
}

void tl_lua_set_message(lua_State *L, const tl_state *message) {
  if (!message) return;
  tl_lua_set_string(L, "name", message->kind);
  tl_lua_push_fields(L, message);
  lua_setfield(L, -2, "fields");
}

void tl_lua_push_strings(lua_State *L, const char *const *strings, size_t count) {
  lua_newtable(L);
  for (size_t i = 0; i < count; i++) lua_pushstring(L, strings[i]), lua_rawseti(L, -2, (lua_Integer)i + 1);
}

void tl_lua_push_statistics(lua_State *L, const tl_statistic *table, const void *statistics) {
  lua_newtable(L);
  for (const tl_statistic *row = table; row->name; row++) {
    tl_value value = tl_statistic_read(row, statistics);
    tl_lua_push_value(L, &value);
    lua_setfield(L, -2, row->name);
  }
}

void tl_lua_set_conflicts(lua_State *L, const uint64_t counts[TL_STRATEGIES][TL_OUTCOMES]) {
  lua_newtable(L);
  for (int strategy = 0; strategy < TL_STRATEGIES; strategy++) {
    lua_newtable(L);
    for (int outcome = 0; outcome < TL_OUTCOMES; outcome++)
      tl_lua_set_integer(L, tl_outcome_names[outcome], counts[strategy][outcome]);
    lua_setfield(L, -2, tl_strategy_names[strategy]);
  }
  lua_setfield(L, -2, "conflicts");
}
