#!/bin/sh
# Builds the module and the command in build.luarocks, for the Lua interpreter given. The rockspec runs this.
set -eu
lua=$("$1" -e 'io.write(jit and "luajit" or _VERSION:sub(5))')
if [ "$lua" != luajit ] && [ "$lua" != 5.4 ]; then
  echo "Tidelock needs Lua 5.4 or LuaJIT, and $1 is Lua $lua. Try luarocks --lua-version 5.4" >&2
  exit 1
fi
cmake -S . -B build.luarocks -DTIDELOCK_LUA="$lua"
cmake --build build.luarocks --target tidelock tidelock_module --parallel "$(getconf _NPROCESSORS_ONLN)"
