local Scene = require("spec.support.scene")

local SECONDS = 6

local function noise(size)
  local bytes = {}
  for i = 1, size do
    bytes[i] = string.char(math.random(0, 255))
  end
  return table.concat(bytes)
end

-- Offers each kind of traffic in `floods` more than the whole link, and a trickle of the others. Returns the bytes a
-- second that came of each, the longest that each was silent, and the longest queue on the link.
local function play(scene, host, link, floods)
  local client, units, books = scene:connect(link), {}, {}
  for i = 1, floods.state and 98 or 1 do
    units[i] = host:spawn("unit", {})
  end
  for i = 1, floods.large and 8 or 1 do
    books[i] = host:spawn("book", {})
  end
  scene:run(1)
  local ticks, texts, updates = 0, {}, client:stats().updates
  local bytes, heard_at, silences, queue = {}, {}, {}, 0
  local function hear(kind, size)
    bytes[kind] = (bytes[kind] or 0) + size / SECONDS
    if size > 0 or not heard_at[kind] then heard_at[kind] = ticks end
    silences[kind] = math.max(silences[kind] or 0, (ticks - heard_at[kind]) / 60)
  end
  local function is_due(kind) return floods[kind] or ticks % 20 == 0 end
  scene:run(SECONDS, function()
    ticks = ticks + 1
    for _, id in ipairs(is_due("state") and units or {}) do
      host:set(id, { count = math.random(1e9) })
    end
    if is_due("large") then host:set(books[ticks % #books + 1], { text = noise(900) }) end
    for _, kind in ipairs({ "reliable", "unreliable" }) do
      local fields = { text = ("x"):rep(floods[kind] and 300 or 1) }
      if is_due(kind) then host:send(kind, fields, { unreliable = kind == "unreliable" }) end
    end
  end, function()
    queue = math.max(queue, scene.sim:queue_delay(client))
    hear("state", (client:stats().updates - updates) * 5)
    updates = client:stats().updates
    for _, id in ipairs(books) do
      local text = (client:get(id) or {}).text or ""
      hear("large", text ~= texts[id] and #text or 0)
      texts[id] = text
    end
    hear("reliable", 0)
    hear("unreliable", 0)
    for _, event in ipairs(client:events()) do
      if event.name then hear(event.name, #event.fields.text) end
    end
  end)
  return bytes, silences, queue
end

describe("a short budget", function()
  local KINDS = { "state", "large", "reliable", "unreliable" }
  for name, limit in pairs({
    ["bytes"] = { throttle = "{ budget = 12000 }" },
    ["packets"] = { throttle = "{ budget = 12000, packet_rate = 10 }" },
    ["the link"] = { throttle = "{}", bandwidth = 12000 },
  }) do
    local options = {
      schema = { unit = { count = "int" }, book = { text = "bytes" } },
      host = { events = { reliable = { text = "string" }, unreliable = { text = "string" } } },
      policy = "return { throttle = " .. limit.throttle .. " }",
      seeds = 2,
    }
    local link = { loss = 0.01, duplicate = 0, bandwidth = limit.bandwidth }

    it(("of %s is shared by all four kinds of traffic"):format(name), function()
      Scene.each_seed(options, function(scene, host)
        local bytes = play(scene, host, link, { state = true, large = true, reliable = true, unreliable = true })
        for _, kind in ipairs(KINDS) do
          Scene.assert_between(700, 6000, bytes[kind], "the bytes a second of " .. kind)
        end
      end)
    end)

    for _, flood in ipairs(KINDS) do
      it(("of %s lets the rest through a flood of %s"):format(name, flood), function()
        Scene.each_seed(options, function(scene, host)
          local _, silences, queue = play(scene, host, link, { [flood] = true })
          -- A sudden flood fills the link's queue before the host can hear of it, and a repair waits in that queue.
          local allowed = 2 + 6 * Scene.ROUGH.latency + queue
          for _, kind in ipairs(KINDS) do
            Scene.assert_between(0, allowed, silences[kind], "the longest silence of " .. kind)
          end
        end)
      end)
    end
  end
end)
