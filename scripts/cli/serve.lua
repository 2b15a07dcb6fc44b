-- `tidelock serve`: hosts a game script, a crowd, a trace or a recording on real sockets.
local Log = require("cli.support.log")
local Status = require("cli.support.status")
local attempt = require("cli.support.attempt")
local bot_clients = require("cli.support.bot_clients")
local key = require("cli.support.key")
local listeners = require("cli.support.listeners")
local native = require("cli.native")
local output = require("cli.support.output")
local recordings = require("cli.support.recording")
local stock_games = require("cli.support.stock_games")
local tl = require("tidelock")
local user_script = require("cli.support.user_script")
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
---@param game tidelock.Game|{}
---@param observer tidelock.Callbacks
---@param log Log
---@return tidelock.Host
local function create_host(values, game, observer, log)
  local parts = { observer, game }
  if values.crowd then table.insert(parts, stock_games.crowd(values.crowd)) end
  if values.trace then table.insert(parts, stock_games.trace(values.trace, values.tick_rate, values.teleport)) end
  local options = { policy = values.policy, log = function(_, line, level) log:write(level, line) end }
  for name, value in pairs(game) do
    if name ~= "dialects" then options[name] = value end
  end
  for _, name in ipairs({ "tick_rate", "max_clients", "grace", "takeover", "threads" }) do
    options[name] = values[name]
  end
  for _, name in ipairs({ "start", "tick", "join", "leave" }) do
    options[name] = chain(parts, name)
  end
  options.secret_ids = true
  return world.host(options)
end

---A recording is a whole world, so it takes the game's place.
---@param values table<string, any>
---@return tidelock.Game|{}
local function choose_game(values)
  if not (values.trace and recordings.is_one(values.trace)) then
    if values.operand then return user_script.load_game(values.operand) end
    return { join = values.trace and not values.crowd and stock_games.spectate or nil }
  end
  if values.operand or values.crowd then error("--trace with a recording excludes a game script and --crowd", 0) end
  local recording = recordings.open(values.trace)
  values.trace = nil
  return stock_games.recording(recording, values.tick_rate)
end

---@param game_path? string
---@return tidelock.BotScript
local function load_bot_script(game_path)
  if not game_path then error("--bots needs a game script, with a bot.lua beside it", 0) end
  return user_script.load_bot((game_path:match("^.*/") or "") .. "bot.lua")
end

---@param host tidelock.Host
---@param values table<string, any>
---@param status Status
---@param log Log
local function run(host, values, status, log)
  local now = native.now()
  local deadline, line_due = now + (values.seconds or math.huge), now + 1
  while now < deadline and not native.interrupted() do
    listeners.answer_hangup(host, values.policy, log)
    attempt(tl.run, math.min(SLICE_SECONDS, deadline - now, line_due - now))
    now = native.now()
    if now >= line_due then
      log:write("info", status:line(now))
      line_due = line_due + math.floor(now - line_due) + 1
    end
  end
end

---@type Command
local command = {
  summary = "Hosts a world over UDP, TCP and WebSocket, and reloads its policy on each save",
  operand = "GAME.lua",
  options = {
    { "--policy FILE", "the policy; with none, everything is sent exactly" },
    { "--listen ADDRESS", "port 0 picks a free one", default = "127.0.0.1:4000" },
    { "--public-address ADDRESS", "the one that tokens name, where that differs; repeat it for several", many = true },
    { "--key FILE", "the secret behind tokens; created if missing", default = "tidelock.key" },
    { "--token-lifetime S", "how long another service's tokens live, if not 30 s", numbers = { 1, 1e10 } },
    { "--tcp ADDRESS", "also take TCP clients there" },
    { "--web ADDRESS", "also take WebSockets there, and serve pages" },
    { "--files FOLDER", "the pages; by default web, beside the game script" },
    { "--origins LIST", "other sites whose pages may connect, with commas between, or *" },
    { "--guests", "give a guest's token to anyone who can reach --web" },
    { "--certificate FILE", "put TCP and the web under TLS with this PEM chain" },
    { "--private-key FILE", "the certificate's key" },
    { "--tls-proxy", "a proxy adds TLS, so TCP and the web may be plain off loopback" },
    { "--trusted-proxies LIST", "addresses and CIDR ranges whose X-Forwarded-For is believed" },
    { "--grace S", "how long a lost player may take to return", default = 30, numbers = { 0, 1e9 } },
    { "--takeover", "a new connection of an identity gets that identity's waiting place" },
    { "--bots N", "add players, run by bot.lua beside the game script", integers = { 1, 16384 } },
    { "--component ADDRESS", "take clients of the component protocol there, by TCP" },
    { "--actor ADDRESS", "take clients of the actor protocol there, by WebSocket" },
    { "--quantized ADDRESS", "take clients of quantized packets there, by UDP" },
    { "--animation ADDRESS", "take clients of animation packets there, by UDP" },
    { "--crowd N", "add people who walk about", integers = { 1, 1e6 } },
    { "--trace FILE", "play a recording, or a CSV of time, id, x, y, z and yaw, over and over" },
    { "--record FILE", "write the game to this new file, for replay and sim" },
    { "--teleport D", "a longer step in a trace is a teleport", default = 3, numbers = { 0, 1e15 } },
    { "--inspect", "serve the inspector's page and /metrics on loopback, and print the address" },
    { "--inspect-address ADDRESS", "as --inspect, at this fixed address" },
    { "--log-level LEVEL", "the least that is logged: info, warning or error", default = "info" },
    { "--log-format FORMAT", "text or json", default = "text" },
    { "--seconds S", "stop after this long", numbers = { 0, 1e9 } },
    { "--threads N", "share each tick among these", default = 1, integers = { 1, 64 } },
    { "--tick-rate HZ", "ticks a second", default = 60, numbers = { 1, 1000 } },
    { "--max-clients N", "the player limit", default = 16384, integers = { 1, 2 ^ 20 } },
  },
  run = function(values)
    output.queue()
    native.catch_hangups()
    local log = Log.new(values.log_level, values.log_format)
    local status ---@type Status
    local bots, script = {}, values.bots and load_bot_script(values.operand)
    local function tick()
      status:observe(native.now())
      bot_clients.poll(bots, script)
    end
    local game = choose_game(values)
    local host = create_host(values, game, { tick = tick }, log)
    local secret = key.read_or_create(values.key, log)
    local own_address, lines = listeners.open(host, values, secret, game.dialects or {})
    if values.bots then bots = bot_clients.connect(values.bots, secret, own_address) end
    if values.record then attempt(host.record, host, values.record) end
    native.catch_interrupts()
    log:write("info", Status.LEGEND)
    print(table.concat(lines, "\n"))
    status = Status.new(host, native.now())
    run(host, values, status, log)
    local is_recorded, cause = host:stop_recording()
    host:close()
    if not is_recorded then error(cause, 0) end
  end,
}
listeners.add_limits(command.options)
return command
