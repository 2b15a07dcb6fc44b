/* The reader of traces, which is Lua on libcsv. Its steps from line to line are given to libFuzzer as coverage. */
#include <string.h>

#include "../fuzz.h"
#include "cli/csv.h"

__attribute__((section("__libfuzzer_extra_counters"), used)) static uint8_t steps[1 << 12];

__attribute__((no_sanitize("address"))) static void count_step(lua_State *L, lua_Debug *place) {
  static unsigned before;
  (void)L;
  steps[(before * 251 + (unsigned)place->currentline) % sizeof steps]++;
  before = (unsigned)place->currentline;
}

static void check_lua(lua_State *L, int status) {
  if (status != LUA_OK) fprintf(stderr, "%s\n", lua_tostring(L, -1)), abort();
}

static void run(const uint8_t *bytes, size_t size) {
  static lua_State *L;
  if (!L) {
    luaL_openlibs(L = luaL_newstate());
    lua_getglobal(L, "package");
    lua_pushliteral(L, SOURCE_ROOT "/scripts/?.lua");
    lua_setfield(L, -2, "path");
    lua_register(L, "csv_rows", tl_lua_csv_rows);
    check_lua(L, luaL_dofile(L, SOURCE_ROOT "/spec/fuzz/trace.lua"));
    lua_sethook(L, count_step, LUA_MASKLINE, 0);
  }
  lua_pushvalue(L, 2);
  lua_pushstring(L, as_file(bytes, size));
  check_lua(L, lua_pcall(L, 1, 0, 0));
}

static void sow(void) {
  static const char *const traces[] = {
      "time,id,x,y,z,yaw\n0,Ada,10,4.5,0,90\n0.05,Ada,10.2,4.5,0,92\n0,7,1e3,-2,0,0\n0,7,1e3,-2,0,0\n",
      "\xEF\xBB\xBFMatch\r\nID;Time (s);X;Y;Yaw [deg]\r\n\"a \"\"b\"\"\";1,5;\xE2\x88\x92"
      "2;3;\r\n\r\n2;0;1,234;0;\r\n",
      "# time\tid\tx\ty\ns\t-\tm\tm\n3000\t1\t0\t0\n0\t1\t\xC2\xA0"
      "1\t0\n# note\n6500\tb\t0\t0\n",
      "```\n| time | id | x | y |\n|---|---|---|---|\n| 0 | 0x10 | 1 | 2 |\n```\n",
      "y  x  id  time\r1 2 3 4\r1 2 inf 5\x1A"};
  for (size_t i = 0; i < TL_COUNT(traces); i++) sow_bytes(traces[i], strlen(traces[i])), end_seed();
}

const fuzz_target trace_target = {"trace", run, sow};
