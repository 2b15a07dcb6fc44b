-- Plays a source to one simulated client under one policy, and measures the bytes and the error.
local native = require("cli.native")
local portable = require("cli.support.portable")
local report = require("cli.support.report")
local tl = require("tidelock")
local world = require("cli.support.world")

---@class RunOptions
---@field policy? string
---@field seed? integer in place of the setup's
---@field dump? WholeFile
---@field quiet? boolean drops the policy's warnings
---@field progress? fun(share: number)

---@class Run
---@field figures table<string, any> as `--json` prints them
---@field timeline { time: number, bytes: number, mean?: number, worst?: number }[]
---@field spread? number[] the position error at each hundredth of the samples, to the 99th

---@class Simulation
---@field playback Playback
---@field host tidelock.Host
---@field sim tidelock.Sim
---@field client tidelock.Client
---@field meter ErrorMeter
---@field tiers_since? number when a recording last changed the policy

local FRAME_RATE = 60
local WARM_UP_SECONDS = 1
local TIMELINE_POINTS = 120
local SHARES = { 0.5, 0.95, 0.99 }

---@param setup SimSetup
---@param options RunOptions
---@return Simulation
local function start(setup, options)
  local playback = setup.source.play(setup.tick_rate)
  local run = { playback = playback }
  ---@param host tidelock.Host
  local function tick(host)
    local version = host:policy_version()
    playback:step(host)
    if host:policy_version() ~= version then run.tiers_since = (playback.tick - playback.first) / setup.tick_rate end
    local viewer = setup.viewer and playback.entities[setup.viewer]
    local state = viewer and host:get(viewer)
    if viewer and state and state.owner ~= run.client.id then
      host:set_owner(viewer, run.client.id)
      host:set_avatar(run.client.id, viewer)
    end
    run.meter:record()
  end
  run.host = world.host({
    schema = setup.source.schema,
    events = setup.source.events,
    policy = options.policy,
    tick_rate = setup.tick_rate,
    tick = tick,
    log = options.quiet and function() end or nil,
  })
  if playback.begin then playback:begin(run.host) end
  run.sim = tl.sim(run.host, { seed = options.seed or setup.seed })
  run.client = assert(run.sim:connect(setup.link))
  run.host:set_spectator(run.client.id, not setup.viewer)
  run.meter = native.error_meter(run.host, run.client)
  return run
end

---@param cell string
---@return string
local function quote_cell(cell) return cell:find('[,"\n]') and '"' .. cell:gsub('"', '""') .. '"' or cell end

---@param run Simulation
---@param dump WholeFile
---@param now number
---@param time number
local function write_frame(run, dump, now, time)
  for _, id in ipairs(run.client:entities("drawn")) do
    local state = assert(run.client:sample(id))
    local at, yaw = state.world_position, type(state.yaw) == "number" and state.yaw or 0
    if at then
      local name = quote_cell(run.playback.names[id] or portable.digits(id))
      dump:write(portable.format("%.6f,%.6f,%s,%.4f,%.4f,%.4f,%.3f\n", now, time, name, at[1], at[2], at[3] or 0, yaw))
    end
  end
end

---Adds the errors of one tier, or of all, to its figures.
---@param figures table<string, any>
---@param meter ErrorMeter
---@param tier? integer
---@return integer samples
local function add_errors(figures, meter, tier)
  local function read(into, field)
    local errors, samples = meter:percentiles(SHARES, field, tier)
    for index, value in ipairs(errors or {}) do
      into[("error_p%.0f"):format(SHARES[index] * 100)] = report.round(value, 4)
    end
    return samples
  end
  figures.fields = {}
  for name, kind in pairs(meter:fields()) do
    local field = { type = kind }
    if read(field, name) then figures.fields[name] = field end
  end
  figures.yaw_error_p95 = figures.fields.yaw and figures.fields.yaw.error_p95
  return read(figures) or 0
end

---@param run Simulation
---@param lags number[]
---@return table<string, any>
local function summarise(run, lags)
  local sent, seconds = run.host:stats(), run.sim:now()
  local function rate(count) return report.round(count / seconds, 1) end
  local figures = {
    seconds = report.round(seconds, 3),
    state_bytes_per_second = rate(sent.state_bytes),
    wire_bytes_per_second = rate(sent.wire_bytes),
    packets_per_second = rate(sent.packets),
    updates_per_second = rate(run.client:stats().updates),
    lag_p50 = lags[1] and report.percentiles(lags, 0.5),
    tiers = {},
  }
  add_errors(figures, run.meter)
  seconds = seconds - (run.tiers_since or 0) -- A tier is counted from when its policy took over.
  for index, tier in ipairs(sent.tiers) do
    local own =
      { name = tier.name, state_bytes_per_second = rate(tier.state_bytes), updates_per_second = rate(tier.updates) }
    own.entities = report.round(add_errors(own, run.meter, index) / math.max(#lags, 1), 1)
    figures.tiers[index] = own
  end
  return figures
end

---@param setup SimSetup
---@param options RunOptions
---@return Run
return function(setup, options)
  local run = start(setup, options)
  local playback, sim, meter = run.playback, run.sim, run.meter
  -- The host's first tick plays the trace's first.
  local shift, ticks = (playback.first - 1) / setup.tick_rate, playback.last - playback.first + 1
  local window = math.ceil(ticks / setup.tick_rate / TIMELINE_POINTS) * FRAME_RATE
  local lags, timeline, frames, bytes = {}, {}, 0, 0
  while playback.tick < playback.last do
    sim:frame(1 / FRAME_RATE)
    local now, time = sim:now(), meter:frame(WARM_UP_SECONDS)
    if time >= WARM_UP_SECONDS then lags[#lags + 1] = now - time end
    if options.dump then write_frame(run, options.dump, now + shift, time + shift) end
    frames = frames + 1
    if frames % window == 0 then
      local sent, mean, worst = run.host:stats().state_bytes, meter:recent()
      local point = { time = now + shift, bytes = (sent - bytes) * FRAME_RATE / window, mean = mean, worst = worst }
      timeline[#timeline + 1], bytes = point, sent
    end
    if options.progress and frames % 16 == 0 then options.progress((playback.tick - playback.first + 1) / ticks) end
  end
  local hundredths = {}
  for index = 1, 100 do
    hundredths[index] = (index - 1) / 100
  end
  local result = { figures = summarise(run, lags), timeline = timeline, spread = meter:percentiles(hundredths) }
  run.client:close()
  run.host:close()
  return result
end
