-- Only what both Lua 5.4 and LuaJIT have, but in the files that bridge the two.
stds.shared = { read_globals = { table = { fields = { "move" } }, package = { fields = { "searchpath" } } } }
std = "min+shared"
for _, bridge in ipairs({
  "bindings/policy/check.lua",
  "bindings/policy/node.lua",
  "examples/arena/bot.lua",
  "scripts/cli/support/portable.lua",
  "scripts/cli/tune/policy_source.lua",
  "spec/core/formats/support/lines.lua",
  "spec/support/compat.lua",
  "spec/support/luajit_binary.lua",
  "spec/support/word.lua",
}) do
  files[bridge] = { std = "lua54+luajit" }
end
max_line_length = 120
exclude_files = { "build*/" }
files["**/spec"] = { std = "+busted" }
files["examples/love"] = { std = "luajit+love" }
files["**/*.d.lua"] = { unused = false, ignore = { "241" } }
