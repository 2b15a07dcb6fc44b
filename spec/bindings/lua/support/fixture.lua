-- One live object of every type, and every call that can be made on them.
local compat = require("spec.support.compat")
local files = require("spec.support.files")
local layouts = require("spec.bindings.dialects.support.layouts")
local tl = require("tidelock")

local Fixture = {}
Fixture.__index = Fixture

local KEY, SECRET = ("k"):rep(32), ("s"):rep(32)
local POLICY = [[return {
  tiers = { { name = "all" }, { name = "never reached, which is logged" } },
  writes = { player = { fields = { "position", "name" }, spawn = true, request = true } },
  refusals = { kick = 2 },
}]]

local function schema()
  return {
    player = { position = "position", name = "string", bag = { type = "list", of = "string" }, pose = "animation" },
  }
end
local function fields() return { position = { 1, 2, 3 }, name = ("long"):rep(100), bag = { "rope", "lamp" } } end
local function mapping() return { kinds = { player = { position = "position" } } } end
local function packet() return { entity_id = 1, timestamp = 0, state = 1 } end
local function nothing() end

local function peer_options()
  return { name = "ann", secret = SECRET, peers = { bob = { key = select(2, tl.key_pair(KEY)) } }, manual = true }
end

local function expired_world()
  local kept
  local host = tl.host({ schema = schema(), simulate = { player = function(_, _, world) kept = world end } })
  host:spawn("player")
  tl.sim(host):step()
  host:close()
  return kept
end

local function record(path)
  os.remove(path)
  local host = tl.host({ schema = schema() })
  assert(host:record(path))
  local sim = tl.sim(host)
  sim:connect({ avatar = host:spawn("player", fields()) })
  sim:step(3)
  host:close()
end

-- `hook(name)` is called inside every callback. Loading a policy takes most of the time, so it can be left out.
function Fixture.new(folder, hook, has_policy)
  local self = setmetatable({ folder = folder }, Fixture)
  local function hooked(name)
    return function()
      if hook and self.is_ready then hook(name) end
    end
  end
  self.hooked = hooked
  local options = { schema = schema(), inputs = { move = { x = "int" } }, events = { note = { text = "string" } } }
  for _, name in ipairs({ "tick", "join", "leave", "input", "event", "log", "step" }) do
    options[name] = hooked(name)
  end
  if has_policy then options.policy = files.write(folder .. "/policy.lua", POLICY) end
  self.host = assert(tl.host(options))
  self.sim = tl.sim(self.host)
  self.avatar, self.other = self.host:spawn("player", fields()), self.host:spawn("player", fields())
  self.client = self.sim:connect({ avatar = self.avatar, tap = hooked("tap"), tap_up = hooked("tap_up") })
  self.client_id = self.client.id
  self.client:predict(hooked("predict"))
  -- A world is usable only within its step, where spec/core/simulation/world_spec.lua misuses it.
  self.world = expired_world()
  self.attached = self.host:attach({ dialect = "quantized", mapping = mapping(), send = hooked("send") })
  self.host:send("note", { text = "hello" })
  self.sim:step(8)
  record(folder .. "/old.tlr")
  self.recording = assert(tl.recording(folder .. "/old.tlr"))
  self.peer = assert(tl.peer(peer_options()))
  self.peer:advance(1700000000)
  self.peer:set("cat", { state = "asleep", stats = { joy = 1 } })
  self.animation_buffer, self.tracker = tl.animation_buffer(), tl.formats.tracker()
  self.animation_buffer:push(packet(), 0)
  self.is_ready = true
  return self
end

function Fixture:token() return tl.token({ key = KEY, address = self.address or "127.0.0.1:0" }) end

