local Status = require("cli.support.status")
local attempt = require("cli.support.attempt")
local extras = require("cli.support.extras")
local key = require("cli.support.key")
local load_game = require("cli.support.game")
local native = require("cli.native")
local tl = require("tidelock")
local world = require("cli.support.world")

-- How long an interrupt may go unnoticed.
local SLICE_SECONDS = 0.1

---One callback that calls each part's own, until one of them gives an avatar.
---@param parts tidelock.Callbacks[]
---@param name string
---@return function
local function chain(parts, name)
  return function(...)
    for _, part in ipairs(parts) do
      local result = part[name] and part[name](...)
      if name == "join" and result then return result end
    end
  end
end

---@param values table<string, any>
---@param observer tidelock.Callbacks
---@return tidelock.Host
local function create_host(values, observer)
  local game = values.operand and load_game(values.operand) or {}
  local parts = { observer, game }
  if values.crowd then table.insert(parts, extras.crowd(values.crowd)) end
  if values.trace then table.insert(parts, extras.trace(values.trace, values.tick_rate, values.teleport)) end
  return world.host({
    schema = game.schema,
    inputs = game.inputs,
    events = game.events,
    step = game.step,
    history = game.history,
    policy = values.policy,
    tick_rate = values.tick_rate,
    max_clients = values.max_clients,
    start = chain(parts, "start"),
    tick = chain(parts, "tick"),
    join = chain(parts, "join"),
    leave = chain(parts, "leave"),
    input = game.input,
    event = game.event,
  })
end

---@param status Status
---@param seconds number
local function run(status, seconds)
  local now = native.now()
  local deadline, line_due = now + seconds, now + 1
  while now < deadline and not native.interrupted() do
    attempt(tl.run, math.min(SLICE_SECONDS, deadline - now, line_due - now))
    now = native.now()
    if now >= line_due then
      io.stderr:write(status:line(now) .. "\n")
      line_due = line_due + math.floor(now - line_due) + 1
    end
  end
end

---@type Command
return {
  summary = "Hosts a world over encrypted UDP, and reloads its policy on each save",
  operand = "GAME.lua",
  options = {
    { name = "policy", value = "FILE", help = "the policy; with none, everything is sent exactly" },
    { name = "listen", value = "ADDRESS", help = "port 0 picks a free one", default = "127.0.0.1:4000" },
    { name = "public-address", value = "ADDRESS", help = "the one that tokens name, where that differs" },
    { name = "key", value = "FILE", help = "the secret behind tokens; created if missing", default = "tidelock.key" },
    { name = "crowd", value = "N", help = "add people who walk about", range = { 1, 1e6 }, whole = true },
    { name = "trace", value = "FILE", help = "play this CSV of time, id, x, y, z and yaw, over and over" },
    {
      name = "teleport",
      value = "D",
      help = "a longer step in a trace is a teleport",
      default = 3,
      range = { 0, 1e15 },
    },
    { name = "seconds", value = "S", help = "stop after this long", range = { 0, 1e9 } },
    { name = "tick-rate", value = "HZ", help = "ticks a second", default = 60, range = { 1, 1000 } },
    {
      name = "max-clients",
      value = "N",
      help = "the player limit",
      default = 16384,
      range = { 1, 2 ^ 20 },
      whole = true,
    },
  },
  run = function(values)
    local status ---@type Status
    local host = create_host(values, { tick = function() status:observe(native.now()) end })
    local listening = { address = values.listen, public_address = values.public_address }
    listening.key = key.read_or_create(values.key)
    local address = attempt(host.listen, host, listening)
    native.catch_interrupts()
    io.stderr:write(("tidelock: %s\n"):format(Status.LEGEND))
    print("listening on " .. address)
    status = Status.new(host, native.now())
    run(status, values.seconds or math.huge)
    host:close()
  end,
}
