/* Keeps objects safe from the game's finalizers. Lua may run a finalizer whenever a method allocates, which a method
 * does while it holds pointers into its object. So a finalizer may not use an object whose method it interrupted. */
#pragma once

#include "lua_support/compat.h"

/* The type of a step (step.h), whose calls hold pointers into a host or client. */
#define TL_LUA_STEP "tidelock.step"

bool tl_lua_is_finalizing(lua_State *L);

/* Pushes the __gc of a type that `close` closes. */
void tl_lua_push_finalizer(lua_State *L, lua_CFunction close);

/* As lua_call, for the game's functions. They are called on purpose, so they do not count as interrupting. */
void tl_lua_call(lua_State *L, int arguments, int results);

/* Does the same for any other way of calling the game's functions. It may push a value. */
void tl_lua_mark_calling(lua_State *L);

/* Raises in a finalizer that has interrupted a call on `object`, or on any object if that is NULL. */
void tl_lua_check_uninterrupted(lua_State *L, const void *object);

/* luaL_checkudata and tl_lua_check_uninterrupted in one. */
void *tl_lua_check_object(lua_State *L, int index, const char *type);

/* tl_lua_check_object for a `close` method. If it raises in the object's own finalizer, that runs again later. */
void *tl_lua_check_closing(lua_State *L, const char *type);

/* Called in the finalizer of argument 1, has the collector run that finalizer again. */
void tl_lua_collect_later(lua_State *L);
