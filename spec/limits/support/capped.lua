-- Runs a Lua file in a process of its own, under caps on its memory and its processor time.
local files = require("spec.support.files")
local shell = require("spec.support.shell")

local CPU_SECONDS = 30

-- This process's command up to busted, which under AddressSanitizer also loads that.
local function interpreter()
  local words = {}
  for word in files.read("/proc/self/cmdline"):gmatch("%Z+") do
    if word:find("busted$") then break end
    words[#words + 1] = "'" .. word .. "'"
  end
  return table.concat(words, " ")
end

-- Returns whether it succeeded, and its output.
return function(path, megabytes)
  local lua = interpreter()
  -- AddressSanitizer reserves terabytes of addresses, so there the cap is on what is resident.
  local cap = lua:find("libasan") and 'export ASAN_OPTIONS="$ASAN_OPTIONS:quarantine_size_mb=16:hard_rss_limit_mb=%d"'
    or "ulimit -v $((%d * 1024))"
  local line = "ulimit -t %d && %s && LUA_CPATH='%s' exec %s %s 2>&1"
  local output, status = shell.run(line:format(CPU_SECONDS, cap:format(megabytes), package.cpath, lua, path))
  return status == 0, ("status %d: %s"):format(status, output)
end
