-- `tidelock bots`: connects real clients to a host, and sums up what they received.
local attempt = require("cli.support.attempt")
local bot_clients = require("cli.support.bot_clients")
local key = require("cli.support.key")
local native = require("cli.native")
local report = require("cli.support.report")
local tl = require("tidelock")
local user_script = require("cli.support.user_script")

-- Turns that are later than this are skipped rather than hurried through.
local CATCH_UP_SECONDS = 0.25

---Polls against absolute deadlines, so that a script gives as many inputs as the host has ticks.
---@param bots Bot[]
---@param script? tidelock.BotScript
---@param seconds number
local function run(bots, script, seconds)
  local due = native.now()
  local deadline, interval = due + seconds, bot_clients.POLL_SECONDS ---@type number, number?
  repeat
    due = math.max(due + interval, native.now() - CATCH_UP_SECONDS)
    attempt(tl.run, math.max(math.min(due, deadline) - native.now(), 0))
    interval = bot_clients.poll(bots, script)
  until not interval or native.now() >= deadline or native.interrupted()
end

---@param bots Bot[]
---@return table<string, any>
local function summarize(bots)
  local figures = { bots = #bots, connected = 0, disconnects = 0, reconnections = 0 }
  local seconds, wire_bytes, state_bytes, round_trips, reasons = 0, 0, 0, {}, {}
  for _, bot in ipairs(bots) do
    local stats = bot.stats
    if bot.seconds > 0 then
      figures.connected = figures.connected + 1
      figures.disconnects = figures.disconnects + (stats.connection == "disconnected" and 1 or 0)
      figures.reconnections = figures.reconnections + stats.reconnections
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
    { "--connect ADDRESS", "the host's public address", default = "127.0.0.1:4000" },
    { "--key FILE", "the host's key, to issue tokens with", default = "tidelock.key" },
    { "--count N", "how many clients", default = 1, integers = { 1, 16384 } },
    { "--seconds S", "how long they stay", default = 10, numbers = { 0.01, 1e9 } },
    { "--transport NAME", "udp, tcp or websocket", default = "udp" },
    { "--stream-address ADDRESS", "the stream's, where that is not the public address" },
    { "--tls", "put the stream under TLS" },
    { "--trusted FILE", "the authorities to trust, in place of the system's" },
    { "--json", "print JSON" },
  },
  run = function(values)
    local script = values.operand and user_script.load_bot(values.operand)
    local transport =
      { transport = values.transport, address = values.stream_address, tls = values.tls, trusted = values.trusted }
    local bots = bot_clients.connect(values.count, key.read(values.key), values.connect, transport)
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
