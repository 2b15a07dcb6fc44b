#include "lua/module.h"

#include "lua/client.h"
#include "lua/formats/formats.h"
#include "lua/host/hierarchy.h"
#include "lua/peer.h"
#include "lua/recording.h"
#include "lua/schema.h"
#include "lua/sim.h"
#include "lua/step.h"
#include "lua/step_world.h"

static const tl_lua_type *const types[] = {&tl_lua_host_type,
                                           &tl_lua_host_entity_methods,
                                           &tl_lua_host_query_methods,
                                           &tl_lua_host_hierarchy_methods,
                                           &tl_lua_host_connection_methods,
                                           &tl_lua_sender_type,
                                           &tl_lua_client_type,
                                           &tl_lua_sim_type,
                                           &tl_lua_peer_type,
                                           &tl_lua_recording_type,
                                           &tl_lua_schema_type,
                                           &tl_lua_step_type,
                                           &tl_lua_world_type,
                                           &tl_lua_tracker_type,
                                           &tl_lua_holder_type,
                                           &tl_lua_animation_buffer_type};

static const luaL_Reg functions[] = {{"host", tl_lua_host_create},
                                     {"key", tl_lua_key_generate},
                                     {"token", tl_lua_token_issue},
                                     {"connect", tl_lua_connect},
                                     {"walk", tl_lua_walk},
                                     {"run", tl_lua_run},
                                     {"sim", tl_lua_sim_create},
                                     {"peer", tl_lua_peer_create},
                                     {"key_pair", tl_lua_key_pair},
                                     {"recording", tl_lua_recording_open},
                                     {"animation_buffer", tl_lua_animation_buffer_create},
                                     {NULL, NULL}};

int luaopen_tidelock(lua_State *L) {
  if (lua_getfield(L, LUA_REGISTRYINDEX, TL_LUA_MODULE) == LUA_TNIL) {
    tl_lua_push_new_module(L, tl_lua_close_module);
    for (size_t i = 0; i < TL_COUNT(types); i++) tl_lua_define(L, types[i]);
    lua_setfield(L, LUA_REGISTRYINDEX, TL_LUA_MODULE);
  }
  luaL_newlib(L, functions);
  tl_lua_set_string(L, "version", TL_VERSION);
  tl_lua_push_scenario(L);
  lua_setfield(L, -2, "scenario");
  tl_lua_push_formats(L);
  lua_setfield(L, -2, "formats");
  return 1;
}
