#include "tidelock/recording.h"

#include "lua/module.h"

#define RECORDING "tidelock.recording"

typedef struct box {
  tl_recording *recording;
  bool is_busy; /* it has called back into Lua */
} box;

static box *check_box(lua_State *L) {
  box *self = tl_lua_check_object(L, 1, RECORDING);
  if (!self->recording) luaL_error(L, "the recording is closed");
  if (self->is_busy) luaL_error(L, "a recording cannot be used from its own callback");
  return self;
}

static int record(lua_State *L) {
  tl_error error;
  return tl_lua_finish(L, tl_host_record(tl_lua_host_of(L), luaL_checkstring(L, 2), &error), &error);
}

static int stop_recording(lua_State *L) {
  tl_error error;
  return tl_lua_finish(L, tl_host_stop_recording(tl_lua_host_of(L), &error), &error);
}

static int open_recording(lua_State *L) {
  const char *path = luaL_checkstring(L, 1);
  box *self = tl_lua_new_object(L, RECORDING, sizeof *self);
  tl_error error;
  return tl_recording_open(path, &self->recording, &error) == TL_OK ? 1 : tl_lua_decline(L, &error);
}

static int release(lua_State *L) {
  if (!((box *)tl_lua_check_closing(L, RECORDING))->recording) return 0;
  box *self = check_box(L);
  tl_recording_close(self->recording);
  self->recording = NULL;
  return 0;
}

static void push_field(lua_State *L, const tl_field *field) {
  const tl_field_options *options = &field->options;
  lua_newtable(L);
  tl_lua_set_string(L, "type", tl_field_types[field->type].name);
  if (tl_is_collection(field->type)) tl_lua_set_string(L, "of", tl_field_types[field->scalar].name);
  tl_lua_set_string(L, "to", (const char *[]){NULL, "owner", "team", "host"}[options->to]);
  if (options->team) lua_pushboolean(L, true), lua_setfield(L, -2, "team");
  if (options->dimensions) tl_lua_set_integer(L, "dimensions", options->dimensions);
  if (options->has_min) tl_lua_set_number(L, "min", options->min);
  if (options->has_max) tl_lua_set_number(L, "max", options->max);
  if (options->step != 0) tl_lua_set_number(L, "step", options->step);
  if (!options->value_count || field->type == TL_ANIMATION) return;
  lua_newtable(L);
  for (size_t i = 0; i < options->value_count; i++)
    lua_pushstring(L, options->values[i]), lua_rawseti(L, -2, (lua_Integer)i + 1);
  lua_setfield(L, -2, "values");
}

static void set_schema(lua_State *L, const char *name, const tl_schema *schema) {
  if (!schema) return;
  lua_newtable(L);
  for (const tl_kind *kind = schema->kinds.items; kind < schema->kinds.items + schema->kinds.count; kind++) {
    lua_newtable(L);
    for (uint32_t f = 0; f < kind->fields.count; f++)
      push_field(L, &kind->fields.items[f]), lua_setfield(L, -2, kind->fields.items[f].name);
    lua_setfield(L, -2, kind->name);
  }
  lua_setfield(L, -2, name);
}

