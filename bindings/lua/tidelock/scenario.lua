-- A game on a simulated network, for a designer's specs. These files keep to the Lua that LuaJIT has too.
local assertions = require("tidelock.assertions")
local tl = require("tidelock")

local SETTLE_SECONDS = 3
local DEFAULT_TICK_RATE = 60

---What the assertions know of a client. It holds no reference to the client, so that the client can be collected.
---@class ScenarioPlayer
---@field host tidelock.Host
---@field id integer
---@field schema tidelock.Schema
---@field list_shown fun(host: tidelock.Host, client_id: integer): integer[], boolean ids, and whether they are stale
---@field bytes_per_second? number during the last run

---@param from table
---@param into table
---@return table into
local function copy(from, into)
  for key, value in pairs(from) do
    into[key] = value
  end
  return into
end

---Runs the script afresh, and the files beside it that it requires, so that no spec inherits another's state.
---@param path string
---@return any
local function run_script(path)
  local script, message = loadfile(path)
  if not script then error(message, 0) end
  local folder = path:match("^(.*)/") or "."
  local beside = ("%s/?.lua;%s/?/init.lua"):format(folder, folder)
  if not package.path:find(beside, 1, true) then package.path = beside .. ";" .. package.path end
  local before = copy(package.loaded, {})
  local game = script()
  for name in pairs(package.loaded) do
    if not before[name] and package.searchpath(name, beside) then package.loaded[name] = nil end
  end
  return game
end

---@param self table
---@param options? tidelock.JoinOptions
---@return tidelock.Client, integer?
local function add_player(self, options)
  if options ~= nil and type(options) ~= "table" then error("join: expected a table, got " .. type(options), 2) end
  local rest = copy(options or {}, {})
  local at = rest.at
  rest.at = nil
  if at ~= nil and type(at) ~= "table" then error("at: expected a position, got " .. type(at), 2) end
  local client, message = self.sim:connect(rest)
  if not client then error(message, 2) end
  local info = self.hooks.last_joined
  if at and not info.avatar then error("at: the player has no avatar; give one, or a game whose join does", 2) end
  if at then self.host:teleport(info.avatar, at) end
  self.players[client] = { host = self.host, id = info.id, schema = self.schema, list_shown = self.list_shown }
  assertions.players[client] = self.players[client]
  return client, info.avatar
end

---@param client tidelock.Client
---@return integer? bytes nil once it is closed
local function received(client)
  local is_open, stats = pcall(client.stats, client)
  return is_open and stats.wire_bytes or nil
end

---@param scenario table
---@param seconds any
---@param is_paused boolean
local function pass(scenario, seconds, is_paused)
  if type(seconds) ~= "number" or not (seconds > 0 and seconds < math.huge) then
    error("the time to pass is a number of seconds above 0, not " .. tostring(seconds), 3)
  end
  local ticks, before = math.max(1, math.floor(seconds * scenario.tick_rate + 0.5)), {}
  for client in pairs(scenario.players) do
    before[client] = received(client)
  end
  scenario.hooks.is_paused = is_paused
  scenario.sim:step(ticks)
  scenario.hooks.is_paused = false
  for client, player in pairs(scenario.players) do
    local after = received(client)
    player.id = client.id or player.id -- One that was dropped for too long has come back as a new player.
    player.bytes_per_second = after and (after - before[client]) * scenario.tick_rate / ticks
  end
  -- An error in `classify` hides the entity, which a spec could mistake for what the policy intends.
  local failure = scenario.host:stats().policy_error
  if failure then error(failure, 0) end
end

---The public object, which hides the scenario's internal state.
---@param scenario table
---@return tidelock.Scenario
local function facade(scenario)
  return {
    host = scenario.host,
    sim = scenario.sim,
    join = function(_, options) return add_player(scenario, options) end,
    run = function(_, seconds) pass(scenario, seconds, false) end,
    settle = function(_, seconds) pass(scenario, seconds or SETTLE_SECONDS, true) end,
  }
end

---@param options tidelock.ScenarioOptions
---@param list_shown function
---@param check_dialects fun(dialects: any)
---@return table
return function(options, list_shown, check_dialects)
  local game = options.game == nil and {} or options.game
  if type(game) == "string" then game = run_script(game) end
  if type(game) ~= "table" then error("game: a game script returns a table, not " .. type(game), 3) end
  local host_options, hooks = copy(options, {}), {}
  host_options.game, host_options.seed = nil, nil
  local settings = copy(host_options, copy(game, {}))
  if not settings.schema then error('a scenario needs a game, as in game = "game.lua", or a schema', 3) end
  check_dialects(settings.dialects)
  settings.dialects = nil
  -- tl.host checks the other callbacks. It sees only the wrappers of these two.
  for _, name in ipairs({ "join", "tick" }) do
    local given = type(settings[name])
    if given ~= "nil" and given ~= "function" then error(("%s: expected a function, got %s"):format(name, given), 3) end
  end
  local join, tick = settings.join, settings.tick
  function settings.join(host, client)
    hooks.last_joined = client
    return join and join(host, client)
  end
  function settings.tick(host, dt)
    if tick and not hooks.is_paused then tick(host, dt) end
  end
  local host, message = tl.host(settings)
  if not host then error(message, 0) end
  assertions.register()
  return facade({
    host = host,
    sim = tl.sim(host, { seed = options.seed }),
    schema = settings.schema,
    tick_rate = settings.tick_rate or DEFAULT_TICK_RATE,
    hooks = hooks,
    players = {},
    list_shown = list_shown,
  })
end
