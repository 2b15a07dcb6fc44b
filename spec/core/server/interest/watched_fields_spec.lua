local Scene = require("spec.support.scene")

local SCHEMA = { unit = { position = "position", secret = { type = "int", to = "host" } } }
local TIERS = [[{ name = "near", within = 10 }, { name = "far", rate = 10 }]]
local POLICIES = {
  classify = ([[return { view = { radius = 20 }, tiers = { %s },
    classify = function(entity) if entity.secret > 100 then return "flagged" end end }]]):format(
    TIERS .. [[, { name = "flagged", rate = 30 }]]
  ),
  when = ([[return { view = { radius = 20 },
    tiers = { { name = "flagged", rate = 30, when = { secret = 101 } }, %s } }]]):format(TIERS),
}

local function walk_units(scene, from_x, ticks, secret_at)
  local ids = {}
  for i = 1, 8 do
    ids[i] = scene.host:spawn("unit", { position = { from_x, 0, 0 } })
  end
  for tick = 1, ticks do
    for i, id in ipairs(ids) do
      scene.host:set(id, { position = { from_x + tick * (0.1 + i / 70), 0, 0 }, secret = secret_at(tick) })
    end
    scene.sim:step()
  end
end

-- The datagrams of a client while units walk through its tiers and out of its view.
local function play(policy, secret_at)
  local packets = {}
  Scene.each_seed({ schema = SCHEMA, policy = policy, seeds = 1 }, function(scene, host)
    scene:connect({ avatar = host:spawn("unit"), tap = function(bytes) packets[#packets + 1] = bytes end })
    walk_units(scene, 0, 200, secret_at)
  end)
  return packets
end

for name, policy in pairs(POLICIES) do
  describe("a hidden field that " .. name .. " reads", function()
    local function constant() return 0 end

    it("leaves no trace in packets while the answer stays the same", function()
      assert.same(play(policy, constant), play(policy, function(tick) return tick % 100 end))
    end)

    it("changes the packets when the answer changes", function()
      assert.not_same(play(policy, constant), play(policy, function(tick) return tick > 20 and 101 or 0 end))
    end)
  end)
end

describe("a client's packets under classify", function()
  local policy = [[return { view = { radius = 20 }, tiers = { ]]
    .. TIERS
    .. [[ },
    classify = function(entity, viewer) if entity.secret >= 0 and viewer.secret < 0 then return false end end }]]

  -- Units walk into and across the view. Another client, who is refused them all, may stand in their way.
  local function watch(is_other_near, secret_at)
    local packets = {}
    Scene.each_seed({ schema = SCHEMA, policy = policy, seeds = 1 }, function(scene, host)
      scene:connect({ avatar = host:spawn("unit"), tap = function(bytes) packets[#packets + 1] = bytes end })
      scene:connect({ avatar = host:spawn("unit", { position = { -30, is_other_near and 0 or 900, 0 }, secret = -1 }) })
      walk_units(scene, -30, 300, secret_at)
    end)
    return packets
  end

  local function changing(tick) return tick % 100 end

  it(
    "do not tell that another client is refused an entity",
    function() assert.same(watch(false, changing), watch(true, changing)) end
  )

  it("do not tell of changes to a field that is read of viewers", function()
    assert.same(watch(true, function() return 0 end), watch(true, changing))
  end)
end)