-- Sound arguments, after the object itself. A call that is not listed is made with none.
local ARGUMENTS = {
  host = function(c)
    local query = { from = { 0, 0, 0 }, radius = 9, client = c.client_id, kind = "player", layer = 0 }
    return {
      spawn = { "player", fields() },
      set = { c.avatar, fields() },
      set_columns = { { c.avatar, c.other }, { position = { 1, 2, 3, 4, 5, 6 }, pose = { "walk", 2 } } },
      get = { c.avatar },
      teleport = { c.avatar, { 4, 5, 6 } },
      despawn = { c.avatar },
      set_owner = { c.other, c.client_id },
      set_avatar = { c.client_id, c.other },
      set_spectator = { c.client_id, true },
      set_viewpoints = { c.client_id, { c.other, { 1, 2, layer = 0 } } },
      send = { "note", { text = "hello" }, { to = c.client_id, about = c.other, unreliable = false } },
      play = { c.avatar, "attack", { layer = "pose", speed = 2 } },
      version = { c.avatar },
      explain = { c.avatar, c.client_id },
      raycast = { { from = { 0, 0, 0 }, direction = { 1, 2, 3 }, radius = 9, range = 50 } },
      overlap = { query },
      get_past = { c.avatar, 0.05 },
      lag = { c.client_id },
      seen_pose = { c.avatar, c.client_id },
      world_pose = { c.avatar, 0.05 },
      set_parent = { c.avatar, c.other },
      attach = { { dialect = "quantized", mapping = mapping(), identity = "ada", send = nothing } },
      receive = { c.attached, layouts.sync({ 1, 2, 3 }, 0, 0) },
      detach = { c.attached },
      kick = { c.client_id },
      record = { c.folder .. "/new.tlr" },
      listen = { { address = "127.0.0.1:0", key = KEY, max_rate = 100 } },
      inspect = { { address = "127.0.0.1:0" } },
    }
  end,
  client = function(c)
    return {
      get = { c.avatar },
      sample = { c.avatar },
      entities = { "drawn" },
      input = { "move", { x = 1 } },
      predict = { c.hooked("predict"), { player = c.hooked("predict") } },
      send = { "note", { text = "hello" }, { unreliable = true } },
      set = { c.avatar, { name = "ada" } },
      spawn = { "player", { name = "ada" } },
      despawn = { c.other },
      request = { c.other },
      release = { c.other },
      receive = { "not a packet" },
    }
  end,
  sim = function(c)
    return {
      connect = { { avatar = c.other, identity = "ada", latency = 0.01, link = "lan", tap = nothing } },
      link = { c.client, { latency = 0 } },
      drop = { c.client, 0.1 },
      queue_delay = { c.client },
      step = { 1 },
      frame = { 0.02 },
    }
  end,
  recording = function(c) return { scan = { nothing }, seek = { c.host, 2 }, advance = { c.host, 1 } } end,
  peer = function()
    local character = { state = "awake", position = { 1, 2 }, stats = { joy = 2 } }
    return { set = { "cat", character }, get = { "cat" }, advance = { 1700000001 }, receive = { "{}" } }
  end,
  animation_buffer = function()
    local bytes = layouts.animation(2, 1)
    return { push = { packet(), 0 }, receive = { bytes, 0 }, pop = { 9, {} }, current = { 1, {} }, clear = { 1 } }
  end,
  world = function(c)
    return {
      get = { c.avatar },
      pose = { c.avatar },
      near = { { 1, 2, 3 }, 5, "player" },
      set = { c.avatar, fields() },
      set_parent = { c.avatar, c.other },
      spawn = { "player", fields() },
      despawn = { c.other },
      play = { c.avatar, "attack", { layer = "pose", speed = 2 } },
      send = { "note", { text = "hello" }, { about = c.other } },
    }
  end,
  tracker = function() return { changed = { 1, 2 }, record = { 1, 2 }, forget = { 1 } } end,
  tl = function(c)
    return {
      host = { { schema = schema(), tick_rate = 30, inputs = { move = { x = "int" } }, step = tl.walk() } },
      sim = { c.host, { seed = 1 } },
      connect = { { token = "not a token", attempts = 1 } },
      peer = { peer_options() },
      key_pair = { SECRET },
      run = { 0 },
      walk = { { input = "move", max_speed = 1 } },
      token = { { key = KEY, address = "127.0.0.1:1", identity = "ada", timeout = 1 } },
      animation_buffer = { { delay = 0, depth = 2 } },
      recording = { c.folder .. "/old.tlr" },
    }
  end,
  formats = function()
    return {
      encode = { "anim_packet", { entity_id = 1, timestamp = 0, state = 1, frame = 0, loop = true } },
      decode = { "anim_packet", layouts.animation(1, 1) },
    }
  end,
}

-- Every function and method, from the module's own tables, as { type, name, action, title }, sorted.
Fixture.CALLS = {}
local function list(type_name, functions)
  for name, action in pairs(functions) do
    if type(action) == "function" then
      table.insert(Fixture.CALLS, { type = type_name, name = name, action = action, title = type_name .. "." .. name })
    end
  end
end
list("tl", tl)
list("formats", tl.formats)
for name, metatable in pairs(debug.getregistry()) do
  local type_name = type(name) == "string" and type(metatable) == "table" and name:match("^tidelock%.(.*)")
  if type_name then list(type_name, metatable.methods or {}) end
end
table.sort(Fixture.CALLS, function(a, b) return a.title < b.title end)

function Fixture.is_method(call) return call.type ~= "tl" and call.type ~= "formats" end

-- With the object first, for a method.
function Fixture:arguments(call)
  local arguments = assert(ARGUMENTS[call.type], "the fixture has no " .. call.type)(self)[call.name] or {}
  if Fixture.is_method(call) then table.insert(arguments, 1, self[call.type]) end
  return arguments
end

function Fixture:call(call) return pcall(call.action, compat.unpack(self:arguments(call))) end

Fixture.CLOSABLE = { "client", "host", "recording", "peer", "animation_buffer" }

function Fixture:close()
  self.is_ready = false
  for _, name in ipairs(Fixture.CLOSABLE) do
    self[name]:close()
  end
  os.remove(self.folder .. "/new.tlr")
end

-- Unless it was closed, the host must still bring a new entity to a new client.
function Fixture:assert_sound()
  self.is_ready = false
  if not pcall(self.host.stats, self.host) then return end
  local id, client = self.host:spawn("player", { name = "last" }), assert(self.sim:connect())
  for _ = 1, 100 do
    self.sim:step()
    if (client:get(id) or {}).name == "last" then return client:close() end
  end
  error("the host no longer replicates")
end

return Fixture
