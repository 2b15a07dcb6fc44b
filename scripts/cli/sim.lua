local Player = require("cli.support.player")
local csv = require("cli.support.csv")
local native = require("cli.native")
local read_trace = require("cli.support.trace")
local report = require("cli.support.report")
local tl = require("tidelock")
local world = require("cli.support.world")

local FRAME_RATE = 60
local WARM_UP_SECONDS = 1

---@class Playing
---@field player TracePlayer
---@field host tidelock.Host
---@field sim tidelock.Sim
---@field client tidelock.Client
---@field actor_of table<integer, Actor>
---@field truth table<integer, table<Actor, { pose: number[], teleported: boolean }>> by tick of the trace's clock

---@param values table<string, any>
---@return Playing
local function start(values)
  local player = Player.new(read_trace(values.trace), values.tick_rate, values.teleport)
  local playing, viewer = { player = player, actor_of = {}, truth = {} }, nil
  for _, actor in ipairs(values.viewer and player.actors or {}) do
    if actor.track.id == values.viewer then viewer = actor end
  end
  if values.viewer and not viewer then error(('--viewer: the trace has no id "%s"'):format(values.viewer), 0) end

  ---@param host tidelock.Host
  local function tick(host)
    local poses = {}
    player:step(host, function(actor, teleported)
      poses[actor], playing.actor_of[actor.entity] = { pose = actor.pose, teleported = teleported }, actor
      if actor == viewer and player.tick == actor.first then host:set_avatar(playing.client.id, actor.entity) end
    end)
    playing.truth[player.tick] = poses
  end
  playing.host = world.host({ policy = values.policy, tick_rate = values.tick_rate, tick = tick })
  playing.sim = tl.sim(playing.host, { seed = values.seed })
  playing.client = assert(playing.sim:connect({ latency = values.latency, jitter = values.jitter, loss = values.loss }))
  return playing
end

---The host's state between two ticks; nil across a teleport and outside the actor's life.
---@param playing Playing
---@param actor Actor
---@param ticks number
---@return number[]?
local function true_pose(playing, actor, ticks)
  local tick = math.floor(ticks + 1e-9)
  local before, after = (playing.truth[tick] or {})[actor], (playing.truth[tick + 1] or {})[actor]
  if before and after and not after.teleported then return Player.blend(before.pose, after.pose, ticks - tick) end
end

---@param playing Playing
---@param dump? file*
---@return table<string, number>
local function play(playing, dump)
  local player, client = playing.player, playing.client
  -- The host's first tick plays the trace's first.
  local shift = (player.first - 1) / player.rate
  local errors, yaw_errors, lags, forgotten = {}, {}, {}, player.first
  while player.tick < player.last do
    playing.sim:frame(1 / FRAME_RATE)
    local now, time = playing.sim:now() + shift, client:stats().time + shift
    local is_scored = time >= shift + WARM_UP_SECONDS
    for _, id in ipairs(client:entities("drawn")) do
      local state, actor = assert(client:sample(id)), playing.actor_of[id]
      local x, y, z = table.unpack(state.position)
      if dump then
        local name = csv.quote(actor.track.id)
        dump:write(("%.6f,%.6f,%s,%.4f,%.4f,%.4f,%.3f\n"):format(now, time, name, x, y, z, state.yaw))
      end
      local real = is_scored and true_pose(playing, actor, time * player.rate)
      if real then
        errors[#errors + 1] = Player.distance(real, { time, x, y, z })
        yaw_errors[#yaw_errors + 1] = math.abs(Player.turn(real[5] - state.yaw))
      end
    end
    if is_scored then lags[#lags + 1] = now - time end
    while forgotten < time * player.rate - 2 do
      playing.truth[forgotten], forgotten = nil, forgotten + 1
    end
    client:events()
  end
  local stats, seconds = client:stats(), playing.sim:now()
  local sent = playing.host:stats()
  local figures = {
    seconds = report.round(seconds, 3),
    state_bytes_per_second = report.round(sent.state_bytes / seconds, 1),
    wire_bytes_per_second = report.round(sent.wire_bytes / seconds, 1),
    packets_per_second = report.round(sent.packets / seconds, 1),
    updates_per_second = report.round(stats.updates / seconds, 1),
  }
  if #errors > 0 then
    figures.error_p50, figures.error_p95, figures.error_p99 = report.percentiles(errors, 0.5, 0.95, 0.99)
    figures.yaw_error_p95, figures.lag_p50 = report.percentiles(yaw_errors, 0.95), report.percentiles(lags, 0.5)
  end
  return figures
end

---@type Command
return {
  summary = "Plays a movement trace to one client, and reports what the policy costs and how it looks",
  options = {
    { name = "trace", value = "FILE", help = "CSV of time, id, x, y, z and yaw", required = true },
    { name = "policy", value = "FILE", help = "the policy; with none, everything is sent exactly" },
    { name = "tick-rate", value = "HZ", help = "the host's ticks a second", default = 60, range = { 1, 1000 } },
    { name = "latency", value = "S", help = "seconds each way", default = 0, range = { 0, 60 } },
    { name = "jitter", value = "S", help = "seconds more or less", default = 0, range = { 0, 60 } },
    { name = "loss", value = "SHARE", help = "of datagrams, each way", default = 0, range = { 0, 1 } },
    { name = "seed", value = "N", help = "of the network's chances", default = 1, range = { 0, 2 ^ 53 }, whole = true },
    {
      name = "teleport",
      value = "D",
      help = "a longer step between rows is a teleport",
      default = 3,
      range = { 0, 1e15 },
    },
    { name = "viewer", value = "ID", help = "see from this entity, not as a spectator" },
    { name = "dump", value = "FILE", help = "write what the client drew, as CSV" },
    { name = "json", help = "print JSON" },
  },
  run = function(values)
    local playing, dump = start(values), nil
    if values.dump then
      if native.same_file(values.dump, values.trace) or native.same_file(values.dump, values.policy or "") then
        error("--dump would overwrite an input: " .. values.dump, 0)
      end
      local cause
      dump, cause = io.open(values.dump, "w")
      if not dump then error(cause, 0) end
      dump:write("now,time,id,x,y,z,yaw\n")
    end
    local figures = play(playing, dump)
    if dump and not (dump:flush() and dump:close()) then error(values.dump .. ": cannot be written", 0) end
    report.print(figures, values.json)
  end,
}
