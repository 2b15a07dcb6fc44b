local Circle = require("spec.bindings.peer.support.circle")

local NAMES = { "a", "b", "c", "d", "e", "f", "g", "h" }
local IDS = { "cat", "owl" }
local STEP = 0.25

-- The merge is neither commutative nor associative, so any difference in order shows.
local POLICIES = {
  { "timestamp", [[{ default = "timestamp" }]] },
  { "priority", [[{ default = "priority", priorities = { a = 3, c = 2, d = 2, h = -1 } }]] },
  { "last_write", [[{ default = "last_write" }]] },
  {
    "function",
    [[{ default = function(held, incoming)
      if incoming.value.stats.joy % 5 == 0 then return held end
      return { value = { stats = { joy = (held.value.stats.joy * 31 + incoming.value.stats.joy) % 1000003 } } }
    end }]],
  },
}

-- Random writes, while messages are delayed, reordered, repeated, and lost between shifting groups.
local function storm(circle)
  local groups, flying = {}, {}
  for step = 0, 59 do
    circle.time = circle.time + STEP
    for _, name in ipairs(NAMES) do
      if step % 15 == 0 then groups[name] = math.random(3) end
    end
    for _, name in ipairs(NAMES) do
      for _, packet in ipairs(circle:collect(name)) do
        for _ = 1, groups[name] ~= groups[packet.to] and 0 or math.random(10) == 1 and 2 or 1 do
          local due = step + math.random(0, 8)
          flying[due] = flying[due] or {}
          table.insert(flying[due], math.random(#flying[due] + 1), packet)
        end
      end
      if math.random(10) == 1 then
        local fields = { state = name .. step, position = { step, math.random() }, stats = { joy = math.random(99) } }
        circle.peers[name]:set(IDS[math.random(#IDS)], fields)
      end
    end
    for _, packet in ipairs(flying[step] or {}) do
      circle.peers[packet.to]:receive(packet.message)
    end
  end
end

-- Only neighbours in a ring are linked, so most writes must be forwarded.
local function are_neighbours(from, to) return ({ [1] = true, [7] = true })[(from:byte() - to:byte()) % 8] end

describe("eight peers with skewed clocks, partitions and reordering", function()
  for index, policy in ipairs(POLICIES) do
    for seed = 10 * index, 10 * index + 2 do
      it(("end with the same state by %s, seed %d"):format(policy[1], seed), function()
        math.randomseed(seed)
        local circle = Circle.new(NAMES, policy[2])
        finally(function() circle:close() end)
        for _, name in ipairs(NAMES) do
          circle.skews[name] = math.random() * 4
        end
        storm(circle)
        local agreed_early = pcall(function()
          for _, name in ipairs(NAMES) do
            assert.same(Circle.view(circle.peers.a), Circle.view(circle.peers[name]))
          end
        end)
        assert.is_false(agreed_early)

        circle:settle(20, are_neighbours)
        local expected, conflicts = Circle.view(circle.peers.a), 0
        assert.equal(#IDS, circle.peers.a:stats().characters)
        for _, name in ipairs(NAMES) do
          assert.same(expected, Circle.view(circle.peers[name]))
          local counts = circle.peers[name]:stats().conflicts[policy[1]]
          conflicts = conflicts + counts.kept + counts.replaced + counts.merged
        end
        assert.is_true(conflicts > 20)
      end)
    end
  end
end)
