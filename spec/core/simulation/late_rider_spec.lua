local Folder = require("spec.support.folder")
local tl = require("tidelock")

-- Walks east in the world, so it needs its ship's facing on the input's own tick.
local function step(state, _, input, dt, world)
  local _, turn = world:pose(state.parent)
  local cos, sin, at = 1 - 2 * turn[3] * turn[3], 2 * turn[3] * turn[4], state.position
  return { position = { at[1] + 6 * input.x * dt * cos, at[2] - 6 * input.x * dt * sin, 0 } }
end

local simulate = { ship = function(state) return { yaw = state.yaw + 0.5 } end }

describe("a rider whose inputs come late", function()
  for name, kinds in pairs({ interpolated = "{}", predicted = "{ ship = true }" }) do
    it("is not corrected on a turning ship that is " .. name, function()
      local folder = Folder.new()
      local host = tl.host({
        schema = {
          player = { position = "position" },
          ship = { position = "position", yaw = { type = "angle", orients = true } },
        },
        inputs = { move = { x = "float" } },
        policy = folder:write("policy.lua", "return { prediction = { kinds = " .. kinds .. " } }"),
        step = step,
        simulate = simulate,
        join = function(host) return host:spawn("player", { parent = 1 }) end,
      })
      finally(function()
        host:close()
        folder:remove()
      end)
      host:spawn("ship", { id = 1 })
      local sim = tl.sim(host, { seed = 3 })
      local client = sim:connect({ latency = 0.075, jitter = 0.02, loss = 0.2 })
      client:predict(step, simulate)
      sim:step(120)
      local before = client:stats().corrections
      for tick = 1, 1200 do
        client:input("move", { x = tick % 120 < 60 and 1 or -1 })
        sim:step()
      end
      assert.equal(0, client:stats().corrections - before)
    end)
  end
end)
