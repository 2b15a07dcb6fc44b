/* `cli.native`: what the command's Lua needs from C. None of it is public. */
#pragma once

#include "cli/crowd.h"
#include "lua/formats.h"
#include "lua/module.h"

int tl_open_native(lua_State *L);

/* native.c */
tl_crowd *tl_lua_check_crowd(lua_State *L, int index);

/* workbench.c: adds to the table on top */
void tl_lua_add_workbench(lua_State *L);

/* output.c. A write to STDOUT_FILENO or STDERR_FILENO; false if it is lost, as when too much waits for the reader. */
bool tl_output_write(int descriptor, const char *bytes, size_t size);
bool tl_output_has_lost_results(void);
int tl_lua_queue_output(lua_State *L);
int tl_lua_write_output(lua_State *L);

/* files.c: adds to the table on top */
void tl_lua_add_files(lua_State *L);

/* json.c */
int tl_lua_json(lua_State *L);
int tl_lua_json_integer(lua_State *L);

/* gauge.c: adds its constructor to the table on top */
void tl_lua_add_gauge(lua_State *L);

/* bench.c */
int tl_lua_bench(lua_State *L);
