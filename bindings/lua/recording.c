#include "lua/recording.h"

#include "lua/host/host.h"
#include "lua/schema.h"
#include "tidelock/recording.h"

#define RECORDING "tidelock.recording"

typedef struct recording_object {
  tl_recording *recording;
  bool is_busy; /* one of its methods is calling back into Lua */
} recording_object;

static recording_object *check_recording(lua_State *L) {
  recording_object *self = tl_lua_check_object(L, 1, RECORDING);
  if (!self->recording) luaL_error(L, "the recording is closed");
  if (self->is_busy) luaL_error(L, "a recording cannot be used from its own callback");
  return self;
}

int tl_lua_recording_open(lua_State *L) {
  const char *path = luaL_checkstring(L, 1);
  recording_object *self = tl_lua_new_object(L, RECORDING, sizeof *self);
  tl_error error;
  return tl_recording_open(path, &self->recording, &error) == TL_OK ? 1 : tl_lua_decline(L, &error);
}

static int release(lua_State *L) {
  if (!((recording_object *)tl_lua_check_closing(L, RECORDING))->recording) return 0;
  recording_object *self = check_recording(L);
  tl_recording_close(self->recording);
  self->recording = NULL;
  return 0;
}

static void set_gaps(lua_State *L, const tl_recording_info *info) {
  lua_newtable(L);
  for (size_t i = 0; i < info->gap_count; i++) {
    const tl_recording_gap *gap = &info->gaps[i];
    lua_newtable(L);
    tl_lua_set_integer(L, "offset", gap->offset);
    tl_lua_set_integer(L, "first", gap->first);
    tl_lua_set_integer(L, "ticks", gap->ticks);
    if (gap->is_estimate) tl_lua_set_boolean(L, "is_estimate", true);
    if (gap->lacks_policy) tl_lua_set_boolean(L, "lacks_policy", true);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  lua_setfield(L, -2, "gaps");
}

static int about(lua_State *L) {
  const tl_recording_info *info = tl_recording_about(check_recording(L)->recording);
  lua_newtable(L);
  tl_lua_set_integer(L, "version", info->version);
  tl_lua_set_string(L, "ending", (const char *[]){"whole", "cut", "damaged"}[info->ending]);
  tl_lua_set_string(L, "problem", info->problem);
  tl_lua_set_number(L, "tick_rate", info->tick_rate);
  tl_lua_set_integer(L, "ticks", info->ticks);
  tl_lua_set_integer(L, "bytes", info->bytes);
  tl_lua_set_integer(L, "spawns", info->spawns);
  tl_lua_set_integer(L, "most_entities", info->most_entities);
  tl_lua_set_integer(L, "lost_ticks", info->lost_ticks);
  set_gaps(L, info);
  tl_lua_set_schema(L, "schema", info->schema);
  tl_lua_set_schema(L, "inputs", info->inputs);
  tl_lua_set_schema(L, "events", info->events);
  return 1;
}

static void set_policy(lua_State *L, const tl_note *note) {
  tl_lua_set_integer(L, "version", note->version);
  lua_newtable(L);
  for (size_t i = 0; i < note->file_count; i++) {
    lua_newtable(L);
    tl_lua_set_string(L, "name", note->files[i].name);
    lua_pushlstring(L, note->files[i].source, note->files[i].size), lua_setfield(L, -2, "source");
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  lua_setfield(L, -2, "files");
}

typedef struct scan_state {
  lua_State *L;
  const tl_note *note;
} scan_state;

/* The stack of `scan`, after the recording. */
enum { VISITOR = 2, CALL_VISITOR, SCAN_STATE };

/* Takes the visitor and a scan_state. */
static int call_visitor(lua_State *L) {
  static const char *const types[] = {"join", "leave", "avatar", "input", "event", "send", "policy"};
  const tl_note *note = ((scan_state *)lua_touserdata(L, 2))->note;
  lua_settop(L, 1);
  lua_newtable(L);
  tl_lua_set_string(L, "type", types[note->type]);
  tl_lua_set_integer(L, "tick", note->tick);
  if (note->client) tl_lua_set_integer(L, "client", note->client);
  if (note->entity) tl_lua_set_integer(L, "entity", note->entity);
  tl_lua_set_string(L, "identity", note->identity);
  tl_lua_set_string(L, "role", note->role);
  if (note->unreliable) tl_lua_set_boolean(L, "unreliable", true);
  tl_lua_set_message(L, note->message);
  if (note->type == TL_NOTE_POLICY) set_policy(L, note);
  tl_lua_call(L, 1, 0);
  return 0;
}

/* This must not raise, so it pushes only copies of what `scan` has pushed. The visitor's error stays on the stack. */
static bool visit(void *context, const tl_note *note) {
  scan_state *state = context;
  lua_State *L = state->L;
  state->note = note;
  lua_pushvalue(L, CALL_VISITOR), lua_pushvalue(L, VISITOR), lua_pushvalue(L, SCAN_STATE);
  return lua_pcall(L, 2, 0, 0) == LUA_OK;
}

static int scan(lua_State *L) {
  recording_object *self = check_recording(L);
  luaL_checktype(L, VISITOR, LUA_TFUNCTION);
  lua_settop(L, VISITOR);
  scan_state state = {.L = L};
  lua_pushcfunction(L, call_visitor), lua_pushlightuserdata(L, &state);
  tl_lua_mark_calling(L);
  int top = lua_gettop(L);
  tl_error error;
  self->is_busy = true;
  tl_status status = tl_recording_scan(self->recording, visit, &state, &error);
  self->is_busy = false;
  return lua_gettop(L) > top ? lua_error(L) : tl_lua_true_or_fail(L, status, &error);
}

/* Callbacks may run, as a recorded policy's warnings go to the host's `log`. */
static int play(lua_State *L, bool is_seek) {
  lua_Integer tick = is_seek ? luaL_checkinteger(L, 3) : 0;
  double ticks = is_seek ? 0 : luaL_optnumber(L, 3, 1);
  recording_object *self = check_recording(L);
  const tl_lua_host *host = tl_lua_check_host(L, 2);
  tl_error error;
  bool is_outermost = tl_lua_try_begin_callbacks(L, host->module);
  self->is_busy = true;
  tl_status status = is_seek ? tl_recording_seek(self->recording, host->host, (uint64_t)tick, &error)
                             : tl_recording_advance(self->recording, host->host, ticks, &error);
  self->is_busy = false;
  if (is_outermost) tl_lua_end_callbacks(L, host->module);
  if (status != TL_OK) return tl_lua_fail(L, &error);
  return lua_pushnumber(L, tl_recording_position(self->recording)), 1;
}

static int seek(lua_State *L) { return play(L, true); }
static int advance(lua_State *L) { return play(L, false); }

static const luaL_Reg methods[] = {{"about", about},     {"scan", scan},     {"seek", seek},
                                   {"advance", advance}, {"close", release}, {NULL, NULL}};

const tl_lua_type tl_lua_recording_type = {RECORDING, methods, .close = release};
