#!/bin/sh
# Builds the module and the command in build.luarocks, for the rockspec. It takes the Lua interpreter, the folder in
# which the rock will be installed, and the prefix of libcsv.
set -eu
lua=$("$1" -e 'io.write(jit and "luajit" or _VERSION:sub(5))')
if [ "$lua" != luajit ] && [ "$lua" != 5.4 ]; then
  echo "Tidelock needs Lua 5.4 or LuaJIT, and $1 is Lua $lua. Try luarocks --lua-version 5.4" >&2
  exit 1
fi
# LuaRocks has put argparse in the same tree.
tree=${2%/lib/luarocks/*}
cmake -S . -B build.luarocks -DTIDELOCK_HOST=ON -DTIDELOCK_LUA="$lua" -DCMAKE_PREFIX_PATH="$tree;$3"
cmake --build build.luarocks --target tidelock tidelock_module --parallel "$(getconf _NPROCESSORS_ONLN)"
