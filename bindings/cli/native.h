/* The Lua module `cli.native`: what the command's scripts need from C. scripts/cli/native.d.lua describes each
 * function. None of it is public. */
#pragma once

#include "lua/client.h"
#include "lua/host/host.h"

int tl_open_native(lua_State *L);

/* Each adds its file's functions to the table on top of the stack. */
void tl_lua_add_bench(lua_State *L);       /* bench.c */
void tl_lua_add_error_meter(lua_State *L); /* error_meter.c */
void tl_lua_add_files(lua_State *L);       /* whole_file.c */
void tl_lua_add_output(lua_State *L);      /* output.c */

/* Writes to STDOUT_FILENO or STDERR_FILENO. False if the text is lost, as when too much waits for the reader. */
bool tl_output_write(int descriptor, const char *bytes, size_t size);

/* Whether a write to standard output has failed, in a command whose output is a result and not a log. */
bool tl_output_has_lost_results(void);
