local Folder = require("spec.support.folder")
local Stage = require("spec.bindings.policy.support.stage")
local tl = require("tidelock")

local POLICY = [[
local function is_secret(entity)
  return entity.stealthed
end
return {
  view = { radius = 50, margin = 2,
    kinds = { mount = { box = { 20, 10 } } } },
  tiers = {
    { name = "boss", kind = "boss", always = true },
    { name = "near", within = 20, rate = 60, tolerance = { position = 0.5 } },
    { name = "far", rate = 2 },
  },
  classify = function(entity)
    if is_secret(entity) then
      return false
    end
    if entity.marked then return "near" end
  end,
  throttle = { budget = BUDGET },
}
]]

describe("host:explain", function()
  local folder, host, sim, client, avatar
  local function start(budget)
    folder = Folder.new()
    local body = { position = "position", stealthed = "bool", marked = "bool" }
    local schema = { player = body, mount = body, boss = body, score = { points = "int" } }
    host = assert(tl.host({ schema = schema, policy = folder:write("p.lua", (POLICY:gsub("BUDGET", budget or 1e6))) }))
    sim, avatar = tl.sim(host), host:spawn("player")
    client = sim:connect({ avatar = avatar })
  end
  after_each(function()
    host:close()
    folder:remove()
  end)

  local function explain(id) return host:explain(id, client.id) end
  local function line(place) return place and tonumber(place:match("/p%.lua:(%d+)$")) end
  local function at(kind, x, fields) return Stage.spawn_at(host, kind, x, fields) end

  it("names the cause and the policy's line for each way of being seen or hidden", function()
    start()
    local ghost = at("player", 5, { stealthed = true })
    local cases = {
      { avatar, true, "avatar", nil, "near", 9 },
      { at("player", 10), true, "view", 5, "near", 9 },
      { at("player", 30), true, "view", 5, "far", 10 },
      { at("player", 30, { marked = true }), true, "view", 5, "near", 16 },
      { at("boss", 900), true, "tier", 8, "boss", 8 },
      { host:spawn("score"), true, "everywhere", nil, "far", 10 },
      { at("player", 60), false, "view", 5 },
      { at("mount", 15), false, "view", 6 },
      { ghost, false, "classify", 14 },
      { at("player", 0, { parent = ghost }), false, "classify", 14 },
      { at("boss", 900, { stealthed = true }), false, "classify", 14 },
      { at("player", 0, { layer = 2 }), false, "layer" },
    }
    sim:step(30)
    for _, case in ipairs(cases) do
      local found = explain(case[1])
      assert.same(
        case,
        { case[1], found.visible, found.cause, line(found.cause_line), found.tier, line(found.tier_line) }
      )
      assert.equal(found.visible, client:get(case[1]) ~= nil)
    end
    assert.matches(
      ("^player %d is hidden from client %d: it is 60 away, outside the view's radius of 50 %%("):format(
        cases[7][1],
        client.id
      ),
      explain(cases[7][1]).text
    )
    local unborn = explain(at("player", 900))
    assert.same({ "pending" }, { unborn.cause, unborn.distance })
    local spectator = sim:connect({})
    sim:step()
    assert.equal("viewpoint", host:explain(avatar, spectator.id).cause)
    host:set_spectator(spectator.id, true)
    sim:step()
    assert.equal("spectator", host:explain(avatar, spectator.id).cause)
  end)

  it("tells when an entity was last sent, why not now, and what it costs", function()
    start()
    local still, gliding, slow = at("player", 5), at("player", -10), at("player", 30)
    local counts = { [still] = {}, [gliding] = {}, [slow] = {} }
    local earlier
    for tick = 1, 600 do
      if tick == 421 then earlier = host:stats().tiers[3].state_bytes end
      host:set(gliding, { position = { tick / 60 - 10, 0, 0 } })
      host:set(slow, { position = { 30, math.sin(tick / 9) * 5, 0 } })
      sim:step()
      for id, count in pairs(tick > 300 and counts or {}) do
        count[explain(id).status] = (count[explain(id).status] or 0) + 1
      end
    end
    assert.same({ { rest = 300 }, { sent = 10, rate = 290 } }, { counts[still], counts[slow] })
    assert.is_true(counts[gliding].tolerance >= 290)
    assert.near(10, explain(still).last_sent, 0.1)
    assert.is_true(explain(slow).last_sent < 0.5 and explain(still).bytes_per_second < 0.2)
    local lately = (host:stats().tiers[3].state_bytes - earlier) / 3
    assert.near(lately, explain(slow).bytes_per_second, lately / 4)
    assert.matches('"far": up to 2 updates a second, exact', explain(slow).text)
    assert.matches('"near": up to 60 updates a second, position within 0.5', explain(gliding).text)
  end)

  it("blames the budget, and the link", function()
    start(600)
    local ids = {}
    math.randomseed(1)
    local function statuses(ticks)
      local found = {}
      for _ = 1, ticks do
        for index = 1, 40 do
          ids[index] = ids[index] or at("player", 0)
          host:set(ids[index], { position = { math.random(9), math.random(9), 0 } })
        end
        sim:step()
      end
      for _, id in ipairs(ids) do
        found[explain(id).status] = explain(id).text
      end
      return found
    end
    assert.matches("budget went to .*p%.lua:18%)", statuses(120).budget)
    folder:write("p.lua", (POLICY:gsub("BUDGET", 1e6)))
    assert(host:reload())
    statuses(60)
    sim:link(client, { bandwidth = 1500 })
    local found = statuses(300)
    assert.truthy(found.link and not found.budget)
  end)

  it("changes nothing that is sent", function()
    local function run(asks)
      start()
      local id = at("player", 5)
      for tick = 1, 200 do
        host:set(id, { position = { tick * tick / 500, 0, 0 }, stealthed = tick % 50 > 40 })
        if asks then explain(id) end
        sim:step()
      end
      return { host:stats().state_bytes, host:stats().policy_calls }
    end
    local quiet = run(false)
    host:close()
    folder:remove()
    assert.same(quiet, run(true))
  end)

  it("names a stale id", function()
    start()
    assert.error_matches(function() explain(99) end, "99")
    assert.error_matches(function() host:explain(avatar, 7) end, "no client has id 7")
  end)
end)
