/* Runs a Lua script with a function `work`, which counts what the host has done for single entities and pairs. */
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>

#include "../../support/wrap.h"
#include "server/interest/relevance.h"

int luaopen_tidelock(lua_State *L);

static uint64_t work;

WRAP(tl_decision, tl_relevance_decide, const tl_viewer *v, uint32_t index, unsigned current) {
  return work++, REAL(tl_relevance_decide)(v, index, current);
}

WRAP(bool, tl_messages_send, tl_server *server, tl_session *session, tl_blob *message, tl_id about,
     bool is_unreliable) {
  return work++, REAL(tl_messages_send)(server, session, message, about, is_unreliable);
}

WRAP(unsigned, tl_classify, tl_rules *rules, tl_policy_query *query, uint8_t *classify_flags) {
  return work++, REAL(tl_classify)(rules, query, classify_flags);
}

WRAP(void, tl_world_position, const tl_world *world, uint32_t index, double at[3]) {
  work++, REAL(tl_world_position)(world, index, at);
}

static int push_work(lua_State *L) { return lua_pushnumber(L, (double)work), 1; }

int main(int count, char **words) {
  if (count < 2) return fputs("usage: work SCRIPT [ARGUMENT...]\n", stderr), 2;
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  lua_register(L, "work", push_work);
  lua_getglobal(L, "package"), lua_getfield(L, -1, "preload");
  lua_pushcfunction(L, luaopen_tidelock), lua_setfield(L, -2, "tidelock");
  bool has_failed = luaL_loadfile(L, words[1]);
  for (int i = 2; !has_failed && i < count; i++) lua_pushstring(L, words[i]);
  has_failed = has_failed || lua_pcall(L, count - 2, 0, 0);
  if (has_failed) fprintf(stderr, "%s\n", lua_tostring(L, -1));
  lua_close(L);
  return has_failed;
}
