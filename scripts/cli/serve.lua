-- `tidelock serve`: hosts a game script, a crowd, a trace or a recording on real sockets.
local Log = require("cli.support.log")
local Status = require("cli.support.status")
local answer_hangup = require("cli.support.hangup")
local attempt = require("cli.support.attempt")
local bot_clients = require("cli.support.bot_clients")
local key = require("cli.support.key")
local listeners = require("cli.support.listeners")
local load_game = require("cli.support.game")
local native = require("cli.native")
local output = require("cli.support.output")
local recordings = require("cli.support.recording")
local stock_games = require("cli.support.stock_games")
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
---@param game tidelock.Game|{}
---@param observer tidelock.Callbacks
---@param log Log
---@return tidelock.Host
local function create_host(values, game, observer, log)
  local parts = { observer, game }
  if values.crowd then table.insert(parts, stock_games.crowd(values.crowd)) end
  if values.trace then table.insert(parts, stock_games.trace(values.trace, values.tick_rate, values.teleport)) end
  return world.host({
    schema = game.schema,
    inputs = game.inputs,
    events = game.events,
    step = game.step,
    history = game.history,
    policy = values.policy,
    tick_rate = values.tick_rate,
    max_clients = values.max_clients,
    max_entities = game.max_entities,
    max_fields = game.max_fields,
    max_state = game.max_state,
    max_event = game.max_event,
    max_json_depth = game.max_json_depth,
    max_policy_source = game.max_policy_source,
    max_policy_memory = game.max_policy_memory,
    max_policy_load = game.max_policy_load,
    max_policy_call = game.max_policy_call,
    grace = values.grace,
    threads = values.threads,
    start = chain(parts, "start"),
    tick = chain(parts, "tick"),
    join = chain(parts, "join"),
    leave = chain(parts, "leave"),
    input = game.input,
    event = game.event,
    admit = game.admit,
    log = function(_, line, level) log:write(level, line) end,
  })
end

---A recording is a whole world, so it takes the game's place.
---@param values table<string, any>
---@return tidelock.Game|{}
local function choose_game(values)
  if not (values.trace and recordings.is_one(values.trace)) then
    if values.operand then return load_game(values.operand) end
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
  return bot_clients.load_script((game_path:match("^.*/") or "") .. "bot.lua")
end

---@param host tidelock.Host
---@param values table<string, any>
---@param status Status
---@param log Log
local function run(host, values, status, log)
  local now = native.now()
  local deadline, line_due = now + (values.seconds or math.huge), now + 1
  while now < deadline and not native.interrupted() do
    answer_hangup(host, values.policy, log)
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
    { name = "policy", value = "FILE", help = "the policy; with none, everything is sent exactly" },
    { name = "listen", value = "ADDRESS", help = "port 0 picks a free one", default = "127.0.0.1:4000" },
    {
      name = "public-address",
      value = "ADDRESS",
      help = "the one that tokens name, where that differs; repeat it for several",
      many = true,
    },
    { name = "key", value = "FILE", help = "the secret behind tokens; created if missing", default = "tidelock.key" },
    {
      name = "token-lifetime",
      value = "S",
      help = "how long another service's tokens live, if not 30 s",
      range = { 1, 1e10 },
    },
    { name = "tcp", value = "ADDRESS", help = "also take TCP clients there" },
    { name = "web", value = "ADDRESS", help = "also take WebSockets there, and serve pages" },
    { name = "files", value = "FOLDER", help = "the pages; by default web, beside the game script" },
    { name = "origins", value = "LIST", help = "other sites whose pages may connect, with commas between, or *" },
    { name = "guests", help = "give a guest's token to anyone who can reach --web" },
    { name = "certificate", value = "FILE", help = "put TCP and the web under TLS with this PEM chain" },
    { name = "private-key", value = "FILE", help = "the certificate's key" },
    { name = "tls-proxy", help = "a proxy adds TLS, so TCP and the web may be plain off loopback" },
    { name = "trusted-proxies", value = "LIST", help = "addresses and CIDR ranges whose X-Forwarded-For is believed" },
    {
      name = "grace",
      value = "S",
      help = "how long a lost player may take to return",
      default = 30,
      range = { 0, 1e9 },
    },
    {
      name = "bots",
      value = "N",
      help = "add players, run by bot.lua beside the game script",
      range = { 1, 16384 },
      whole = true,
    },
    { name = "component", value = "ADDRESS", help = "take clients of the component protocol there, by TCP" },
    { name = "actor", value = "ADDRESS", help = "take clients of the actor protocol there, by WebSocket" },
    { name = "quantized", value = "ADDRESS", help = "take clients of quantized packets there, by UDP" },
    { name = "animation", value = "ADDRESS", help = "take clients of animation packets there, by UDP" },
    { name = "crowd", value = "N", help = "add people who walk about", range = { 1, 1e6 }, whole = true },
    { name = "trace", value = "FILE", help = "play a recording, or a CSV of time, id, x, y, z and yaw, over and over" },
    { name = "record", value = "FILE", help = "write the game to this new file, for replay and sim" },
    {
      name = "teleport",
      value = "D",
      help = "a longer step in a trace is a teleport",
      default = 3,
      range = { 0, 1e15 },
    },
    { name = "inspect", help = "serve the inspector's page and /metrics on loopback, and print the address" },
    { name = "inspect-address", value = "ADDRESS", help = "as --inspect, at this fixed address" },
    {
      name = "log-level",
      value = "LEVEL",
      help = "the least that is logged: info, warning or error",
      default = "info",
    },
    { name = "log-format", value = "FORMAT", help = "text or json", default = "text" },
    { name = "seconds", value = "S", help = "stop after this long", range = { 0, 1e9 } },
    {
      name = "threads",
      value = "N",
      help = "share each tick among these",
      default = 1,
      range = { 1, 64 },
      whole = true,
    },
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
