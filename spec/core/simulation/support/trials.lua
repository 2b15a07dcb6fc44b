-- Plays the action game at a frame rate, and measures how it feels. Each trial returns a table of figures.
local Scene = require("spec.support.scene")
local action = require("spec.core.simulation.support.action")
local frames = require("spec.support.frames")

local trials = {}

local function in_scene(options, setting, body)
  options.seed = setting.seed
  local scene = Scene.new(options)
  local ok, figures = xpcall(body, debug.traceback, scene, scene.host)
  scene:close()
  if not ok then error(("seed %d: %s"):format(setting.seed, figures), 0) end
  return figures
end

local function play(scene, setting, seconds, tick, draw)
  frames.run(scene, seconds, { rate = setting.rate, spread = 0.1, tick = tick, draw = draw })
end

-- A player runs about and throws a grenade every half second.
function trials.grenades(setting)
  return in_scene(action.options({ prediction = setting.prediction }), setting, function(scene, host)
    local client, avatar = action.join(scene, setting.link)
    local figures = { thrown = 0, late = 0, spawns = 0, despawns = 0, sounds = 0, bursts = 0, leap = 0 }
    local ticks, steering, last, is_throwing = 0, {}, {}, true
    local function tick()
      ticks = ticks + 1
      if ticks % 20 == 1 then
        steering = { x = math.random(-1, 1), y = math.random(-1, 1), jump = math.random(4) == 1 }
      end
      client:input("move", steering)
      if not is_throwing or ticks % 30 ~= 0 then return end
      client:input("throw", { side = math.random() })
      figures.thrown = figures.thrown + 1
    end
    local counted = { spawn = "spawns", despawn = "despawns", thrown = "sounds", burst = "bursts" }
    local function draw(dt)
      for _, event in ipairs(client:events()) do
        local key = counted[event.name or event.type]
        if key then figures[key] = figures[key] + 1 end
        if event.type == "spawn" and not client:sample(event.id) then figures.late = figures.late + 1 end
      end
      if figures.spawns < figures.thrown then figures.late = figures.late + 1 end
      for _, id in ipairs(client:entities("drawn")) do
        local at = client:sample(id).position
        if id ~= avatar and last[id] then
          figures.leap = math.max(figures.leap, action.distance(at, last[id]) - 16 * dt)
        end
        last[id] = at
      end
    end
    play(scene, setting, setting.seconds or 8, tick, draw)
    is_throwing = false
    play(scene, setting, 4, tick, draw)
    figures.corrections, figures.on_host = client:stats().corrections, host:get(avatar).throws
    return figures
  end)
end

-- A player pushes a crate, stops, and pushes again.
function trials.crate(setting)
  return in_scene(action.options({ prediction = setting.prediction }), setting, function(scene, host)
    local crate = host:spawn("crate", { position = { 3, 0, 0 } })
    local client, avatar = action.join(scene, setting.link)
    local figures, ticks = { overlap = 0 }, 0
    play(scene, setting, setting.seconds or 8, function()
      ticks = ticks + 1
      client:input("move", { x = ticks % 120 < 90 and 1 or 0 })
    end, function()
      local gap = action.distance(client:sample(avatar).position, client:sample(crate).position)
      figures.overlap = math.max(figures.overlap, action.REACH - gap)
    end)
    figures.pushed, figures.corrections = host:get(crate).position[1] - 3, client:stats().corrections
    return figures
  end)
end

-- Two cars drive level at 50 m/s. `apart` is how far from level either draws the other.
function trials.cars(setting)
  local function step(state, _, fields, dt)
    return { position = { state.position[1] + 50 * fields.throttle * dt, state.position[2], 0 } }
  end
  local options = {
    schema = { car = { position = "position" } },
    host = { inputs = { drive = { throttle = "float" } }, step = step },
    policy = [[return { prediction = { kinds = { car = { within = 200 } }, missing_input = "repeat" } }]],
  }
  return in_scene(options, setting, function(scene, host)
    local cars, clients, figures = {}, {}, { apart = 0 }
    for i = 1, 2 do
      cars[i] = host:spawn("car", { position = { 0, 4 * i, 0 } })
      clients[i] = scene.sim:connect({ link = setting.link, avatar = cars[i] })
      clients[i]:predict(step)
    end
    repeat
      scene:run(1)
    until clients[1].id and clients[2].id
    local function tick()
      for _, client in ipairs(clients) do
        client:input("drive", { throttle = 1 })
      end
    end
    play(scene, setting, 2, tick)
    -- Each set off on a tick of its own, so the host lines them up, at a time when it has both up to date.
    local before, steady = { 0, 0 }, 0
    while steady < 20 do
      tick()
      scene:run(1 / 60)
      local now = { host:get(cars[1]).position[1], host:get(cars[2]).position[1] }
      steady = math.abs(now[1] - before[1] - 0.83) + math.abs(now[2] - before[2] - 0.83) < 0.001 and steady + 1 or 0
      before = now
    end
    host:teleport(cars[2], { before[1], 8, 0 })
    play(scene, setting, setting.link == "tor" and 6 or 2, tick)
    play(scene, setting, setting.seconds or 8, tick, function()
      for _, client in ipairs(clients) do
        local gap = client:sample(cars[1]).position[1] - client:sample(cars[2]).position[1]
        figures.apart = math.max(figures.apart, math.abs(gap))
      end
    end)
    return figures
  end)
end

-- A player boards a turning ship 10 m from its centre, and leaves it. `leap` is the most that it is drawn to move in a
-- frame, beyond twice what the deck does.
function trials.boarding(setting)
  return in_scene(action.options({ prediction = setting.prediction }), setting, function(scene, host)
    local ship = host:spawn("ship", {})
    local client, avatar = action.join(scene, setting.link, { 10, 0, 0 })
    local figures, ticks, last, last_yaw = { leap = 0, rides = 0 }, 0, nil, nil
    play(scene, setting, setting.seconds or 8, function()
      ticks = ticks + 1
      client:input("move", {})
      if ticks % 120 == 60 then client:input("board", { ship = ticks % 240 == 60 and ship or nil }) end
    end, function(dt)
      local drawn, yaw = client:sample(avatar), client:sample(ship).yaw
      if last then
        local deck = 10 * math.rad(math.max(45 * dt, math.abs((yaw - last_yaw + 180) % 360 - 180)))
        figures.leap = math.max(figures.leap, action.distance(drawn.world_position, last.world_position) - 2 * deck)
        if drawn.parent and not last.parent then figures.rides = figures.rides + 1 end
      end
      last, last_yaw = drawn, yaw
    end)
    figures.radius = action.distance(last.world_position, { 0, 0 })
    return figures
  end)
end

return trials
