local Scene = require("spec.support.scene")
local game = require("spec.support.game")
local tl = require("tidelock")

-- A player who walks, with an input a tick. Its `cut` is the direction in which nothing gets through.
local Walker = {}
Walker.__index = Walker

local heard, step = {}, tl.walk({ max_speed = 6 })

local function each_walker(link, body)
  local options = game.options(heard, { step = step })
  options.seeds = 2
  Scene.each_seed(options, function(scene)
    local self = setmetatable({ scene = scene, given = {} }, Walker)
    local conditions = {
      tap = function() return self.cut ~= "down" and self.cut ~= "both" and nil end,
      tap_up = function() return self.cut ~= "up" and self.cut ~= "both" and nil end,
    }
    for key, value in pairs(link) do
      conditions[key] = value
    end
    self.client, self.avatar = game.join(scene, conditions)
    self.client:predict(step)
    body(self, scene)
  end)
end

function Walker:give(count)
  for _ = 1, count or 1 do
    self.given[#self.given + 1] = self.scene.host:stats().ticks
    self.client:input("move", { x = 1, y = #self.given })
  end
end

function Walker:walk(seconds, each_tick)
  self.scene:run(seconds, function() self:give(each_tick) end)
end

function Walker:lose(direction, seconds)
  self.cut = direction
  self:walk(seconds)
  self.cut = nil
end

-- The mean, in ticks, over the next half second.
function Walker:delay()
  local first, sum = #heard + 1, 0
  self:walk(0.5)
  for index = first, #heard do
    sum = sum + heard[index].tick - self.given[heard[index].fields.y]
  end
  return sum / (#heard - first + 1)
end

-- The most inputs by which the player was ever ahead of one a tick, counting from that input of `heard`.
local function greatest_lead(first)
  local lead = 0
  for index = first, #heard do
    lead = math.max(lead, (index - first) - (heard[index].tick - heard[first].tick))
  end
  return lead
end

describe("late inputs", function()
  local NEAR, FAR = { loss = 0.02 }, { latency = 0.4, jitter = 0.15, loss = 0.02 }
  local faults = {
    ["an outage of 0.2 s"] = function(walker) walker:lose("both", 0.2) end,
    ["an outage of 1.3 s on the way up"] = function(walker) walker:lose("up", 1.3) end,
    ["an outage of 3 s on the way down"] = function(walker) walker:lose("down", 3) end,
    ["an outage of 9 s"] = function(walker) walker:lose("both", 9) end,
    ["a frame of 0.2 s"] = function(walker, scene)
      scene.sim:frame(0.2)
      walker:give(12)
    end,
    ["a frame of 2 s"] = function(walker, scene)
      scene.sim:frame(2)
      walker:give(120)
    end,
    ["ticks that the host missed"] = function(walker) walker:give(14) end,
    ["a clock that runs 3% fast"] = function(walker)
      for _ = 1, 12 do
        walker:walk(0.55)
        walker:give()
      end
    end,
    ["a spell of latency and jitter"] = function(walker, scene, link)
      scene.sim:link(walker.client, { latency = 0.7, jitter = 0.3 })
      walker:walk(2)
      scene.sim:link(walker.client, { latency = link.latency or 0.05, jitter = link.jitter or 0.02 })
    end,
  }
  for name, fault in pairs(faults) do
    it(("cost no delay 2 s after %s, and gain no speed"):format(name), function()
      for _, link in ipairs({ NEAR, FAR }) do
        each_walker(link, function(walker, scene)
          walker:walk(2)
          local before = walker:delay()
          fault(walker, scene, link)
          walker:walk(2)
          Scene.assert_between(0, before + (link == FAR and 5 or 2), walker:delay(), "the delay")
          Scene.assert_between(0, 7 + 2 * 60 * (link.jitter or 0.02), greatest_lead(1), "the lead")
          if link == FAR then return end
          scene:run(2)
          assert.same(scene.host:get(walker.avatar).position, walker.client:sample(walker.avatar).position)
        end)
      end
    end)
  end

  it("all apply after an outage of under a second, at twice the rate and with no correction", function()
    each_walker(NEAR, function(walker, scene)
      walker:walk(1)
      walker:lose("both", 0.8)
      local first = #heard + 1
      walker:walk(2)
      scene:run(1)
      assert.equal(#walker.given, #heard)
      Scene.assert_between(
        20,
        2 * 20 + 7,
        20 * 40 / (heard[first + 46].tick - heard[first + 6].tick),
        "20 ticks' inputs"
      )
      assert.same({ 0, {} }, { walker.client:stats().corrections, game.events_of(walker.client, "error") })
    end)
  end)

  it("are skipped by name, so a rare one outlives a long outage", function()
    each_walker(NEAR, function(walker)
      walker:walk(1)
      walker:lose("both", 1)
      walker.client:input("count", { n = 7 })
      walker:lose("both", 3)
      local first, counts = #heard + 1, {}
      walker:walk(2)
      for index = first, #heard do
        counts[#counts + 1] = heard[index].fields.n
      end
      assert.same({ 7 }, counts)
      Scene.assert_between(120, 120 + 67, #heard - first, "the inputs applied")
      assert.equal("RATE_LIMITED", game.events_of(walker.client, "error")[1].code)
    end)
  end)

  it("are each judged at the time that their own client was drawing", function()
    local drawn, worst = {}, 0
    local options = game.options(heard, {
      input = function(host, client, _, fields)
        local judged = host:stats().ticks / 60 - host:lag(client.id)
        worst, heard[#heard + 1] = math.max(worst, math.abs(judged - (drawn[fields.n] or judged))), fields.n
      end,
    })
    options.policy = "return { rewind = { max = 3 } }"
    Scene.each_seed(options, function(scene, _, sim)
      local client, n = game.join(scene), 0
      for _, loss in ipairs({ 0, 1, 0 }) do
        sim:link(client, { loss = loss })
        scene:run(2, function()
          n = n + 1
          -- From a quarter of a second into the outage until packets come again, the picture is held and dates run on.
          drawn[n] = (n < 132 or n > 260) and client:stats().time or nil
          client:input("count", { n = n })
        end)
      end
      Scene.assert_between(280, 310, #heard, "the inputs applied")
      Scene.assert_between(0, 0.001, worst, "the error in time")
    end)
  end)

  it("give a player who idles and then floods no more than a long frame would", function()
    for _, each_tick in ipairs({ 2, 20 }) do
      each_walker(NEAR, function(walker, scene)
        walker:walk(1)
        scene:run(5)
        local first = #heard + 1
        walker:walk(4, each_tick)
        Scene.assert_between(0, 0.35 * 60 + 3, greatest_lead(first), "the lead")
      end)
    end
  end)

  it("do not wait for one that never comes", function()
    local is_lost = false
    local link = { loss = 0, tap_up = function(bytes) return not (is_lost and #bytes > 100) and nil end }
    each_walker(link, function(walker)
      walker:walk(1)
      local before = walker:delay()
      -- Only a packet with this input in it is that large.
      is_lost = true
      local noise = {}
      for i = 1, 100 do
        noise[i] = string.char(math.random(65, 90))
      end
      walker.client:input("count", { text = table.concat(noise) })
      walker:walk(2)
      Scene.assert_between(0, before + 1.5, walker:delay(), "the delay")
      is_lost = false
    end)
  end)

  it("and events arrive, and inputs are kept for their acks, at 5 s of latency with 1 s of jitter", function()
    each_walker({}, function(walker, scene)
      scene.sim:link(walker.client, { latency = 5, jitter = 1 })
      -- Until the round trip is measured, such a change is an outage.
      scene:run(20, function() walker.client:send("note", {}) end)
      scene:run(20)
      for i = #heard, 1, -1 do
        heard[i] = nil
      end
      local sent = {}
      scene:run(40, function()
        walker:give()
        sent[#sent + 1] = scene.host:stats().ticks
        walker.client:send("note", { n = #sent })
      end)
      scene:run(30)
      local notes = {}
      for _, message in ipairs(heard) do
        if message.name == "note" then
          notes[#notes + 1] = message
          Scene.assert_between(0, 2 * 10, (message.tick - sent[#notes]) / 60, "an event's trip")
        end
      end
      game.assert_in_order(#sent, notes)
      Scene.assert_between(0.95 * #sent, #sent, #heard - #notes, "the inputs applied")
      assert.equal(0, walker.client:stats().resets)
    end)
  end)
end)
