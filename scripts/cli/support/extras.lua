-- What `serve` can put in a world without a game script. Each is a set of a game's callbacks.
local Deck = require("cli.replay.deck")
local Player = require("cli.support.player")
local attempt = require("cli.support.attempt")
local native = require("cli.native")
local read_trace = require("cli.support.trace")

local CROWD_STEPS_PER_SECOND = 60

local extras = {}

---A `join` for a world with no players in it, which would otherwise show nothing under a view.
---@param host tidelock.Host
---@param client tidelock.ClientInfo
function extras.spectate(host, client) host:set_spectator(client.id, true) end

---People who walk about. Each client sees from one of them, until all are taken.
---@param count integer
---@return tidelock.Callbacks
function extras.crowd(count)
  local crowd, steps_due, free, lent = nil, 0, {}, {}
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
      lent[client.id] = table.remove(free)
      return lent[client.id]
    end,
    leave = function(_, client)
      free[#free + 1], lent[client.id] = lent[client.id], nil
    end,
  }
end

---A movement trace, which starts again when it ends.
---@param path string
---@param tick_rate number
---@param teleport number
---@return tidelock.Callbacks
function extras.trace(path, tick_rate, teleport)
  local tracks = read_trace(path)
  local player = Player.new(tracks, tick_rate, teleport)
  return {
    tick = function(host)
      player:step(host)
      if player.tick > player.last then player = Player.new(tracks, tick_rate, teleport) end
    end,
  }
end

---A recording, which starts again when it ends.
---@param recording tidelock.Recording
---@param tick_rate number
---@return tidelock.Game
function extras.recording(recording, tick_rate)
  local about = recording:about()
  local deck = Deck.new(recording, about.tick_rate / tick_rate, true)
  return {
    schema = about.schema,
    inputs = about.inputs,
    events = about.events,
    join = extras.spectate,
    start = function(host) deck:seek(host, 0) end,
    tick = function(host) deck:tick(host) end,
  }
end

return extras
