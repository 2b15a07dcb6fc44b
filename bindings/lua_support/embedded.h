/* Files that the build compiles into the library: Lua modules, the starter project and web pages. */
#pragma once

#include "lua_support/compat.h"

typedef struct tl_script {
  const char *name; /* of a Lua file, as given to require; NULL ends a list */
  const unsigned char *source;
  size_t size;
} tl_script;

extern const tl_script tl_policy_scripts[], tl_command_scripts[], tl_module_scripts[];

/* What `tidelock init` writes, by its path in the source tree. */
extern const tl_script tl_starter_files[];

/* The browser client as a page needs it, such as "tidelock.js". Empty in a build without it. */
extern const tl_script tl_web_files[];
extern const tl_script tl_inspector_files[];

/* Built-in scripts find each other in a private table, so that a game can neither require them nor have its own files
 * hidden by them. This adds scripts to such a table, which is on top of the stack. */
void tl_lua_add_private(lua_State *L, const tl_script *scripts);

/* Pushes a module from the private table at `index`, or else from the global `require`. */
void tl_lua_require_private(lua_State *L, int index, const char *name);
