-- A simulated host with its policy file, closed again however the spec ends.
local Folder = require("spec.support.folder")
local assert = require("luassert")
local equal = require("spec.support.equal")
local tl = require("tidelock")
local word = require("spec.support.word")

local Scene = {}
Scene.__index = Scene

-- Jitter of more than a tick reorders packets.
Scene.ROUGH = { latency = 0.05, jitter = 0.02, loss = 0.05, duplicate = 0.05 }
Scene.CLEAN = { latency = 0.05, jitter = 0, loss = 0, duplicate = 0 }

Scene.SCHEMA = {
  unit = {
    position = { type = "position", step = 0.01 },
    yaw = { type = "angle", step = 1 },
    health = "int",
  },
}

-- The source of a policy with one tier. `view` is the source of its view, if it has one.
function Scene.policy(rate, is_tolerant, view)
  local tolerance = is_tolerant and "{ position = 0.05, yaw = 3 }" or "nil"
  local source = 'return { view = %s, tiers = { { name = "all", rate = %d, tolerance = %s } } }'
  return source:format(view or "nil", rate, tolerance)
end

local function overlay(base, changes)
  local merged = {}
  for _, source in ipairs({ base, changes or {} }) do
    for key, value in pairs(source) do
      merged[key] = value
    end
  end
  return merged
end

-- Options: schema, policy (Lua source), tick_rate, seed, and in `host` more for tl.host.
-- Seeds math.random too. The host's lines gather in `log`.
function Scene.new(options)
  local self = setmetatable({ tick_rate = options.tick_rate or 60, seed = options.seed or 1 }, Scene)
  self.folder = options.policy and Folder.new()
  self.log = {}
  self.host = assert(tl.host(overlay({
    log = function(_, line) table.insert(self.log, line) end,
    schema = options.schema or Scene.SCHEMA,
    policy = options.policy and self.folder:write("policy.lua", options.policy),
    tick_rate = self.tick_rate,
  }, options.host)))
  self.sim = tl.sim(self.host, { seed = self.seed })
  math.randomseed(self.seed)
  return self
end

function Scene:close()
  self.host:close()
  if self.folder then self.folder:remove() end
end

-- Calls body(scene, host, sim) in a fresh scene for each of `options.seeds` seeds. A failure names its seed.
function Scene.each_seed(options, body)
  for seed = 1, options.seeds or 5 do
    local scene = Scene.new(overlay(options, { seed = seed }))
    local ok, failure = pcall(function()
      body(scene, scene.host, scene.sim)
      -- A snapshot would hide a fault in replication.
      if not options.corrupts then assert.equal(0, scene.host:stats().snapshots, "a client asked for a snapshot") end
    end)
    scene:close()
    if not ok then error(("seed %d: %s"):format(seed, type(failure) == "table" and failure.message or failure), 0) end
  end
end

-- A client on the rough link, unless the options say otherwise.
function Scene:connect(options) return self.sim:connect(overlay(Scene.ROUGH, options)) end

-- Likewise, and it sees beyond the view.
function Scene:spectate(options)
  local client = self:connect(options)
  self.host:set_spectator(client.id, true)
  return client
end

function Scene:reload(policy)
  self.folder:write("policy.lua", policy)
  assert(self.host:reload())
end

-- Before each tick calls change(time), with the host time that the changes will bear; after it, watch().
function Scene:run(seconds, change, watch)
  for _ = 1, math.floor(seconds * self.tick_rate + 0.5) do
    if change then change(self.sim:now() + 1 / self.tick_rate) end
    self.sim:step()
    if watch then watch() end
  end
end

-- The client holds these entities and no others, each as the host has it, or as `filter` leaves that.
function Scene:assert_mirrored(client, ids, filter)
  local sorted = table.move(ids, 1, #ids, 1, {})
  table.sort(sorted, function(a, b) return word.of(a) < word.of(b) end)
  assert.same(sorted, client:entities())
  assert.same(sorted, client:entities("drawn"))
  for _, id in ipairs(sorted) do
    local expected = self.host:get(id)
    if filter then filter(expected) end
    -- The plain comparison is far quicker; luassert is there for its message.
    if not equal(expected, client:get(id)) then assert.same(expected, client:get(id)) end
  end
end

function Scene.assert_between(low, high, value, what)
  if value >= low and value <= high then return end
  error(("%s is %.6g, not from %.6g to %.6g"):format(what, value, low, high), 2)
end

return Scene
