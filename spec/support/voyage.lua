-- Riders and shooters on a ship that moves and turns, over the `mobile` link. The specs run a few seeds of each trial,
-- and the benchmark's row `action` runs many.
local Scene = require("spec.support.scene")
local frames = require("spec.support.frames")

local voyage = {}

voyage.TOLERANCE = 0.05
voyage.CAPSULE = { radius = 0.35, height = 1.8 }

local POLICY = ([[return {
  tiers = { { name = "near", tolerance = { position = %g, angle = 30, quat = 30 } } },
}]]):format(voyage.TOLERANCE)

---@class voyage.Options
---@field seed integer
---@field rate number frames a second
---@field seconds? number
---@field link? table conditions, in place of `mobile`
---@field arm? number from the ship's centre to the rider
---@field levels? integer how many turning entities carry the rider
---@field is_loose? boolean the rider takes the same path with no parent, for comparison
---@field angle_step? number
---@field weaves? boolean the ship keeps changing its speed and its rate of turn
---@field walks? boolean the rider paces the deck
---@field aboard? boolean the shooter stands on the ship
---@field target_aboard? boolean

---@param a number[]
---@param b number[]
---@return number
local function distance(a, b) return math.sqrt((a[1] - b[1]) ^ 2 + (a[2] - b[2]) ^ 2 + (a[3] - b[3]) ^ 2) end

---Runs a trial, whose `move(time)` is called before each tick.
---@param options voyage.Options
---@param callbacks table more for tl.host
---@param trial fun(scene: table, host: tidelock.Host, game: { move: fun(time: number) }): table
---@return table result the trial's
local function play(options, callbacks, trial)
  local posed = { position = "position", yaw = { type = "angle", orients = true, step = options.angle_step } }
  local game, ticks = { move = function(_) end }, 0
  function callbacks.tick()
    ticks = ticks + 1
    game.move(ticks / 60)
  end
  local scene =
    Scene.new({ schema = { ship = posed, player = posed }, policy = POLICY, seed = options.seed, host = callbacks })
  local ok, result = pcall(trial, scene, scene.host, game)
  scene:close()
  if not ok then error(result, 0) end
  return result
end

---@param scene table
---@param options voyage.Options
---@param avatar? tidelock.Id
---@return tidelock.Client
local function connect(scene, options, avatar)
  local conditions = { link = not options.link and "mobile" or nil, avatar = avatar }
  for name, value in pairs(options.link or {}) do
    conditions[name] = value
  end
  return assert(scene.sim:connect(conditions))
end

---A ship that sails at 8 m/s and turns at 45 degrees a second, or on average so.
---@param weaves? boolean
---@return fun(time: number): table fields
local function course(weaves)
  local sway, phase = weaves and 1 or 0, 360 * math.random()
  return function(time)
    local wave = sway * math.sin(2 * time + phase)
    return { position = { 8 * time + wave, wave, 0 }, yaw = phase + 45 * time + 15 * wave }
  end
end

