local attempt = require("cli.support.attempt")
local key = require("cli.support.key")
local native = require("cli.native")
local report = require("cli.support.report")
local run_script = require("cli.support.script")
local tl = require("tidelock")

local POLL_SECONDS = 0.1

-- Turns that are later than this are skipped rather than hurried through.
local CATCH_UP_SECONDS = 0.25

-- Open files beside the bots' sockets: the standard streams and the event loop's own.
local SPARE_FILES = 32

---@class Bot
---@field client tidelock.Client
---@field started number
---@field seconds number for how long it has been connected, its handshake included
---@field stats tidelock.ClientStats
---@field play? fun(events: tidelock.Event[], dt: number) what the script gave for it

---@param path string
---@return tidelock.BotScript
local function load_script(path)
  local script = run_script(path)
  if type(script) == "function" then return script end
  error(("%s: a bot script returns a function of the client, not %s"):format(path, type(script)), 0)
end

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

---@param bot Bot
---@param number integer
---@param script tidelock.BotScript
local function take_turn(bot, number, script)
  bot.play = bot.play or attempt(script, bot.client, number)
  if type(bot.play) ~= "function" then
    error(("a bot script's function returns the one to call on each tick, not %s"):format(type(bot.play)), 0)
  end
  -- What the script returns is no failure of the command's.
  attempt(function() bot.play(bot.client:events(), 1 / bot.stats.tick_rate) end)
end

---@param bots Bot[]
---@param script? tidelock.BotScript
---@return number? seconds until the next poll; nil if no bot is left
local function poll(bots, script)
  local now, interval = native.now(), nil
  for number, bot in ipairs(bots) do
    if bot.stats.connection ~= "disconnected" then
      bot.stats, interval = bot.client:stats(), interval or POLL_SECONDS
      if not script then
        bot.client:events()
      elseif bot.client.id and bot.stats.connection == "connected" then
        take_turn(bot, number, script)
        interval = 1 / bot.stats.tick_rate
      end
      -- A bot that came and went between two polls has an id to show for it.
      if bot.client.id then bot.seconds = now - bot.started end
    end
  end
  return interval
end

---Polls against absolute deadlines, so that a script gives as many inputs as the host has ticks.
---@param bots Bot[]
---@param script? tidelock.BotScript
---@param seconds number
local function run(bots, script, seconds)
  local due = native.now()
  local deadline, interval = due + seconds, POLL_SECONDS ---@type number, number?
  repeat
    due = math.max(due + interval, native.now() - CATCH_UP_SECONDS)
    attempt(tl.run, math.max(math.min(due, deadline) - native.now(), 0))
    interval = poll(bots, script)
  until not interval or native.now() >= deadline or native.interrupted()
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
  summary = "Connects real clients to a host, and reports what they received; a script can play each one",
  operand = "BOT.lua",
  options = {
    { name = "connect", value = "ADDRESS", help = "the host's public address", default = "127.0.0.1:4000" },
    { name = "key", value = "FILE", help = "the host's key, to issue tokens with", default = "tidelock.key" },
    { name = "count", value = "N", help = "how many clients", default = 1, range = { 1, 16384 }, whole = true },
    { name = "seconds", value = "S", help = "how long they stay", default = 10, range = { 0.01, 1e9 } },
    { name = "json", help = "print JSON" },
  },
  run = function(values)
    local script = values.operand and load_script(values.operand)
    local bots = connect(values)
    native.catch_interrupts()
    run(bots, script, values.seconds)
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
