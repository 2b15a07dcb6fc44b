-- Plays a source to one simulated client under one policy, and measures the bytes and the error.
local csv = require("cli.support.csv")
local native = require("cli.native")
local portable = require("cli.support.portable")
local report = require("cli.support.report")
local tl = require("tidelock")
local world = require("cli.support.world")

---@class RunOptions
---@field policy? string
---@field seed? integer in place of the setting's
---@field dump? WholeFile
---@field quiet? boolean drops the policy's warnings
---@field progress? fun(share: number)

---@class Run
---@field figures table<string, any> as `--json` prints them
---@field timeline { time: number, bytes: number, mean?: number, worst?: number }[]
---@field spread? number[] the position error at each hundredth of the samples, to the 99th

---@class Playing
---@field playback Playback
---@field host tidelock.Host
---@field sim tidelock.Sim
---@field client tidelock.Client
---@field gauge Gauge
---@field tiers_since? number when a recording last changed the policy

local FRAME_RATE = 60
local WARM_UP_SECONDS = 1
local TIMELINE_POINTS = 120
local SHARES = { 0.5, 0.95, 0.99 }

---@param setting Setting
---@param options RunOptions
---@return Playing
local function start(setting, options)
  local playback = setting.source.play(setting.tick_rate)
  local playing = { playback = playback }
  ---@param host tidelock.Host
  local function tick(host)
    local version = host:policy_version()
    playback:step(host)
    if host:policy_version() ~= version then
      playing.tiers_since = (playback.tick - playback.first) / setting.tick_rate
    end
    local viewer = setting.viewer and playback.entities[setting.viewer]
    local state = viewer and host:get(viewer)
    if viewer and state and state.owner ~= playing.client.id then
      host:set_owner(viewer, playing.client.id)
      host:set_avatar(playing.client.id, viewer)
    end
    playing.gauge:note()
  end
  playing.host = world.host({
    schema = setting.source.schema,
    events = setting.source.events,
    policy = options.policy,
    tick_rate = setting.tick_rate,
    tick = tick,
    log = options.quiet and function() end or nil,
  })
  if playback.begin then playback:begin(playing.host) end
  playing.sim = tl.sim(playing.host, { seed = options.seed or setting.seed })
  playing.client = assert(playing.sim:connect(setting.link))
  playing.host:set_spectator(playing.client.id, not setting.viewer)
  playing.gauge = native.gauge(playing.host, playing.client)
  return playing
end

---@param playing Playing
---@param dump WholeFile
---@param now number
---@param time number
local function write_frame(playing, dump, now, time)
  for _, id in ipairs(playing.client:entities("drawn")) do
    local state = assert(playing.client:sample(id))
    local at, yaw = state.world_position, type(state.yaw) == "number" and state.yaw or 0
    if at then
      local name = csv.quote(playing.playback.names[id] or portable.digits(id))
      dump:write(portable.format("%.6f,%.6f,%s,%.4f,%.4f,%.4f,%.3f\n", now, time, name, at[1], at[2], at[3] or 0, yaw))
    end
  end
end

---Adds the errors of one tier, or of all, to its figures.
---@param figures table<string, any>
---@param gauge Gauge
---@param tier? integer
---@return integer samples
local function add_errors(figures, gauge, tier)
  local function read(into, field)
    local errors, samples = gauge:percentiles(SHARES, field, tier)
    for index, value in ipairs(errors or {}) do
      into[("error_p%.0f"):format(SHARES[index] * 100)] = report.round(value, 4)
    end
    return samples
  end
  figures.fields = {}
  for name, kind in pairs(gauge:fields()) do
    local field = { type = kind }
    if read(field, name) then figures.fields[name] = field end
  end
  figures.yaw_error_p95 = figures.fields.yaw and figures.fields.yaw.error_p95
  return read(figures) or 0
end

---@param playing Playing
---@param lags number[]
---@return table<string, any>
local function summarise(playing, lags)
  local sent, seconds = playing.host:stats(), playing.sim:now()
  local function rate(count) return report.round(count / seconds, 1) end
  local figures = {
    seconds = report.round(seconds, 3),
    state_bytes_per_second = rate(sent.state_bytes),
    wire_bytes_per_second = rate(sent.wire_bytes),
    packets_per_second = rate(sent.packets),
    updates_per_second = rate(playing.client:stats().updates),
    lag_p50 = lags[1] and report.percentiles(lags, 0.5),
    tiers = {},
  }
  add_errors(figures, playing.gauge)
  seconds = seconds - (playing.tiers_since or 0) -- A tier is counted from when its policy took over.
  for index, tier in ipairs(sent.tiers) do
    local own =
      { name = tier.name, state_bytes_per_second = rate(tier.state_bytes), updates_per_second = rate(tier.updates) }
    own.entities = report.round(add_errors(own, playing.gauge, index) / math.max(#lags, 1), 1)
    figures.tiers[index] = own
  end
  return figures
end

---@param setting Setting
---@param options RunOptions
---@return Run
return function(setting, options)
  local playing = start(setting, options)
  local playback, sim, gauge = playing.playback, playing.sim, playing.gauge
  -- The host's first tick plays the trace's first.
  local shift, ticks = (playback.first - 1) / setting.tick_rate, playback.last - playback.first + 1
  local window = math.ceil(ticks / setting.tick_rate / TIMELINE_POINTS) * FRAME_RATE
  local lags, timeline, frames, bytes = {}, {}, 0, 0
  while playback.tick < playback.last do
    sim:frame(1 / FRAME_RATE)
    local now, time = sim:now(), gauge:frame(WARM_UP_SECONDS)
    if time >= WARM_UP_SECONDS then lags[#lags + 1] = now - time end
    if options.dump then write_frame(playing, options.dump, now + shift, time + shift) end
    frames = frames + 1
    if frames % window == 0 then
      local sent, mean, worst = playing.host:stats().state_bytes, gauge:recent()
      local point = { time = now + shift, bytes = (sent - bytes) * FRAME_RATE / window, mean = mean, worst = worst }
      timeline[#timeline + 1], bytes = point, sent
    end
    if options.progress and frames % 16 == 0 then options.progress((playback.tick - playback.first + 1) / ticks) end
  end
  local hundredths = {}
  for index = 1, 100 do
    hundredths[index] = (index - 1) / 100
  end
  local run = { figures = summarise(playing, lags), timeline = timeline, spread = gauge:percentiles(hundredths) }
  playing.client:close()
  playing.host:close()
  return run
end