---The true path of an entity, which is straight between two ticks.
---@param host tidelock.Host
---@param id tidelock.Id
---@return fun(time: number) note
---@return fun(time: number): number[] at
local function true_path(host, id)
  local places = {}
  local function note(time) places[math.floor(time * 60 + 0.5)] = host:world_pose(id) end
  local function at(time)
    local tick = math.min(math.floor(time * 60), #places - 1)
    local from, to, share = places[tick], places[tick + 1], time * 60 - tick
    return {
      from[1] + (to[1] - from[1]) * share,
      from[2] + (to[2] - from[2]) * share,
      from[3] + (to[3] - from[3]) * share,
    }
  end
  return note, at
end

---A client watches a rider.
---@param options voyage.Options
---@return { errors: number[], bytes: number } result each frame's error, and the state's bytes a second
function voyage.ride(options)
  return play(options, {}, function(scene, host, game)
    local levels, seconds, carriers, courses = options.levels or 1, options.seconds or 10, {}, {}
    local arm = (options.arm or 10) / levels
    for level = 1, levels do
      carriers[level] = host:spawn("ship", { parent = carriers[level - 1], position = { arm, 0, 0 } })
      courses[level] = course(options.weaves)
    end
    local rider = host:spawn("player", { parent = carriers[levels], position = { arm, 0, 0 } })
    local twin = options.is_loose and host:spawn("player")
    local note, at = true_path(host, rider)
    function game.move(time)
      for level, id in ipairs(carriers) do
        local fields = courses[level](time)
        host:set(id, level == 1 and fields or { yaw = fields.yaw })
      end
      if options.walks then
        host:set(rider, { position = { arm * (0.6 + 0.4 * math.cos(time / 2)), math.sin(time), 0 } })
      end
      if twin then host:set(twin, { position = (host:world_pose(rider)) }) end
      note(time)
    end
    local client, errors = connect(scene, options), {}
    frames.run(scene, 3, { rate = options.rate })
    local bytes = client:stats().state_bytes
    local function draw()
      errors[#errors + 1] = distance(client:sample(twin or rider).world_position, at(client:stats().time))
    end
    frames.run(scene, seconds, { rate = options.rate, draw = draw })
    return { errors = errors, bytes = (client:stats().state_bytes - bytes) / seconds }
  end)
end

---A client watches a rider who steps on and off the ship's rim, once a second.
---@param options voyage.Options
---@return { jumps: number[] } result for each change of parent, how far that frame's move was from the true move
function voyage.board(options)
  return play(options, {}, function(scene, host, game)
    local sail = course(options.weaves)
    local ship, rider = host:spawn("ship"), host:spawn("player")
    local note, at = true_path(host, rider)
    function game.move(time)
      local fields, tick, state = sail(time), math.floor(time * 60 + 0.5), host:get(rider)
      host:set(ship, fields)
      -- Ashore it runs toward a point 10 m abeam of the ship, and is there when it boards.
      if not state.parent then
        local from, left = state.position, 60 - (tick - 1) % 60
        local to = sail(time + (left - 1) / 60).position
        host:set(
          rider,
          { position = { from[1] + (to[1] - from[1]) / left, from[2] + (to[2] + 10 - from[2]) / left, 0 } }
        )
      end
      if tick % 60 == 0 then host:set_parent(rider, not state.parent and ship) end
      note(time)
    end
    local client, jumps, last = connect(scene, options), {}, nil
    local function draw()
      local drawn, truth = client:sample(rider), at(client:stats().time)
      local off = { parent = drawn.parent }
      for axis = 1, 3 do
        off[axis] = drawn.world_position[axis] - truth[axis]
      end
      if last and last.parent ~= off.parent then jumps[#jumps + 1] = distance(off, last) end
      last = off
    end
    frames.run(scene, 3, { rate = options.rate })
    frames.run(scene, options.seconds or 10, { rate = options.rate, draw = draw })
    return { jumps = jumps }
  end)
end

---@param state tidelock.State
---@param name string
---@param fields table
---@param dt number
---@return table?
local function step(state, name, fields, dt)
  if name == "walk" then return { position = { state.position[1], state.position[2] + fields.speed * dt, 0 } } end
end

local EYE = { 0.2, 0, 0.6 }

---A predicted player fires ten times a second at a runner. Each shot is aimed at a random point across the drawn
---capsule's width, and has a twin that passes 20 cm wide of it. `naive_hits` start at the avatar's present place.
---@param options voyage.Options
---@return { shots: integer, hits: integer, wide_hits: integer, naive_hits: integer } tally
function voyage.shoot(options)
  local tally, target = { shots = 0, hits = 0, wide_hits = 0, naive_hits = 0 }, nil
  local function input(host, client, name, fields)
    if name ~= "shoot" then return end
    local function hits(ray)
      ray.client, ray.kind = client.id, "player"
      local hit = host:raycast(ray)[1]
      return hit and hit.id == target and 1 or 0
    end
    local present = host:world_pose(client.avatar)
    present[3] = present[3] + EYE[3]
    tally.shots = tally.shots + 1
    tally.hits = tally.hits + hits({ offset = EYE, direction = fields.aim })
    tally.wide_hits = tally.wide_hits + hits({ offset = EYE, direction = fields.wide })
    tally.naive_hits = tally.naive_hits + hits({ from = present, direction = fields.aim })
  end
  local callbacks = {
    inputs = { walk = { speed = "float" }, shoot = { aim = "vec3", wide = "vec3" } },
    bodies = { player = { capsule = voyage.CAPSULE } },
    step = step,
    input = input,
  }
  return play(options, callbacks, function(scene, host, game)
    local sail, ship = course(options.weaves), host:spawn("ship")
    local avatar = host:spawn("player", { position = { 10, 0, 0 }, parent = options.aboard and ship or nil })
    target = host:spawn("player", { parent = options.target_aboard and ship or nil })
    function game.move(time)
      host:set(ship, sail(time))
      local x, y = 5 * math.cos(time), 5 * math.sin(time)
      host:set(target, { position = options.target_aboard and { x - 5, y, 0 } or { x + 50, y + 25, 0 } })
    end
    local client, ticks = connect(scene, options, avatar), 0
    client:predict(step)
    local function aim(eye, centre, aside)
      local x, y = centre[1] - eye[1], centre[2] - eye[2]
      local across = aside / math.sqrt(x * x + y * y - aside * aside)
      return { x - y * across, y + x * across, centre[3] - eye[3] }
    end
    local function tick()
      ticks = ticks + 1
      if options.walks then client:input("walk", { speed = ticks % 120 < 60 and 3 or -3 }) end
      if ticks % 6 ~= 0 then return end
      local own, centre = client:sample(avatar), client:sample(target).world_position
      local from, yaw, radius = own.world_position, math.rad(own.world_yaw), voyage.CAPSULE.radius
      local eye = { from[1] + EYE[1] * math.cos(yaw), from[2] + EYE[1] * math.sin(yaw), from[3] + EYE[3] }
      local wide = (ticks % 12 == 0 and 1 or -1) * (radius + 0.2)
      client:input("shoot", { aim = aim(eye, centre, radius * (2 * math.random() - 1)), wide = aim(eye, centre, wide) })
    end
    frames.run(scene, 3, { rate = options.rate })
    frames.run(scene, options.seconds or 10, { rate = options.rate, tick = tick })
    frames.run(scene, 1, { rate = options.rate })
    return tally
  end)
end

return voyage
