-- A small action game: players walk and jump, throw grenades that bounce and burst, and push crates.
local Scene = require("spec.support.scene")

local action = { SPEED = 5, REACH = 1, FUSE = 90 }

local GRAVITY, JUMP, FRICTION = 20, 8, 12
local fine = { type = "position", step = 0.001 }

action.SCHEMA = {
  player = { position = fine, rise = "float", throws = "int", yaw = { type = "angle", orients = true } },
  grenade = { position = fine, velocity = "vec3", fuse = "int" },
  crate = { position = fine, velocity = "vec2" },
  ship = { position = fine, yaw = { type = "angle", step = 0.01, orients = true } },
}

-- A crate is a disc, which gives way along the line from the player.
local function push(world, at, dt)
  for _, id in ipairs(world:near(at, action.REACH, "crate")) do
    local was = world:get(id).position
    local x, y = was[1] - at[1], was[2] - at[2]
    local scale = action.REACH / math.max(math.sqrt(x * x + y * y), 1e-6)
    local now = { at[1] + x * scale, at[2] + y * scale, 0 }
    local speed = math.min(1, (scale - 1) / dt)
    world:set(id, { position = now, velocity = { x * speed, y * speed } })
  end
end

function action.step(state, name, fields, dt, world)
  local at = state.position
  if name == "throw" then
    world:spawn("grenade", { position = { at[1], at[2], 1 }, velocity = { 12, fields.side, 5 }, fuse = action.FUSE })
    world:send("thrown", { n = state.throws + 1 })
    return { throws = state.throws + 1 }
  end
  if name == "board" then return world:set_parent(state.id, fields.ship or false) end
  local rise = at[3] > 0 and state.rise - GRAVITY * dt or fields.jump and JUMP or 0
  at = { at[1] + fields.x * action.SPEED * dt, at[2] + fields.y * action.SPEED * dt, math.max(at[3] + rise * dt, 0) }
  if not state.parent then push(world, at, dt) end
  return { position = at, rise = rise }
end

action.simulate = {}

function action.simulate.grenade(state, dt, world)
  if state.fuse == 1 then
    world:send("burst", { at = state.position })
    return world:despawn(state.id)
  end
  local at, velocity = state.position, state.velocity
  local rise = at[3] <= 0 and velocity[3] < 0 and -velocity[3] / 2 or velocity[3] - GRAVITY * dt
  return {
    position = { at[1] + velocity[1] * dt, at[2] + velocity[2] * dt, at[3] + rise * dt },
    velocity = { velocity[1], velocity[2], rise },
    fuse = state.fuse - 1,
  }
end

function action.simulate.crate(state, dt)
  local at, x, y = state.position, state.velocity[1], state.velocity[2]
  local speed = math.sqrt(x * x + y * y)
  if speed == 0 then return end
  local left = math.max(1 - FRICTION * dt / speed, 0)
  return { position = { at[1] + x * left * dt, at[2] + y * left * dt, 0 }, velocity = { x * left, y * left } }
end

function action.simulate.ship(state, dt) return { yaw = state.yaw + 45 * dt } end

function action.policy(prediction)
  return ([[return {
    tiers = { { name = "all", tolerance = { position = 0.05, yaw = 3 } } },
    prediction = { %s },
  }]]):format(prediction or action.PREDICTION)
end

action.PREDICTION = [[kinds = { grenade = { owned = true }, crate = { within = 10 } }, missing_input = "neutral"]]

-- Scene options. `host` adds to what tl.host is given, and `prediction` replaces the policy's section.
function action.options(options)
  options = options or {}
  local host = {
    inputs = {
      move = { x = "float", y = "float", jump = "bool" },
      throw = { side = "float" },
      board = { ship = "ref" },
    },
    events = { thrown = { n = "int" }, burst = { at = "vec3" } },
    step = action.step,
    simulate = action.simulate,
  }
  for key, value in pairs(options.host or {}) do
    host[key] = value
  end
  return { schema = action.SCHEMA, policy = action.policy(options.prediction), host = host, seeds = options.seeds or 3 }
end

-- A predicting client and its avatar. `link` is a link's name, or its conditions.
function action.join(scene, link, position)
  local options = { avatar = scene.host:spawn("player", { position = position }) }
  for key, value in pairs(type(link) == "string" and { link = link } or link or Scene.CLEAN) do
    options[key] = value
  end
  local client = scene.sim:connect(options)
  client:predict(action.step, action.simulate)
  repeat
    scene:run(1)
  until client:stats().avatar
  scene:run(link == "tor" and 4 or 1)
  client:events()
  return client, options.avatar
end

function action.distance(a, b)
  local x, y, z = a[1] - b[1], a[2] - b[2], (a[3] or 0) - (b[3] or 0)
  return math.sqrt(x * x + y * y + z * z)
end

return action
