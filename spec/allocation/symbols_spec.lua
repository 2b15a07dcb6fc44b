local files = require("spec.support.files")
local shell = require("spec.support.shell")

local BUILD = shell.BUILD

local FATAL = {}
for name in
  ([[abort exit _exit _Exit quick_exit __assert_fail __assert_perror_fail raise kill pthread_exit err errx verr verrx
  error sodium_misuse]]):gmatch("%S+")
do
  FATAL[name] = true
end

-- The functions that end a process, among those that a file refers to.
local function fatal_references(path)
  local found, seen, count = {}, {}, 0
  for name in shell.output(("nm -u '%s' 2>/dev/null"):format(path)):gmatch(" U ([%w_]+)") do
    count = count + 1
    if FATAL[name] and not seen[name] then found[#found + 1] = name end
    seen[name] = true
  end
  assert(count > 0, "nm could not read " .. path)
  return found
end

-- A failed assertion aborts, so a build with assertions refers to that one function.
local CACHE = files.read(BUILD .. "/CMakeCache.txt")
local HAS_ASSERTIONS = CACHE:find("\nTIDELOCK_ASSERTS:BOOL=ON\n") or CACHE:find("\nTIDELOCK_SANITIZE:STRING=%S")
local EXPECTED = HAS_ASSERTIONS and { "abort" } or {}

describe("nothing that ends the process is referred to", function()
  for _, library in ipairs({ "libtidelock_client.a", "libtidelock_host.a", "lua/tidelock.so" }) do
    it("by " .. library, function() assert.same(EXPECTED, fatal_references(BUILD .. "/" .. library)) end)
  end

  it(
    "except by a program",
    function()
      assert.same(HAS_ASSERTIONS and { "abort", "exit" } or { "exit" }, fatal_references(BUILD .. "/examples/embed"))
    end
  )
end)
