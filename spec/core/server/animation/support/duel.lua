-- A game whose steps play animations, and a player who notes all that it draws.
local Scene = require("spec.support.scene")

local duel = {}

duel.SCHEMA = {
  fighter = {
    position = { type = "position", step = 0.001 },
    animation = "animation",
    upper = "animation",
    stamina = { type = "int", to = "owner" },
    secret = { type = "int", to = "host" },
    stance = "string",
    height = "float",
    stunned = "bool",
  },
  bolt = { position = "position", animation = "animation", age = "int" },
}

duel.RULES = [[{
  { when = { height = { min = 0.5 } }, state = "leap" },
  { when = { stance = "low" }, state = "crouch" },
  { faster_than = 4, state = "run" },
  { faster_than = 1, state = "walk" },
}]]

duel.TICKED = [[prediction = {
  kinds = { bolt = { owned = true }, fighter = { within = 10 } },
  missing_input = "neutral",
},]]

-- Options, all as Lua source: `prediction`, `rules`, and `more` keys of the animation section.
function duel.policy(options)
  return ([[return { %s animation = {
    states = {
      idle = { loop = true }, walk = { loop = true }, run = { loop = true, id = %d }, crouch = { loop = true },
      swim = { loop = true }, attack = { length = 0.5, id = %d }, taunt = { length = 6 }, hit = { length = 0.3 },
      leap = { length = 0.2 }, guard = { length = 1, priority = 5 }, death = { length = 1, priority = 10 },
    },
    layers = { upper = { states = { aim = { loop = true }, reload = { length = 1 } } } },
    rules = %s, %s
  } }]]):format(
    options.prediction or "",
    options.swapped and 3 or 2,
    options.swapped and 2 or 3,
    options.rules or duel.RULES,
    options.more or ""
  )
end

local function given(text) return text ~= "" and text or nil end

function duel.step(state, name, fields, dt, world)
  local at = state.position
  if name == "move" then
    if fields.fire and state.animation ~= "attack" then world:play(state.id, "attack") end
    return { position = { at[1] + fields.x * dt, at[2], 0 }, height = fields.height }
  elseif name == "play" and not state.stunned then
    world:play(state.id, given(fields.state), { layer = given(fields.on), speed = fields.speed })
  elseif name == "set" then
    return { [fields.field] = fields.value }
  elseif name == "cast" then
    local bolt = world:spawn("bolt", { position = at })
    if bolt then world:play(bolt, "attack") end
  end
end

duel.simulate = {}

function duel.simulate.bolt(state, dt, world)
  if state.age == 60 then world:play(state.id, "hit") end
  if state.age == 120 then return world:despawn(state.id) end
  return { position = { state.position[1] + 5 * dt, 0, 0 }, age = state.age + 1 }
end

duel.INPUTS = {
  move = { x = "float", height = "float", fire = "bool" },
  play = { state = "string", on = "string", speed = "float" },
  set = { field = "string", value = "string" },
  cast = {},
}

-- Scene options, from those of duel.policy.
function duel.options(options)
  local host = { inputs = duel.INPUTS, step = duel.step, simulate = options.prediction and duel.simulate }
  return { schema = duel.SCHEMA, policy = duel.policy(options), host = host, seeds = options.seeds or 2 }
end

local Player = {}
Player.__index = Player

function duel.join(scene, link, position)
  local self = setmetatable({ scene = scene, move = {}, told = {} }, Player)
  self.id = scene.host:spawn("fighter", { position = position })
  self.client = scene.sim:connect({ link = link, avatar = self.id })
  self.client:predict(duel.step, duel.simulate)
  repeat
    scene:run(1)
  until self.client:stats().avatar
  -- Long enough for the host's answer to anything.
  self.wait = link == "tor" and 4 or 1.5
  self:run(self.wait)
  self.told = {}
  return self
end

function Player:listen()
  for _, event in ipairs(self.client:events()) do
    if event.type == "animation" then
      self.told[event.id] = self.told[event.id] or {}
      table.insert(self.told[event.id], event.layer == "upper" and "upper " .. event.state or event.state)
    elseif event.type == "spawn" then
      self.spawned = event.id
    end
  end
end

-- The states that the game has been told of since the last call, as one text.
function Player:heard(id)
  self:listen()
  local states = self.told[id or self.id] or {}
  self.told[id or self.id] = nil
  return table.concat(states, ", ")
end

function Player:drawn(layer, id) return self.client:sample(id or self.id)[layer or "animation"] end

function Player:play(state, speed, on) self.client:input("play", { state = state, speed = speed or 1, on = on }) end

-- Gives `move` on each tick, and then calls watch().
function Player:run(seconds, watch)
  self.scene:run(seconds, nil, function()
    self.client:input("move", self.move)
    self:listen()
    if watch then watch() end
  end)
end

-- Returns a watch that fails if a clip's time leaps, and sums in `seconds` how long each state is drawn. The playback
-- itself leaps after an outage, so the clip may go as far as that of `interpolated`, an idle entity.
function Player:timer(seconds, layer, id, interpolated)
  local function played() return interpolated and self:drawn(nil, interpolated).time or 0 end
  local last, last_played = self:drawn(layer, id), played()
  return function()
    local now, most = self:drawn(layer, id), math.max(played() - last_played, 1 / 60) + 1e-6
    if now.state == last.state then
      Scene.assert_between(
        -1e-6,
        most * math.max(now.speed, last.speed, 1),
        now.time - last.time,
        now.state .. "'s step"
      )
    end
    seconds[now.state], last, last_played = (seconds[now.state] or 0) + 1 / 60, now, played()
  end
end

return duel
