/* Lua files that are built in. */
#pragma once

#include <lauxlib.h>

typedef struct tl_script {
  const char *name; /* as given to require; NULL ends a list */
  const unsigned char *source;
  size_t size;
} tl_script;

extern const tl_script tl_policy_scripts[], tl_command_scripts[];

/* Puts a loader for each script into the table on top of the stack. */
void tl_scripts_preload(lua_State *L, const tl_script *scripts);
