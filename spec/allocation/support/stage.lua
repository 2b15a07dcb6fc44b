-- What the scenes share: a schema, waiting, and the comparison of a client with its host.
local equal = require("spec.support.equal")
local hunger = require("spec.allocation.support.hunger")
local runner = require("runner")
local tl = hunger.tl

local PATIENCE_SECONDS, STARVED_TURNS = 30, 5

local stage = {}

stage.LINK = { latency = 0.03, jitter = 0.03, loss = 0.1, duplicate = 0.1 }

stage.SCHEMA = {
  player = {
    position = "position",
    velocity = "vec3",
    yaw = "angle",
    health = "int",
    name = "string",
    animation = "animation",
    mood = { type = "flags", values = { "wet", "hot" } },
  },
  crate = {
    position = "position",
    hidden = "bool",
    keeper = "ref",
    peers = { type = "list", of = "ref" },
    label = { type = "string", max = 20000 },
    path = { type = "list", of = "vec2" },
    bag = { type = "map", of = "int" },
  },
}

function stage.host(options)
  options.schema, options.log = options.schema or stage.SCHEMA, options.log or function() end
  options.tick_rate = options.tick_rate or 20
  return assert(tl.host(options))
end

-- With memory that stays away, more turns would show nothing new.
function stage.await(what, condition)
  local deadline, starved_turns = runner.now() + PATIENCE_SECONDS, 0
  while not condition() do
    assert(runner.now() < deadline, "gave up waiting for " .. what)
    starved_turns = starved_turns + (hunger.has_struck() and 1 or 0)
    if starved_turns > STARVED_TURNS then hunger.finish() end
    tl.run(0.001)
  end
end

-- Whether the client is closed, which it may be only for want of memory.
function stage.is_cut_off(client)
  local stats = client:stats()
  if stats.connection ~= "disconnected" then return false end
  assert(hunger.has_struck() and stats.reason, stats.reason)
  return true
end

-- The first way in which a client does not hold and draw exactly these of the host's entities.
function stage.difference(host, client, ids)
  table.sort(ids)
  for _, which in ipairs({ "held", "drawn" }) do
    local found = client:entities(which)
    if not equal(ids, found) then
      return ("%s: %s, not %s"):format(which, table.concat(found, " "), table.concat(ids, " "))
    end
  end
  for _, id in ipairs(ids) do
    local truth, held, drawn = host:get(id), client:get(id), client:sample(id)
    truth.layer = nil
    for name in pairs(truth) do
      if not equal(truth[name], held[name]) then return ("%s of entity %d differs"):format(name, id) end
    end
    if not equal(truth.position, drawn.position) then return ("entity %d is drawn elsewhere"):format(id) end
  end
end

-- Gives memory back. A simulated client must then come to equal the host, or be closed so that a new one does.
-- `shown` gives the ids that it should have.
function stage.converge(host, sim, client, shown)
  hunger.finish()
  local difference
  for _ = 1, 40 do
    if stage.is_cut_off(client) then
      assert(client:stats().reason == "OUT_OF_MEMORY", client:stats().reason)
      client = assert(sim:connect())
      host:set_spectator(client.id, true)
    end
    sim:step(10)
    difference = stage.difference(host, client, shown(client))
    if not difference then return client end
  end
  error("the client stays wrong: " .. difference, 0)
end

-- Those of the crates that exist, and the hero.
function stage.living(host, hero, crates)
  local ids = { hero }
  for _, id in ipairs(crates) do
    ids[#ids + 1] = host:get(id) and id or nil
  end
  return ids
end

return stage
