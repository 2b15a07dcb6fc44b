-- TIDELOCK_TRIALS=all fails every allocation of every scene in turn; a number, that many of each sweep.
local certify = require("spec.support.net.certificate")
local starve = require("spec.allocation.support.starve")

local TRIALS = os.getenv("TIDELOCK_TRIALS")

-- By scene and its argument: whose allocations fail, and how many of them by default.
local SWEEPS = {
  { "module", c = "all", lua = 40 },
  { "embedder", c = 8 },
  { "world", c = 60, lua = 10 },
  { "keep", c = 30 },
  { "riders", c = 30 },
  { "messages", c = 60, lua = 10 },
  { "prediction", c = 40, lua = 10 },
  { "policy", c = 4, lua = 2, policy = 4 },
  { "rules", c = 12, lua = 30, policy = 4 },
  { "saving", c = 1, policy = 1 },
  { "dialects", c = 12, lua = 3 },
  { "recording", c = 30, lua = 10 },
  { "peers", c = 5, lua = 2, policy = 2 },
  { "mesh", c = 1 },
  { "mesh plain", c = 1 },
  { "formats", c = 30, lua = 10 },
  { "loopback udp", c = 3, lua = 1 },
  { "loopback tcp", c = 3 },
  { "loopback websocket", c = 3 },
  { "loopback tls", c = 2 },
}

local function prepare_tls(folder) certify(folder, "host", "IP:127.0.0.1") end

describe("an allocation that fails, once or from then on, gives an error, no leak and a sound object", function()
  for _, sweep in ipairs(SWEEPS) do
    local scene, argument = sweep[1]:match("(%S+) ?(.*)")
    for _, pool in ipairs({ "c", "policy", "lua" }) do
      if sweep[pool] then
        it(("in %s, by %s"):format(sweep[1], pool), function()
          local endings = {}
          for index, mode in ipairs({ "once", "onward" }) do
            endings[index] = starve({
              script = "spec/allocation/scenes/" .. scene .. ".lua",
              argument = argument,
              pool = pool,
              mode = mode,
              trials = TRIALS or sweep[pool],
              prepare = argument == "tls" and prepare_tls or nil,
            })
          end
          local once, onward = { pcall(endings[1]) }, { pcall(endings[2]) }
          assert(once[1], once[2])
          assert(onward[1], onward[2])
          assert(once[3] + onward[3] > 0, "nothing was refused")
          if TRIALS then print(("%s, %s: %d and %d of %d"):format(sweep[1], pool, once[3], onward[3], once[2])) end
        end)
      end
    end
  end
end)

describe("a peer whose policy lacks the memory to decide a conflict", function()
  it("decides it again, and agrees with the others", function()
    local sweep = starve({ script = "spec/allocation/scenes/peers.lua", pool = "policy", trials = -40 })
    assert.is_true(select(2, sweep()) > 0)
  end)
end)

describe("the runner", function()
  local function failure_of(source, pool)
    local folder = require("spec.support.folder").new()
    local ok, failure = pcall(starve({ script = folder:write("scene.lua", source), pool = pool, trials = "all" }))
    folder:remove()
    assert.is_false(ok)
    return failure
  end

  it("notices leaked blocks and descriptors", function()
    local failure = failure_of([[
      local host = require("tidelock").host({ schema = { rock = { size = "int" } } })
      debug.setmetatable(host, nil)
      debug.setmetatable(debug.getregistry()["tidelock.module"], nil)]])
    assert.matches("%d+ blocks leaked", failure)
    assert.matches("%d+ descriptors leaked", failure)
  end)

  it("notices a script that does not survive a refusal", function()
    local failure = failure_of('assert(require("runner").hungry(string.rep, "x", 100))', "lua")
    assert.matches("FAULT @1,", failure)
  end)
end)
