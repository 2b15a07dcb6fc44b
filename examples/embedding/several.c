/* Two hosts in one process, steered by a Lua state of the server's own. Each policy has a state apart from that. */
#include <lauxlib.h>
#include <lualib.h>

#include "ferry.h"

enum { RIVERS = 2 };

static void steer(void *context, tl_host *host, double dt) {
  lua_State *L = context;
  lua_getglobal(L, "steer");
  lua_pushnumber(L, tl_host_get(host, FERRY)->world_position[0]);
  lua_pushnumber(L, dt);
  /* A Lua error must not unwind through the host. */
  if (!lua_pcall(L, 2, 1, 0))
    check(tl_host_set(host, FERRY, &(tl_field_value){"position", tl_vec2(lua_tonumber(L, -1), 0)}, 1, &error));
  lua_pop(L, 1);
}

int main(int count, char **arguments) {
  (void)count;
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  if (luaL_dostring(L, "function steer(x, dt) return math.min(x + 20 * dt, 5) end")) return 1;

  tl_host *hosts[RIVERS];
  tl_client *clients[RIVERS];
  for (int i = 0; i < RIVERS; i++) {
    hosts[i] = create_host((tl_host_options){.tick = steer, .context = L}, arguments);
    clients[i] = connect_to(hosts[i], NULL);
  }

  int arrivals = 0;
  for (int frames = 0; arrivals < RIVERS && frames < FRAMES_MAX; frames++) {
    for (int i = 0; i < RIVERS; i++) tl_host_tick(hosts[i]), tl_client_frame(clients[i]);
    arrivals += has_arrived(tl_client_sample(clients[arrivals], FERRY));
    sleep_a_frame();
  }

  for (int i = 0; i < RIVERS; i++) tl_client_destroy(clients[i]), tl_host_destroy(hosts[i]);
  lua_close(L);
  return arrivals != RIVERS;
}
