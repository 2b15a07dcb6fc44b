-- TIDELOCK_SEEDS=n runs n seeds of each.
local Circle = require("spec.bindings.peer.support.circle")
local Folder = require("spec.support.folder")
local Wire = require("spec.bindings.peer.support.wire")
local equal = require("spec.support.equal")
local tl = require("tidelock")

local SEEDS = tonumber(os.getenv("TIDELOCK_SEEDS"))
local NAMES = { "a", "b", "c", "d", "e", "f", "g", "h" }
local PRIORITIES, WINDOW = { a = 2, b = 1, d = 1 }, 2

-- The merge is neither commutative nor associative, so any difference in order shows.
local CONFLICTS = [[{ window = 2, priorities = { a = 2, b = 1, d = 1 }, kinds = { character = { fields = {
  state = "priority",
  stats = function(x, y) return { value = { joy = (x.value.joy * 31 + y.value.joy) % 1000003 } } end,
} } } }]]

-- What wins when two changes of a field are in conflict, written apart from the engine's code.
local RULES = {
  animation = function(_, incoming) return incoming end,
  state = function(held, incoming)
    return (PRIORITIES[held.writer] or 0) > (PRIORITIES[incoming.writer] or 0) and held or incoming
  end,
  stats = function(held, incoming)
    return { time = incoming.time, value = { joy = (held.value.joy * 31 + incoming.value.joy) % 1000003 } }
  end,
}

local function expected_of(field, changes)
  local list, held = {}, nil
  for _, change in pairs(changes) do
    list[#list + 1] = change
  end
  table.sort(list, function(x, y) return x.time < y.time end)
  for _, change in ipairs(list) do
    held = held and change.time - held.time < WINDOW and RULES[field](held, change) or change
  end
  return held.value
end

local function names_for(seed)
  local names = {}
  for index = 1, 2 + seed % 7 do
    names[index] = NAMES[index]
  end
  return names
end

-- One field, with a value that nobody has given it before; or all three, for a peer that lacks the character.
local function fields_for(peer, serial)
  local all = { state = "s" .. serial, animation = "a" .. serial, stats = { joy = serial + 0.5 } }
  local field = ({ "state", "animation", "stats" })[math.random(3)]
  return peer:get("cat") and { [field] = all[field] } or all
end

-- Messages are lost, delayed, repeated and cut off between shifting groups. Returns each writer's last changes.
local function churn(circle, restarts)
  local changes, groups, flying = { state = {}, animation = {}, stats = {} }, {}, {}
  for step = 1, 40 do
    -- No whole number of these makes the window.
    circle.time = circle.time + 0.2137
    local writer = circle.names[math.random(#circle.names)]
    if restarts and math.random(6) == 1 then circle:start(writer) end
    for _, name in ipairs(circle.names) do
      if step % 10 == 1 then groups[name] = math.random(2) end
      for _, packet in ipairs(circle:collect(name)) do
        for _ = 1, groups[name] == groups[packet.to] and math.random(0, 2) or 0 do
          local due = step + math.random(0, 6)
          flying[due] = flying[due] or {}
          table.insert(flying[due], math.random(#flying[due] + 1), packet)
        end
      end
    end
    local fields = fields_for(circle.peers[writer], step)
    circle.peers[writer]:set("cat", fields)
    for field, value in pairs(fields) do
      changes[field][writer] = { writer = writer, time = circle.time, value = value }
    end
    for _, packet in ipairs(flying[step] or {}) do
      circle.peers[packet.to]:receive(packet.message)
    end
  end
  return changes
end

describe("peers with strategies for fields", function()
  for seed = 1, SEEDS or 7 do
    local names, restarts, plain = names_for(seed), seed % 2 == 0, seed % 3 == 0
    local expires = seed % 5 == 0
    it(("converge after loss and cuts, %d of them, seed %d"):format(#names, seed), function()
      math.randomseed(seed)
      local circle = Circle.new(names, CONFLICTS, { plain = plain, expire_after = expires and 4 or nil, interval = 1 })
      finally(function() circle:close() end)
      local changes = churn(circle, restarts)
      -- A write may be passed over until another has come: one that a plain copy hid, or one that has expired.
      for _ = 1, (plain or expires) and 2 or 1 do
        circle:settle(1)
      end
      for _, name in ipairs(names) do
        assert.same(Circle.view(circle.peers.a), Circle.view(circle.peers[name]))
      end
      -- A restart or an expiry may lose a change that nobody had heard.
      for field in pairs((restarts or expires) and {} or changes) do
        assert.same(expected_of(field, changes[field]), circle.peers.a:get("cat")[field])
      end
    end)
  end

  for seed = 1, SEEDS or 2 do
    local names = names_for(seed * 3)
    it(("converge over TCP after restarts, %d of them, seed %d"):format(#names, seed), function()
      math.randomseed(seed)
      local folder = Folder.new()
      local policy = folder:write("policy.lua", "return { conflicts = " .. CONFLICTS .. " }")
      finally(function()
        Wire.close_all()
        folder:remove()
      end)
      local peers, addresses = {}, {}
      -- Each dials only the one before it, so a restart cuts the rest in two.
      local function start(index)
        if peers[index] then peers[index]:close() end
        local options = { policy = policy, listen = addresses[index], plain = seed % 2 == 0 }
        local before = index > 1 and { [names[index - 1]] = addresses[index - 1] } or nil
        peers[index], addresses[index] = Wire.open(names[index], before, options, names)
      end
      for index = 1, #names do
        start(index)
      end
      for step = 1, 40 do
        local index = math.random(#names)
        if math.random(10) == 1 then start(index) end
        peers[index]:set("cat", fields_for(peers[index], step))
        tl.run(0.002)
      end
      Wire.await(function()
        for _, peer in ipairs(peers) do
          if not equal(Circle.view(peers[1]), Circle.view(peer)) then return false end
        end
        return true
      end)
    end)
  end
end)

describe("peers that each fill the default limit while apart", function()
  it("come to hold the same characters", function()
    local circle = Circle.new({ "a", "b" })
    finally(function() circle:close() end)
    local a, b = circle.peers.a, circle.peers.b
    for index = 1, 1024 do
      a:set("pet " .. index, { state = "idle" })
    end
    assert.error_matches(function() a:set("one more", { state = "idle" }) end, "max_characters is 1024")
    b:set("owl", { state = "idle" })
    circle:settle(1)
    assert.same({ 1025, 1025 }, { a:stats().characters, b:stats().characters })
  end)
end)
