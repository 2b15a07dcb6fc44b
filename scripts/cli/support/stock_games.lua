-- The games that `serve` has built in: a crowd, a trace and a recording. Each is a set of a game's callbacks.
local Player = require("cli.trace.player")
local ReplayControls = require("cli.replay.controls")
local attempt = require("cli.support.attempt")
local native = require("cli.native")
local read_trace = require("cli.trace.reader")

local CROWD_STEPS_PER_SECOND = 60

local stock_games = {}

---A `join` for a world with no players in it, which would otherwise show nothing under a view.
---@param host tidelock.Host
---@param client tidelock.ClientInfo
function stock_games.spectate(host, client) host:set_spectator(client.id, true) end

---People who walk about. Each client sees from one of them, until all are taken.
---@param count integer
---@return tidelock.Callbacks
function stock_games.crowd(count)
  local crowd, steps_due, free, avatars = nil, 0, {}, {}
  return {
    start = function(host)
      local is_spawned, result = pcall(attempt, native.crowd, host, count)
      if not is_spawned then error("--crowd: " .. result, 0) end
      crowd = result
      for number = count, 1, -1 do
        free[#free + 1] = crowd:id(number)
      end
    end,
    tick = function(host, dt)
      steps_due = steps_due + dt * CROWD_STEPS_PER_SECOND
      while crowd and steps_due > 1 - 1e-9 do
        crowd:step(host)
        steps_due = steps_due - 1
      end
    end,
    join = function(_, client)
      avatars[client.id] = table.remove(free)
      return avatars[client.id]
    end,
    leave = function(_, client)
      free[#free + 1], avatars[client.id] = avatars[client.id], nil
    end,
  }
end

---A movement trace, which starts again when it ends.
---@param path string
---@param tick_rate number
---@param teleport number
---@return tidelock.Callbacks
function stock_games.trace(path, tick_rate, teleport)
  local trajectories = read_trace(path)
  local player = Player.new(trajectories, tick_rate, teleport)
  return {
    tick = function(host)
      player:step(host)
      if player.tick > player.last then player = Player.new(trajectories, tick_rate, teleport) end
    end,
  }
end

---A recording, which starts again when it ends.
---@param recording tidelock.Recording
---@param tick_rate number
---@return tidelock.Game
function stock_games.recording(recording, tick_rate)
  local about = recording:about()
  local controls = ReplayControls.new(recording, about.tick_rate / tick_rate, true)
  return {
    schema = about.schema,
    inputs = about.inputs,
    events = about.events,
    join = stock_games.spectate,
    start = function(host) controls:seek(host, 0) end,
    tick = function(host) controls:tick(host) end,
  }
end

return stock_games
