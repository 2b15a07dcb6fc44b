-- Makes seeded traces of kinds of motion that a coder fitted to recorded crowds could do badly on.
local motions = {}

local TURN = 2 * math.pi

-- Park and Miller's generator, whose products are exact in a double under every Lua.
local function dice(seed)
  return function(low, high)
    seed = seed * 16807 % 2147483647
    return low + (high - low) * seed / 2147483647
  end
end

local function toward(value, wanted, most) return value + math.max(-most, math.min(most, wanted - value)) end

local function advance(body, dt)
  body.x = body.x + math.cos(body.heading) * body.speed * dt
  body.y = body.y + math.sin(body.heading) * body.speed * dt
end

-- Whether it is time for the body's next decision, which then lasts between these many seconds.
local function decides(body, dt, random, low, high)
  body.left = (body.left or 0) - dt
  if body.left > 0 then return false end
  body.left = random(low, high)
  return true
end

local function fall(body, dt, gravity)
  body.z, body.rise = body.z + body.rise * dt, body.rise - gravity * dt
  if body.z <= 0 then
    body.z, body.rise = 0, 0
  end
end

-- Stands, dashes and hops, with no time to speed up or slow down.
local function fighter(body, dt, random)
  if decides(body, dt, random, 0.15, 0.7) then
    local choice = random(0, 1)
    body.speed = choice < 0.4 and 0 or choice < 0.8 and 3.5 or 9
    body.heading = body.speed > 0 and random(0, TURN) or body.heading
    if body.z == 0 and random(0, 1) < 0.15 then body.rise = 6 end
  end
  advance(body, dt)
  fall(body, dt, 20)
end

-- Builds up to a sprint along a gentle bend, and slows to a jog.
local function sprinter(body, dt, random)
  if decides(body, dt, random, 1.5, 5) then
    body.wanted, body.turn = body.speed > 5 and random(0, 3) or random(7, 10), random(-0.4, 0.4)
  end
  body.speed = body.speed + (body.wanted - body.speed) * math.min(dt / 1.1, 1)
  body.heading = body.heading + body.turn * dt
  advance(body, dt)
end

-- Walks or stands, and steers by a random walk.
local function walker(body, dt, random)
  if decides(body, dt, random, 1, 6) then body.wanted = random(0, 1) < 0.3 and 0 or random(1, 2.5) end
  body.speed = toward(body.speed, body.wanted, 4 * dt)
  body.turn = (body.turn or 0) * (1 - dt) + random(-2.5, 2.5) * math.sqrt(dt)
  if body.speed > 0 then body.heading = body.heading + body.turn * dt end
  advance(body, dt)
end

-- A head that sways from foot to foot as it walks.
local function pedestrian(body, dt, random)
  body.pace, body.sway = body.pace or random(0.8, 1.1), body.sway or random(0.02, 0.05)
  body.stride = (body.stride or 0) + TURN * body.pace * dt
  body.speed = toward(body.speed > 0 and body.speed or random(0.8, 1.7), random(0, 2.5), dt)
  body.turn = (body.turn or 0) * (1 - dt) + random(-0.5, 0.5) * math.sqrt(dt)
  body.heading = body.heading + body.turn * dt
  local aside = body.sway * TURN * body.pace * math.cos(body.stride) * dt
  body.x, body.y = body.x - math.sin(body.heading) * aside, body.y + math.cos(body.heading) * aside
  advance(body, dt)
end

local function car(body, dt, random)
  if decides(body, dt, random, 1, 4) then
    body.wanted, body.grip = random(12, 40), random(0, 1) < 0.4 and 0 or random(-9, 9)
  end
  body.speed, body.pull = toward(body.speed, body.wanted, 6 * dt), toward(body.pull or 0, body.grip, 20 * dt)
  body.heading = body.heading + body.pull / math.max(body.speed, 8) * dt
  advance(body, dt)
end

-- A straight shot or a thrown arc.
local function missile(body, dt, random)
  if body.speed == 0 then
    body.is_thrown = random(0, 1) < 0.4
    body.speed, body.z = body.is_thrown and random(6, 14) or random(25, 60), 1.5
    body.rise = body.is_thrown and random(2, 7) or 0
  end
  advance(body, dt)
  if body.is_thrown then fall(body, dt, 9.8) end
end

-- `life` is the range of an entity's seconds. `digits` are those of a position, and 2 is as coarse as its step.
motions.kinds = {
  { name = "fighters", rate = 60, move = fighter, count = 8 },
  { name = "slow fighters", rate = 15, move = fighter, count = 8 },
  { name = "sprinters", rate = 20, move = sprinter, count = 20 },
  { name = "walkers", rate = 10, move = walker, count = 30 },
  { name = "rounded walkers", rate = 60, move = walker, count = 30, digits = 2 },
  { name = "pedestrians", rate = 30, move = pedestrian, count = 30, life = { 5, 15 }, digits = 3 },
  { name = "cars", rate = 30, move = car, count = 12 },
  { name = "missiles", rate = 60, move = missile, count = 20, life = { 0.2, 1.2 } },
  { name = "brief walkers", rate = 60, move = walker, count = 30, life = { 0.5, 3 } },
}

-- Returns the text of a CSV trace.
function motions.trace(kind, seconds, seed)
  local random, dt, bodies, last_id = dice(seed * 7919), 1 / kind.rate, {}, 0
  local lines, format = { "time,id,x,y,z,yaw" }, "%.6f,%d,%.#f,%.#f,%.#f,%.2f"
  format = format:gsub("#", tostring(kind.digits or 4))
  for tick = 0, seconds * kind.rate do
    for index = 1, kind.count do
      local body = bodies[index]
      if not body or tick * dt > body.ends then
        last_id = last_id + 1
        body = { id = last_id, x = random(-40, 40), y = random(-40, 40), z = 0, speed = 0, rise = 0 }
        body.heading = random(0, TURN)
        body.ends = kind.life and tick * dt + random(kind.life[1], kind.life[2]) or seconds
        bodies[index] = body
      end
      kind.move(body, dt, random)
      lines[#lines + 1] = format:format(tick * dt, body.id, body.x, body.y, body.z, math.deg(body.heading) % 360)
    end
  end
  return table.concat(lines, "\n") .. "\n"
end

return motions
