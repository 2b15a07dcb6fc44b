-- A shooting range: a simulated host with one shooter, on a bad link with a round trip of 200 ms.
local Folder = require("spec.support.folder")
local Scene = require("spec.support.scene")
local tl = require("tidelock")

local Range = setmetatable({}, Scene)
Range.__index = Range

Range.LINK = { latency = 0.1, jitter = 0.02, loss = 0.1, duplicate = 0.1 }

-- The source of a policy with a near tier and a far one. `more` is the source of other sections.
function Range.policy(more)
  return ([[return { view = { radius = 100 }, tiers = {
    { name = "near", within = 20, rate = 60, tolerance = { position = 0.05 } },
    { name = "far", rate = 10, tolerance = { position = 0.5 } } }, %s }]]):format(more or "")
end

-- Options: policy (Lua source), seed, bodies, and in `schema` more kinds.
function Range.new(options)
  local self = setmetatable({ tick_rate = 60, folder = Folder.new(), shots = {}, landed = 0 }, Range)
  local schema = { unit = Scene.SCHEMA.unit, crate = { position = "position" }, rumour = { text = "string" } }
  for kind, fields in pairs(options.schema or {}) do
    schema[kind] = fields
  end
  self.host = assert(tl.host({
    schema = schema,
    bodies = options.bodies,
    policy = self.folder:write("policy.lua", options.policy or Range.policy()),
    inputs = { shoot = { number = "int" } },
    log = function() end,
    input = function(_, _, _, fields)
      self.landed = self.landed + 1
      self.shots[fields.number]()
    end,
  }))
  self.sim = tl.sim(self.host, { seed = options.seed or 1 })
  self.shooter = self.host:spawn("unit", { position = { 0, 0, 0 } })
  self.client = self:connect({ avatar = self.shooter })
  self.sim:link(self.client, Range.LINK)
  return self
end

-- Sends an input. The host calls judge() as it applies that.
function Range:fire(judge)
  table.insert(self.shots, judge)
  assert(self.client:input("shoot", { number = #self.shots }))
end

-- Runs on, with change(time) as in `run`, until every shot has been judged.
function Range:settle(change)
  self:run(1.5, change)
  assert(self.landed == #self.shots, "a shot was lost")
end

-- What judge() returns for one shot.
function Range:ask(judge, change)
  local answer
  self:fire(function() answer = judge() end)
  self:settle(change)
  return answer
end

function Range.ids(hits)
  local ids = {}
  for index, hit in ipairs(hits) do
    ids[index] = hit.id
  end
  return ids
end

return Range
