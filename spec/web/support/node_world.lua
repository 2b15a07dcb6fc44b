-- A host whose rules use all of `world`. spec/web/node/world.js has the same rules.
local tl = require("tidelock")

local POLICY = "return { prediction = { kinds = { grenade = { owned = true }, crate = true, deck = true } } }"

local function step(state, name, input, dt, world)
  local at = world:pose(state.id)
  if name == "move" then return { position = { state.position[1] + 3 * input.x * dt, state.position[2], 0 } } end
  if name == "board" then world:set_parent(state.id, not state.parent and world:near(at, 50, "deck")[1]) end
  if name == "throw" then
    world:spawn("grenade", { position = at, fuse = 30, label = "thrown" })
    world:spawn("smoke", {})
    world:play(state.id, "attack", { layer = "pose", speed = 2 })
    return { throws = state.throws + 1 }
  end
end

local simulate = {}

function simulate.deck(_, _, world) return { yaw = world.tick % 360 } end

function simulate.grenade(state, dt, world)
  if state.fuse > 1 then return { position = { state.position[1] + 12 * dt, 0, 0 }, fuse = state.fuse - 1 } end
  for _, id in ipairs(world:near(state.position, 50, "crate")) do
    world:set(id, { dents = world:get(id).dents + 1 })
    world:send("burst", { at = state.position }, { about = id })
  end
  world:despawn(state.id)
end

return function(folder)
  local host = assert(tl.host({
    schema = {
      player = { position = "position", throws = "int", pose = "animation" },
      grenade = { position = "position", fuse = "int", label = "string" },
      crate = { position = "position", dents = "int" },
      deck = { position = "position", yaw = { type = "angle", orients = true } },
      smoke = { position = "position" },
    },
    inputs = { move = { x = "float", y = "float" }, throw = {}, board = {} },
    events = { burst = { at = "vec3" } },
    policy = folder:write("policy.lua", POLICY),
    step = step,
    simulate = simulate,
    join = function(host) return host:spawn("player", {}) end,
  }))
  host:spawn("crate", { id = 1, position = { 6, 0, 0 } })
  host:spawn("deck", { id = 2, position = { 0, 3, 0 } })
  local listener = { transport = "websocket", address = "127.0.0.1:0", key = tl.key(), guests = "any" }
  return { host = host, address = assert(host:listen(listener)) }
end
