-- The host that the scripts of spec/web/node play against. The event `ask` has it do what they cannot.
local compat = require("spec.support.compat")
local tl = require("tidelock")

local EVERYTHING = {
  position = "position",
  float = "float",
  angle = "angle",
  vec2 = "vec2",
  vec3 = "vec3",
  quat = "quat",
  bool = "bool",
  int = "int",
  large = "int",
  enum = { type = "enum", values = { "red", "green" } },
  flags = { type = "flags", values = { "wet", "hot" } },
  mask = "flags",
  string = "string",
  bytes = "bytes",
  ref = "ref",
  refs = { type = "list", of = "ref" },
  path = { type = "list", of = "vec2" },
  files = { type = "map", of = "bytes" },
  scores = { type = "map", of = "int" },
  pose = "animation",
  upper = "animation",
}

local POLICY = [[
return {
  writes = {
    thing = { spawn = true, request = true, check = function() return true end },
    player = { fields = { "name" } },
  },
}
]]

local favours = {}

function favours.thing(host)
  local target = host:spawn("mover", { id = 7 })
  host:spawn("thing", {
    id = compat.MAX_INT64,
    parent = host:spawn("mover", { id = 8, position = { 100, 0, 0 } }),
    position = { 1.25, -2, 3 },
    float = 0.5,
    angle = 270,
    vec2 = { 1, 2 },
    vec3 = { 1, 2, 3 },
    quat = { 0, 0, 1, 0 },
    bool = true,
    int = -(2 ^ 53 - 1),
    large = compat.MIN_INT64,
    enum = "green",
    flags = { "hot" },
    mask = 5,
    string = "\u{FEFF}hé\0🌊",
    bytes = "\0\255\1",
    ref = target,
    refs = { target, false },
    path = { { 1, 2 }, { 3, 4 } },
    files = { ["é"] = "\200" },
    scores = { ["__proto__"] = 1, constructor = 2 },
    pose = "run",
    upper = "crouch",
  })
end

function favours.movers(host, _, count, state)
  for index = 1, count do
    local id = index == 1 and compat.MAX_INT64 or index == 2 and -5 or nil
    state.movers[index] = host:spawn("mover", { id = id, level = index, secret = 1 })
  end
end

function favours.thin(host, _, count, state)
  for _ = 1, count do
    host:despawn(table.remove(state.movers))
  end
end

function favours.shove(host, client) host:set(client.avatar, { position = { 0, 1, 0 } }) end
function favours.flood(_, _, count, state) state.flood = count end
function favours.count(_, _, _, state) state.counted = state.counted + 1 end

function favours.kick(host, client, count)
  for number = 1, count do
    host:send("drop", { count = number }, { to = client.id })
  end
  host:kick(client.id)
end

function favours.play(host) host:play(compat.MAX_INT64, "attack") end
function favours.freeze(host) host:play(compat.MAX_INT64, "cast", { layer = "upper", speed = 0 }) end

return function(folder, options)
  local state = { movers = {}, time = 0, flood = 0, counted = 0, joins = 0, leaves = 0 }
  local host = assert(tl.host({
    schema = {
      player = { position = "position", velocity = "vec3", name = "string" },
      mover = { position = "position", yaw = "angle", level = "int", secret = { type = "int", to = "owner" } },
      thing = EVERYTHING,
    },
    inputs = { move = { x = "float", y = "float" } },
    events = { ask = { favour = "string", count = "int" }, echo = EVERYTHING, drop = { count = "int" } },
    policy = folder:write("policy.lua", POLICY),
    max_clients = options.max_clients,
    step = options.step or tl.walk(),
    log = function() end,
    join = function(host)
      state.joins = state.joins + 1
      return host:spawn("player", {})
    end,
    leave = function() state.leaves = state.leaves + 1 end,
    event = function(host, client, name, fields)
      if name == "ask" then return favours[fields.favour](host, client, fields.count, state) end
      host:send(name, fields, { to = client.id, about = client.avatar })
    end,
    tick = function(host, dt)
      state.time = state.time + dt
      for index, id in ipairs(state.movers) do
        host:set(id, { position = { state.time, index, 0 }, yaw = state.time * 10 })
      end
      for _ = 1, state.flood do
        host:send("drop", {})
      end
    end,
  }))
  state.host, state.key = host, tl.key()
  state.address =
    assert(host:listen({ transport = "websocket", address = "127.0.0.1:0", key = state.key, guests = "any" }))
  return state
end