static void set_gaps(lua_State *L, const tl_recording_info *info) {
  lua_newtable(L);
  for (size_t i = 0; i < info->gap_count; i++) {
    const tl_recording_gap *gap = &info->gaps[i];
    lua_newtable(L);
    tl_lua_set_integer(L, "offset", gap->offset);
    tl_lua_set_integer(L, "first", gap->first);
    tl_lua_set_integer(L, "ticks", gap->ticks);
    if (gap->is_estimate) lua_pushboolean(L, true), lua_setfield(L, -2, "is_estimate");
    if (gap->lacks_policy) lua_pushboolean(L, true), lua_setfield(L, -2, "lacks_policy");
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  lua_setfield(L, -2, "gaps");
}

static int about(lua_State *L) {
  const tl_recording_info *info = tl_recording_about(check_box(L)->recording);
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
  set_schema(L, "schema", info->schema);
  set_schema(L, "inputs", info->inputs);
  set_schema(L, "events", info->events);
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

typedef struct visiting {
  lua_State *L;
  const tl_note *note;
} visiting;

/* Takes the visitor and a `visiting`. */
static int call_visitor(lua_State *L) {
  static const char *const types[] = {"join", "leave", "avatar", "input", "event", "send", "policy"};
  const tl_note *note = ((visiting *)lua_touserdata(L, 2))->note;
  lua_settop(L, 1);
  lua_newtable(L);
  tl_lua_set_string(L, "type", types[note->type]);
  tl_lua_set_integer(L, "tick", note->tick);
  if (note->client) tl_lua_set_integer(L, "client", note->client);
  if (note->entity) tl_lua_set_integer(L, "entity", note->entity);
  tl_lua_set_string(L, "identity", note->identity);
  tl_lua_set_string(L, "role", note->role);
  if (note->unreliable) lua_pushboolean(L, true), lua_setfield(L, -2, "unreliable");
  if (note->message) {
    tl_lua_set_string(L, "name", note->message->kind);
    tl_lua_push_fields(L, note->message), lua_setfield(L, -2, "fields");
  }
  if (note->type == TL_NOTE_POLICY) set_policy(L, note);
  tl_lua_call(L, 1, 0);
  return 0;
}

/* Leaves an error on the stack. It must not raise, so it only copies what scan has pushed. */
static bool visit(void *context, const tl_note *note) {
  visiting *v = context;
  lua_State *L = v->L;
  v->note = note;
  lua_pushvalue(L, 3), lua_pushvalue(L, 2), lua_pushvalue(L, 4);
  return lua_pcall(L, 2, 0, 0) == LUA_OK;
}

static int scan(lua_State *L) {
  box *self = check_box(L);
  luaL_checktype(L, 2, LUA_TFUNCTION);
  lua_settop(L, 2);
  visiting v = {.L = L};
  lua_pushcfunction(L, call_visitor), lua_pushlightuserdata(L, &v);
  tl_lua_mark_calling(L);
  int top = lua_gettop(L);
  tl_error error;
  self->is_busy = true;
  tl_status status = tl_recording_scan(self->recording, visit, &v, &error);
  self->is_busy = false;
  return lua_gettop(L) > top ? lua_error(L) : tl_lua_finish(L, status, &error);
}

/* A recorded policy's warnings reach the host's `log`. */
static int play(lua_State *L, bool is_seek) {
  lua_Integer tick = is_seek ? luaL_checkinteger(L, 3) : 0;
  double ticks = is_seek ? 0 : luaL_optnumber(L, 3, 1);
  box *self = check_box(L);
  const tl_lua_host *host = tl_lua_check_host(L, 2);
  tl_error error;
  bool drives = tl_lua_begin_if_idle(L, host->module);
  self->is_busy = true;
  tl_status status = is_seek ? tl_recording_seek(self->recording, host->host, (uint64_t)tick, &error)
                             : tl_recording_advance(self->recording, host->host, ticks, &error);
  self->is_busy = false;
  if (drives) tl_lua_end_driving(L, host->module);
  if (status != TL_OK) return tl_lua_fail(L, &error);
  return lua_pushnumber(L, tl_recording_position(self->recording)), 1;
}

static int seek(lua_State *L) { return play(L, true); }
static int advance(lua_State *L) { return play(L, false); }

void tl_lua_add_recording(lua_State *L) {
  static const luaL_Reg methods[] = {{"about", about},     {"scan", scan},     {"seek", seek},
                                     {"advance", advance}, {"close", release}, {NULL, NULL}};
  tl_lua_define(L, RECORDING, methods, release);
  lua_pop(L, 1);
  tl_lua_add_methods(L, TL_LUA_HOST,
                     (const luaL_Reg[]){{"record", record}, {"stop_recording", stop_recording}, {NULL, NULL}});
  lua_pushcfunction(L, open_recording), lua_setfield(L, -2, "recording");
}
