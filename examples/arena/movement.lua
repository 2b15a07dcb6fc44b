-- How everything moves. The host and each client run these same rules, which is what lets a client predict.
local movement = { HALF_WIDTH = 20, BODY_RADIUS = 0.4, CRATE_SIDE = 1.8, PLATFORM_RADIUS = 5, THROW_RANGE = 12 }

local SPEED, ACCELERATION = 6, 40
local DEGREES_A_SECOND = 30
-- A crate stops short of the wall, so that a player can get behind it.
local CRATE_HALF_WIDTH = movement.HALF_WIDTH - 2.5
local FUSE_TICKS, COOLDOWN_TICKS, GRENADE_HEIGHT = 60, 120, 3

---@param from number
---@param to number
---@param limit number
---@return number
local function toward(from, to, limit) return from + math.max(-limit, math.min(limit, to - from)) end

---Turns a vector by a quaternion about z, or with a `sense` of -1 back. It needs no sine, which differs by platform.
---@type fun(x: number, y: number, rotation: number[], sense: number): number, number
local function turn(x, y, rotation, sense)
  local cos, sin = 1 - 2 * rotation[3] * rotation[3], sense * 2 * rotation[3] * rotation[4]
  return x * cos - y * sin, x * sin + y * cos
end

---Moves an entity by so much in the world, within the walls, and onto or off the platform.
---@type fun(world: tidelock.World, id: integer, x: number, y: number, half_width: number)
local function slide(world, id, x, y, half_width)
  local state, at = assert(world:get(id)), assert(world:pose(id))
  local to = { toward(0, at[1] + x, half_width), toward(0, at[2] + y, half_width), 0 }
  x, y = to[1] - at[1], to[2] - at[2]
  -- A rider's position is in the platform's own axes.
  if state.parent then
    x, y = turn(x, y, select(2, world:pose(state.parent)), -1)
  end
  world:set(id, { position = { state.position[1] + x, state.position[2] + y, 0 } })
  world:set_parent(id, world:near(to, movement.PLATFORM_RADIUS, "platform")[1] or false)
end

---The shortest move in the world that takes a player out of a crate, if they overlap.
---@type fun(world: tidelock.World, player: integer, crate: integer): number?, number
local function way_out(world, player, crate)
  local at, centre, rotation = assert(world:pose(player)), assert(world:pose(crate))
  local x, y = turn(at[1] - centre[1], at[2] - centre[2], rotation, -1)
  x, y = x - toward(0, x, movement.CRATE_SIDE / 2), y - toward(0, y, movement.CRATE_SIDE / 2)
  local gap = math.sqrt(x * x + y * y)
  if gap == 0 or gap >= movement.BODY_RADIUS then return nil, 0 end
  local share = movement.BODY_RADIUS / gap - 1
  return turn(x * share, y * share, rotation, 1)
end

---The crate gives way by half if it can, and the player by the rest.
---@type fun(world: tidelock.World, player: integer, crate: integer)
local function push(world, player, crate)
  local x, y = way_out(world, player, crate)
  if x then slide(world, crate, -x / 2, -y / 2, CRATE_HALF_WIDTH) end
  x, y = way_out(world, player, crate)
  if x then slide(world, player, x, y, movement.HALF_WIDTH) end
end

---@type fun(player: tidelock.State, input: table, dt: number, world: tidelock.World): table
local function move(player, input, dt, world)
  -- A diagonal is no faster than a straight line.
  local speed = SPEED / math.max(1, math.sqrt(input.x * input.x + input.y * input.y))
  local x = toward(player.velocity[1], input.x * speed, ACCELERATION * dt)
  local y = toward(player.velocity[2], input.y * speed, ACCELERATION * dt)
  slide(world, player.id, x * dt, y * dt, movement.HALF_WIDTH)
  for _, crate in ipairs(world:near(assert(world:pose(player.id)), movement.CRATE_SIDE, "crate")) do
    push(world, player.id, crate)
  end
  return { velocity = { x, y }, yaw = input.yaw, cooldown = math.max(player.cooldown - 1, 0) }
end

---The input is the way from the player to where the grenade should land.
---@type fun(player: tidelock.State, input: table, dt: number, world: tidelock.World): table
local function throw(player, input, dt, world)
  local seconds = FUSE_TICKS * dt * math.max(1, math.sqrt(input.x * input.x + input.y * input.y) / movement.THROW_RANGE)
  local velocity = { input.x / seconds, input.y / seconds }
  world:spawn(
    "grenade",
    { position = world:pose(player.id), velocity = velocity, fuse = FUSE_TICKS, thrower = player.id }
  )
  return { cooldown = COOLDOWN_TICKS }
end

---@type fun(player: tidelock.State, name: string, input: table, dt: number, world: tidelock.World): table?
function movement.step(player, name, input, dt, world)
  if player.health == 0 then return end
  if name == "move" then return move(player, input, dt, world) end
  if name == "throw" and player.cooldown == 0 then return throw(player, input, dt, world) end
end

movement.simulate = {}

---@type fun(platform: tidelock.State, dt: number): table
function movement.simulate.platform(platform, dt) return { yaw = platform.yaw + DEGREES_A_SECOND * dt } end

---A grenade stays for one tick with its fuse at 0, on which game.lua deals the damage.
---@type fun(grenade: tidelock.State, dt: number, world: tidelock.World): table?
function movement.simulate.grenade(grenade, dt, world)
  if grenade.fuse == 0 then return world:despawn(grenade.id) end
  local fuse = grenade.fuse - 1
  local position = {
    toward(0, grenade.position[1] + grenade.velocity[1] * dt, movement.HALF_WIDTH),
    toward(0, grenade.position[2] + grenade.velocity[2] * dt, movement.HALF_WIDTH),
    4 * GRENADE_HEIGHT * (fuse / FUSE_TICKS) * (1 - fuse / FUSE_TICKS),
  }
  if fuse == 0 then world:send("burst", { at = position }) end
  return { position = position, fuse = fuse }
end

return movement
