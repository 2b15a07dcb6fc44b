-- For `luarocks make scripts/package/tidelock-*.rockspec`, at the top of a checkout.
rockspec_format = "3.0"
package = "tidelock"
version = "1.0.0-1"
source = { url = "file://." }
description = {
  summary = "State sync engine for multiplayer games",
  detailed = "The tidelock module and command, with the stock policies and annotations. For Lua 5.4 or LuaJIT.",
  license = "MIT",
}
supported_platforms = { "linux" }
dependencies = { "lua >= 5.1, < 5.5" }
-- The command has argparse built in, and so has Chart.js if the system has it.
build_dependencies = { "argparse >= 0.7" }
external_dependencies = { CSV = { header = "csv.h", library = "csv" } }
build = {
  type = "command",
  build_command = [[sh scripts/package/build_rock.sh "$(LUA)" "$(PREFIX)" "$(CSV_DIR)"]],
  install_command = [[cmake --install build.luarocks --component data --prefix "$(PREFIX)"]],
  install = {
    lib = { tidelock = "build.luarocks/lua/tidelock.so" },
    bin = { "build.luarocks/tidelock" },
  },
  copy_directories = {},
}
