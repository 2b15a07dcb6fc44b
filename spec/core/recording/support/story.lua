-- A seeded game that does everything a world can, and what its host held on each tick.
local compat = require("spec.support.compat")
local shell = require("spec.support.shell")
local tl = require("tidelock")

local story = {}

story.schema = {
  hero = {
    position = "position",
    yaw = "angle",
    turn = "quat",
    pose = "animation",
    health = { type = "int", min = 0, max = 100 },
    score = "int",
    alive = "bool",
    mana = { type = "float", step = 0.25, min = -5, max = 5, to = "owner" },
    side = { type = "enum", values = { "red", "blue" }, team = true },
    marks = { type = "flags", values = { "wet", "lit" }, to = "team" },
    name = "string",
    secret = { type = "bytes", to = "host" },
    target = "ref",
    friends = { type = "list", of = "ref" },
    bag = { type = "map", of = { type = "float", step = 0.5 } },
  },
  coin = {
    position = { type = "position", dimensions = 2 },
    drift = "vec2",
    spin = "vec3",
    tags = { type = "list", of = "string" },
  },
  rule = {},
}
story.inputs = { move = { x = "float" } }
story.events = { chat = { text = "string" } }
story.IDS = 12

function story.policy(first, second)
  return ([[return { tiers = require("parts.tiers"), animation = {
    states = { idle = { loop = true }, dash = { loop = true, id = %d }, wave = { length = 0.3, id = %d } },
    rules = { { faster_than = 20, state = "dash" }, { state = "idle" } } } }]]):format(first, second)
end

function story.states(host)
  local states = {}
  for id = 1, story.IDS do
    states[id] = host:get(id)
  end
  return states
end

local function some_entity(host)
  local id = math.random(story.IDS)
  return host:get(id) and id or false
end

local function number() return math.random() * 10 - 5 end

local function some_fields(host, kind)
  local all = kind == "rule" and {}
    or kind == "coin" and {
      { "position", { number(), number() } },
      { "drift", { number(), number() } },
      { "spin", { number(), 1e9 * number(), 0 } },
      { "tags", { ("x"):rep(math.random(0, 200)), "" } },
    }
    or {
      { "position", { number(), number(), number() } },
      { "yaw", 100 * number() },
      { "turn", { number(), number(), number(), 6 } },
      { "health", math.random(0, 100) },
      { "score", compat.random_int64() },
      { "alive", math.random(2) == 1 },
      { "mana", number() },
      { "side", math.random(0, 1) },
      { "marks", math.random(0, 3) },
      { "name", "n\0" .. math.random(9) },
      { "secret", string.char(math.random(0, 255)) },
      { "target", some_entity(host) },
      { "friends", { some_entity(host), some_entity(host) } },
      { "bag", { ["k" .. math.random(3)] = number() } },
    }
  local fields = {}
  for _, pair in ipairs(all) do
    if math.random(3) == 1 then fields[pair[1]] = pair[2] end
  end
  return fields
end

local function act(host, client)
  local id, roll = math.random(story.IDS), math.random(12)
  local state = host:get(id)
  if state and roll <= 2 then host:despawn(id) end
  if not state or roll == 1 then
    local kind = ({ "hero", "hero", "coin", "rule" })[math.random(4)]
    local fields = some_fields(host, kind)
    fields.id = id
    host:spawn(kind, fields)
  elseif roll == 3 or roll == 4 then
    pcall(host.set, host, id, { parent = some_entity(host) }) -- A cycle is refused.
  elseif roll == 5 then
    host:set(id, { layer = math.random(0, 2), owner = math.random(2) == 1 and client.id })
  elseif roll == 6 and state.kind ~= "rule" then
    host:teleport(id, { 50 * number(), 50 * number() })
  elseif roll == 7 and state.kind == "hero" then
    host:play(id, "wave")
  elseif roll > 7 then
    host:set(id, some_fields(host, state.kind))
  end
end

-- Records `ticks` ticks at 10 a second, after `before` that are not recorded. The policy changes half way.
function story.record(folder, seed, ticks, before)
  math.randomseed(seed)
  shell.output(("mkdir -p '%s/parts'"):format(folder.path))
  folder:write("parts/tiers.lua", 'return { { name = "near", rate = 10 } }')
  local path, client = ("%s/%d.tlr"):format(folder.path, seed), nil
  local host = tl.host({
    schema = story.schema,
    inputs = story.inputs,
    events = story.events,
    tick_rate = 10,
    policy = folder:write("policy.lua", story.policy(20, 21)),
    tick = function(host)
      for _ = 1, math.random(0, 6) do
        act(host, client)
      end
    end,
  })
  local sim, history = tl.sim(host), {}
  client = sim:connect({ identity = "ada" })
  for _ = 1, before or 0 do
    sim:step()
  end
  assert(host:record(path))
  for tick = 1, ticks do
    if tick == math.floor(ticks / 2) then
      folder:write("policy.lua", story.policy(21, 20))
      assert(host:reload())
      client:input("move", { x = 0.5 })
      client:send("chat", { text = "up" })
      host:send("chat", { text = "down" })
    end
    sim:step()
    history[tick] = story.states(host)
  end
  assert(host:stop_recording())
  host:close()
  return path, history
end

-- A host for the recording, its simulation, and a function that plays one tick and gives the states.
function story.stage(recording, policy)
  local about = recording:about()
  local host = tl.host({ schema = about.schema, events = about.events, tick_rate = about.tick_rate, policy = policy })
  local sim = tl.sim(host)
  return host,
    sim,
    function(ticks)
      assert(recording:advance(host, ticks))
      sim:step()
      return story.states(host)
    end
end

return story
