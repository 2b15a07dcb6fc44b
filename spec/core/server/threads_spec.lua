local Folder = require("spec.support.folder")
local tl = require("tidelock")

local POLICY = [[
return {
  view = { radius = 40, margin = 2 },
  tiers = { { name = "near", within = 15, tolerance = { position = 0.05 } }, { name = "far", rate = RATE } },
  classify = function(entity, viewer) if entity.stealthed and entity.team ~= viewer.team then return false end end,
  throttle = function(_, client) return { budget = client.id % 3 == 0 and 3000 or 1e6 } end,
}]]

local SCHEMA = {
  player = {
    position = "position",
    team = { type = "int", team = true },
    stealthed = "bool",
    name = "string",
    plan = { type = "string", to = "team" },
    animation = "animation",
  },
}

-- Every datagram that each client is sent in a world of churn.
local function play(threads)
  math.randomseed(7)
  local folder = Folder.new()
  local policy = folder:write("policy.lua", (POLICY:gsub("RATE", 10)))
  local host = assert(tl.host({ schema = SCHEMA, events = { boom = {} }, policy = policy, threads = threads }))
  local sim, ids, sent = tl.sim(host, { seed = 3 }), {}, {}
  local function spawn()
    return host:spawn("player", { position = { math.random(300), math.random(300), 0 }, team = math.random(2) })
  end
  for index = 1, 1500 do
    ids[index] = spawn()
  end
  for index = 1, 70 do
    sent[index] = {}
    local function tap(bytes) table.insert(sent[index], bytes) end
    sim:connect({ avatar = ids[index], latency = index / 1000, jitter = 0.01, loss = 0.05, tap = tap })
  end
  for tick = 1, 150 do
    for index = 1, #ids, 2 do
      local at = host:get(ids[index]).position
      host:set(ids[index], { position = { at[1] + math.sin(index + tick / 20) / 3, at[2] + math.cos(index) / 3, 0 } })
    end
    for _ = 1, 10 do
      local index = math.random(71, #ids)
      host:despawn(ids[index])
      ids[index] = spawn()
      host:set(ids[math.random(#ids)], { stealthed = math.random(2) == 1, plan = ("x"):rep(math.random(2000)) })
      host:set(ids[math.random(#ids)], { name = tostring(tick), team = math.random(2) })
      host:send("boom", {}, { about = ids[math.random(#ids)] })
      host:play(ids[math.random(#ids)], "attack")
    end
    host:set(ids[1000 + tick], { parent = ids[tick], position = { 0, 0, 1 } })
    if tick == 70 then
      folder:write("policy.lua", (POLICY:gsub("RATE", 20)))
      assert(host:reload())
    end
    sim:step()
  end
  local stats = host:stats()
  host:close()
  folder:remove()
  return { sent, stats.state_bytes, stats.wire_bytes, stats.tiers }
end

describe("a host with several threads", function()
  it("sends each client the very bytes that one thread does", function()
    local alone = play(1)
    assert.is_true(alone[2] > 100000)
    assert.same(alone, play(2))
    assert.same(alone, play(5))
  end)
end)
