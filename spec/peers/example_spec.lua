local MODULE = (os.getenv("TIDELOCK_BUILD") or "build") .. "/lua/tidelock.so"

-- A sanitized module needs its runtime loaded first.
local LUA = ([[LUA="env LD_PRELOAD=$(ldd '%s' | awk '$1 ~ /^libasan/ { print $1 }') lua5.4"]]):format(MODULE)

describe("the companions example", function()
  it("ends with three processes seeing the same characters", function()
    local seen = "@: fox is idle, says bo\n@: newt is idle, says cy\n@: owl is idle, says ada\n"
      .. "@: cat is purring: food 80, joy 65, rest 90\n"
    local pipe = assert(io.popen(LUA .. " examples/companions/run.sh 2>&1"))
    assert.equal(seen:gsub("@", "ada") .. seen:gsub("@", "bo") .. seen:gsub("@", "cy"), pipe:read("a"))
    assert.is_true(pipe:close())
  end)
end)
