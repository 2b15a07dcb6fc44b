local Folder = require("spec.support.folder")
local Stage = require("spec.bindings.policy.support.stage")
local tl = require("tidelock")

local FROM = "local function from(base, own) return setmetatable(own or {}, { __index = base }) end\n"

describe("a key that a policy's table inherits", function()
  -- Each hides the far chest, and only that.
  for _, source in ipairs({
    "return from({ view = { radius = 50 } })",
    "return { view = from(from({ radius = 50, margin = 900 }), { margin = 1 }) }",
    "return { view = setmetatable({}, { __index = { radius = 50 }, __metatable = false }) }",
    "return { view = { radius = 900, kinds = from({ chest = from({ box = from({ 90, 90 }) }) }) } }",
    "return from({ classify = function(entity) if entity.health == 7 then return false end end })",
    "return { view = { radius = 50 }, tiers = { { always = true, when = from({ health = 1 }) } } }",
    [[local View = {} View.__index = View
      function View.new() return setmetatable({}, View) end
      function View:radius(r) self.radius = r return self end
      function View:margin(m) self.margin = m return self end
      return { view = View.new():radius(50) }]],
    "return from(function(_, key) error(key) end, { view = { radius = 50 } })",
    [[local function grow(t, key) t[key] = from(grow) return t[key] end
      local policy = from(grow) policy.view.radius = 50 return policy]],
    "local a = { radius = 50 } return { view = from(from(from(a), a)) }",
  }) do
    it("counts in " .. source:gsub("%s+", " "), function()
      Stage.play(FROM .. source, function(scene, host, client, avatar)
        Stage.spawn_at(host, "chest", 500, { health = 7 })
        Stage.settles_on(scene, client, { avatar, Stage.spawn_at(host, "chest", 5) })
      end, 1)
    end)
  end

  for source, words in pairs({
    ["return { view = from({ radus = 50 }) }"] = 'unknown key "radus"',
    ["return from({ clasify = function() end })"] = 'unknown section "clasify"',
    ["return from({ classify = function(entity) return entity.hidng end })"] = '"hidng", which no kind has',
    ["return { view = from(function(_, key) return ({ radius = 5 })[key] end) }"] = '"radius" comes from a function',
  }) do
    it("is checked in " .. source, function()
      local folder = Folder.new()
      finally(function() folder:remove() end)
      local _, message = tl.host({ schema = Stage.SCHEMA, policy = folder:write("policy.lua", FROM .. source) })
      Stage.assert_contains(words, message)
    end)
  end
end)
