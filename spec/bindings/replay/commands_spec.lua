local Folder = require("spec.support.folder")
local closing = require("spec.support.closing")
local command = require("spec.support.command")
local compat = require("spec.support.compat")
local json = require("dkjson")
local shell = require("spec.support.shell")
local socket = require("socket")
local story = require("spec.core.recording.support.story")
local tl = require("tidelock")

local COUNTER = [[
local count = 0
return {
  schema = { clock = { position = "position", count = "int" } },
  start = function(host) host:spawn("clock", { id = 1 }) end,
  tick = function(host)
    count = count + 1
    host:set(1, { count = count, position = { count / 10, 0, 0 } })
    if count % 30 == 0 then io.stderr:write("count ", count, "\n") end
  end,
}]]

describe("from the command line, a recording", function()
  local folder, key, file, process, client

  local function arguments(name, ...) return { name, "--listen", "127.0.0.1:0", "--key", key, ... } end

  local function policy() return folder:write("p.lua", 'return { tiers = { { name = "all", rate = 30 } } }') end

  local function join()
    local address = assert((process:read_line() or ""):match("^listening on (.+)$"), "it did not start")
    client = assert(tl.connect({ token = command.output({ "token", "--key", key, "--address", address }) }))
  end

  local function await_count(is_reached)
    local deadline = socket.gettime() + 20
    while not (client:get(1) and is_reached(client:get(1).count)) do
      assert(socket.gettime() < deadline, "it never happened")
      tl.run(0.02)
    end
  end

  local function record_counter(ticks)
    local host = tl.host({ schema = load(COUNTER)().schema, policy = policy() })
    local sim, id = tl.sim(host), host:spawn("clock", { id = 1 })
    assert(host:record(file))
    for count = 1, ticks do
      host:set(id, { count = count, position = { math.sin(count / 20), 0, 0 } })
      sim:step()
    end
    host:close()
  end

  before_each(function()
    folder, process, client = Folder.new(), nil, nil
    key, file = folder:write("host.key", ("5a"):rep(32) .. "\n"), folder.path .. "/game.tlr"
  end)

  after_each(function()
    closing.now()
    if client then client:close() end
    if process then process:finish("TERM") end
    folder:remove()
  end)

  it("loses under a second to kill -9", function()
    process = command.start(arguments("serve", folder:write("game.lua", COUNTER), "--record", file, "--seconds", 60))
    process:await("count 90\n")
    local reached = tonumber(process:finish("KILL").stderr:match(".*count (%d+)"))
    local recording = closing.later(tl.recording(file))
    local about = recording:about()
    assert.equal("cut", about.ending)
    assert.is_true(about.ticks > reached - 60, about.ticks)
    local host, _, play = story.stage(recording)
    for tick = 1, about.ticks do
      assert.equal(tick, play()[1].count)
    end
    host:close()
    assert.matches("cut short at byte", command.output({ "replay", file, "--info" }))
    assert.matches("never overwrites", command.refusal(arguments("serve", "--record", file)))
  end)

  it("stops when no more can be written, and the game goes on", function()
    local game = folder:write("game.lua", (COUNTER:gsub("count / 10, 0, 0", ("count %% 2 * 1e9, "):rep(3))))
    process = command.start(arguments("serve", game, "--record", file, "--seconds", 60), "ulimit -f 4")
    process:await("the recording has stopped: File too large.*count %d+")
    assert.equal(1, process:finish("TERM").status)
    assert.is_true(tl.recording(file):about().ticks > 10)
  end)

  it("is served to a real client, under typed control", function()
    record_counter(600)
    local pipe = folder.path .. "/typed"
    shell.output("mkfifo " .. pipe)
    local typed = closing.later(io.open(pipe, "r+"))
    local function type_in(line) assert(typed:write(line .. "\n") and typed:flush()) end
    local words = arguments("replay", file, "--paused", "--seek", 7, "--viewer", 1, "--seconds", 60)
    process = command.start(words, "exec <" .. pipe)
    join()
    await_count(function(count) return count == 420 end)
    type_in("seek -5\r\nSTEP\nspeed 0\nfly")
    await_count(function(count) return count == 121 end)
    process:await("paused at 2.02 s of 10.00 %(tick 121%).*speed takes a number.*type pause")
    type_in("speed 50\nplay")
    await_count(function(count) return count == 600 end)
    type_in("quit")
    assert.equal(0, process:finish().status)
  end)

  it("names a viewer by the identity of its client", function()
    local host = closing.later(tl.host({ schema = { dot = { position = "position" } } }))
    local sim = tl.sim(host)
    assert(host:record(file))
    host:spawn("dot")
    local avatar = host:spawn("dot", { position = { 500, 0, 0 } })
    sim:connect({ identity = "ada", avatar = avatar })
    sim:step(90)
    assert(host:stop_recording())
    local near = folder:write("near.lua", "return { view = { radius = 9 } }")
    local function figures(viewer)
      return command.figures({ "sim", "--trace", file, "--policy", near, "--viewer", viewer, "--json" })
    end
    assert.same(figures(avatar), figures("ada"))
    assert.matches('no id "bob"', command.refusal({ "sim", "--trace", file, "--viewer", "bob" }))
    command.output(arguments("replay", file, "--viewer", "ada", "--seconds", 0.05))
  end)

  it("is a trace for serve and sim", function()
    record_counter(180)
    local figures = command.figures({ "sim", "--trace", file, "--policy", policy(), "--viewer", 1, "--json" })
    assert.near(3, figures.seconds, 0.1)
    assert.is_true(figures.state_bytes_per_second > 0 and figures.error_p95 < 0.1)
    assert.matches('no id "2"', command.refusal({ "sim", "--trace", file, "--viewer", 2 }))
    process = command.start(arguments("serve", "--trace", file, "--seconds", 60))
    join()
    await_count(function(count) return count > 10 end)
  end)

  it("shows and takes 64-bit ids to the last digit", function()
    local WIDE, LONG = "9223372036854775807", "123456789012345678"
    local fields = { who = "ref", counts = { type = "list", of = "int" }, text = "string", size = "float" }
    local host = closing.later(tl.host({ schema = load(COUNTER)().schema, events = { note = fields } }))
    local sim, id = tl.sim(host), host:spawn("clock", { id = compat.int64(WIDE) })
    assert(host:record(file))
    sim:connect({ avatar = id })
    sim:connect({ avatar = host:spawn("clock", { id = 123456789012345 }) })
    host:send("note", { who = id, counts = { compat.int64(LONG), 2 }, text = LONG, size = 3 }, { about = id })
    sim:step(90)
    assert(host:stop_recording())

    assert.matches("avatars +" .. WIDE .. ", 123456789012345\n", command.output({ "replay", file, "--info" }))
    local note = '"entity":%s,"fields":{"counts":[%s,2],"size":3,"text":"%s","who":%s}'
    assert.matches(note:format(WIDE, LONG, LONG, WIDE), command.output({ "replay", file, "--notes" }), 1, true)
    command.output({ "sim", "--trace", file, "--viewer", WIDE, "--dump", folder.path .. "/dump.csv" })
    assert.matches(",123456789012345,.*," .. WIDE .. ",", folder:read("dump.csv"))
    assert.matches("no id", command.refusal({ "sim", "--trace", file, "--viewer", "9223372036854775806" }))
    command.output(arguments("replay", file, "--viewer", WIDE, "--seconds", 0.05))
    assert.matches("no id", command.refusal(arguments("replay", file, "--viewer", WIDE .. "0")))
  end)

  it("can be looked at, and damage fails the look", function()
    local path = story.record(folder, 1, 20, 10)
    local text = command.output({ "replay", path, "--info" })
    assert.matches("2.00 s: 20 ticks at 10 a second.*inputs +move 1", text)
    assert.matches("version 2 from 0.90 s: policy.lua, parts/tiers.lua", text)
    local first = json.decode(command.output({ "replay", path, "--notes" }):match("[^\n]+"))
    assert.equal(story.policy(20, 21), first.files[1].source)
    local damaged = folder:write("bad.tlr", folder:read("1.tlr"):sub(1, -40) .. ("x"):rep(39))
    local result = command.run({ "replay", damaged, "--info" })
    assert.same({ 1, "damaged" }, { result.status, result.stdout:match("damaged") })
    assert.matches("not a Tidelock recording", command.refusal({ "replay", key }))
  end)
end)
