local attempt = require("cli.support.attempt")
local key = require("cli.support.key")
local native = require("cli.native")
local report = require("cli.support.report")
local tl = require("tidelock")

local POLL_SECONDS = 0.1

-- Open files beside the bots' sockets: the standard streams and the event loop's own.
local SPARE_FILES = 32

---@class Bot
---@field client tidelock.Client
---@field started number
---@field seconds number for how long it has been connected, its handshake included
---@field stats tidelock.ClientStats

---@param values table<string, any>
---@return Bot[]
local function connect(values)
  local secret, bots = key.read(values.key), {}
  local files = native.allow_open_files(values.count + SPARE_FILES)
  if files < values.count + SPARE_FILES then
    local cause = "--count %d needs %d open files, and the limit is %d (see ulimit -n)"
    error(cause:format(values.count, values.count + SPARE_FILES, files), 0)
  end
  for number = 1, values.count do
    local token = attempt(tl.token, { key = secret, address = values.connect, identity = "bot " .. number })
    local client = attempt(tl.connect, { token = token })
    bots[number] = { client = client, started = native.now(), seconds = 0, stats = client:stats() }
  end
  return bots
end

---@param bots Bot[]
---@return boolean any_left
local function poll(bots)
  local now, any_left = native.now(), false
  for _, bot in ipairs(bots) do
    if bot.stats.connection ~= "disconnected" then
      bot.client:events()
      bot.stats, any_left = bot.client:stats(), true
      -- A bot that came and went between two polls has an id to show for it.
      if bot.client.id then bot.seconds = now - bot.started end
    end
  end
  return any_left
end

---@param bots Bot[]
---@return table<string, any>
local function summarize(bots)
  local figures = { bots = #bots, connected = 0, disconnects = 0 }
  local seconds, wire_bytes, state_bytes, round_trips, reasons = 0, 0, 0, {}, {}
  for _, bot in ipairs(bots) do
    local stats = bot.stats
    if bot.seconds > 0 then
      figures.connected = figures.connected + 1
      figures.disconnects = figures.disconnects + (stats.connection == "disconnected" and 1 or 0)
      seconds, wire_bytes = seconds + bot.seconds, wire_bytes + stats.wire_bytes
      state_bytes = state_bytes + stats.state_bytes
      table.insert(round_trips, stats.rtt)
    end
    local reason = stats.reason or (bot.seconds == 0 and "NO_ANSWER")
    if reason then reasons[reason] = (reasons[reason] or 0) + 1 end
  end
  figures.reasons = next(reasons) and reasons
  if seconds > 0 then
    figures.wire_bytes_per_client_second = report.round(wire_bytes / seconds, 1)
    figures.state_bytes_per_client_second = report.round(state_bytes / seconds, 1)
    figures.rtt_p50 = report.percentiles(round_trips, 0.5)
  end
  return figures
end

---@type Command
return {
  summary = "Connects real clients to a host, and reports what they received",
  options = {
    { name = "connect", value = "ADDRESS", help = "the host's public address", default = "127.0.0.1:4000" },
    { name = "key", value = "FILE", help = "the host's key, to issue tokens with", default = "tidelock.key" },
    { name = "count", value = "N", help = "how many clients", default = 1, range = { 1, 16384 }, whole = true },
    { name = "seconds", value = "S", help = "how long they stay", default = 10, range = { 0.01, 1e9 } },
    { name = "json", help = "print JSON" },
  },
  run = function(values)
    local bots = connect(values)
    native.catch_interrupts()
    local deadline = native.now() + values.seconds
    repeat
      tl.run(math.max(math.min(POLL_SECONDS, deadline - native.now()), 0))
    until not poll(bots) or native.now() >= deadline or native.interrupted()
    local figures = summarize(bots)
    for _, bot in ipairs(bots) do
      bot.client:close()
    end
    if figures.connected == 0 then
      local cause = "no bot could connect to %s: %s (is a host there, with this key and room for more?)"
      error(cause:format(values.connect, bots[1].stats.reason or "NO_ANSWER"), 0)
    end
    report.print(figures, values.json)
  end,
}
