-- `tidelock replay`: serves a recording to real clients, or prints what is in it.
local Log = require("cli.support.log")
local ReplayControls = require("cli.replay.controls")
local attempt = require("cli.support.attempt")
local contents = require("cli.replay.contents")
local key = require("cli.support.key")
local listeners = require("cli.support.listeners")
local native = require("cli.native")
local output = require("cli.support.output")
local recordings = require("cli.support.recording")
local serve = require("cli.serve")
local tl = require("tidelock")

-- How long a typed line or an interrupt may go unnoticed.
local SLICE_SECONDS = 0.05
local AS_IN_SERVE = " listen public-address key tcp web origins guests certificate private-key tls-proxy"
  .. " trusted-proxies token-lifetime seconds max-clients "

---@type Option[]
local OPTIONS = {
  { "--info", "only print its length, entities, inputs and policies" },
  { "--notes", "only print its joins, inputs, events and policies, as lines of JSON" },
  { "--speed X", "times real time", default = 1, numbers = ReplayControls.SPEEDS },
  { "--seek S", "start this many seconds in", default = 0, numbers = { 0, 1e9 } },
  { "--paused", "start paused" },
  { "--loop", "start again at the end" },
  { "--policy FILE", "in place of the recorded policies" },
  { "--viewer ID", "clients see from this entity, or from the avatar of the client with this identity" },
  { "--files FOLDER", "the pages for --web" },
}
for _, option in ipairs(serve.options) do
  if AS_IN_SERVE:find((" %s "):format(option[1]:match("%w%S*")), 1, true) then OPTIONS[#OPTIONS + 1] = option end
end
listeners.add_limits(OPTIONS)

---@param line string
local function print_status(line) io.stderr:write(line .. "\n") end

---@param values table<string, any>
---@param controls ReplayControls
---@param log Log
---@return tidelock.Host
local function create_host(values, controls, log)
  local clients = {}
  return attempt(tl.host, {
    schema = controls.about.schema,
    inputs = controls.about.inputs,
    events = controls.about.events,
    tick_rate = controls.about.tick_rate,
    max_entities = 2 ^ 26,
    policy = values.policy,
    max_clients = values.max_clients,
    log = function(_, line, level) log:write(level, line) end,
    join = function(host, client)
      clients[client.id] = true
      host:set_spectator(client.id, not values.viewer)
    end,
    leave = function(_, client) clients[client.id] = nil end,
    tick = function(host)
      if controls:tick(host) then print_status(controls:status()) end
      for id in pairs(values.viewer and clients or {}) do
        host:set_viewpoints(id, { host:get(values.viewer) and values.viewer })
      end
    end,
  })
end

---@param host tidelock.Host
---@param controls ReplayControls
---@param values table<string, any>
---@param log Log
local function run(host, controls, values, log)
  local typed, deadline = "", native.now() + (values.seconds or math.huge)
  while native.now() < deadline and not native.interrupted() do
    listeners.answer_hangup(host, values.policy, log)
    attempt(tl.run, math.max(0, math.min(SLICE_SECONDS, deadline - native.now())))
    typed = typed .. native.read_stdin()
    for line in typed:gmatch("([^\n]*)\n") do
      if line:lower():find("^%s*quit%s*$") then return end
      print_status(controls:run_command(host, line))
    end
    typed = typed:match("^.*\n(.*)$") or typed:sub(1, 256)
  end
end

---@type Command
return {
  summary = "Serves a recording to clients, or says what is in it",
  operand = "FILE",
  note = ("While it plays, %s."):format(ReplayControls.HELP),
  options = OPTIONS,
  run = function(values)
    local path = values.operand or error("replay needs a file, as written by serve --record", 0)
    if values.info or values.notes then
      local recording = attempt(tl.recording, path)
      if values.info then contents.summary(recording) end
      if values.notes then contents.notes(recording) end
      return recording:about().ending == "damaged" and 1 or 0
    end
    output.queue()
    -- A replay that is steered from a terminal ends with it.
    if not native.has_terminal() then native.catch_hangups() end
    local log = Log.new("info", "text")
    local recording = recordings.open(path)
    if values.viewer then
      values.viewer = recordings.viewer(recording, values.viewer)
        or error(('--viewer: the recording has no id "%s"'):format(values.viewer), 0)
    end
    local controls = ReplayControls.new(recording, values.speed, values.loop)
    if values.seek > controls:length() then
      error(("--seek: the recording is %.2f s long"):format(controls:length()), 0)
    end
    local host = create_host(values, controls, log)
    controls.is_paused = values.paused
    controls:seek(host, values.seek)
    values.operand = nil -- Otherwise --web would look for pages beside it, as beside a game script.
    local _, lines = listeners.open(host, values, key.read_or_create(values.key, log), {})
    native.catch_interrupts()
    print_status(("%s; %s"):format(controls:status(), ReplayControls.HELP))
    print(table.concat(lines, "\n"))
    run(host, controls, values, log)
    host:close()
  end,
}
