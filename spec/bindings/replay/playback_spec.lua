local Folder = require("spec.support.folder")
local closing = require("spec.support.closing")
local compat = require("spec.support.compat")
local shell = require("spec.support.shell")
local story = require("spec.core.recording.support.story")
local tl = require("tidelock")

describe("a recording", function()
  local folder
  before_each(function() folder = Folder.new() end)
  after_each(function()
    closing.now()
    folder:remove()
  end)

  -- Records a game whose `tick(host, number)` is given.
  local function record(options, ticks, tick)
    local path, number = folder.path .. "/game.tlr", 0
    options.tick = function(host)
      number = number + 1
      tick(host, number)
    end
    local host = tl.host(options)
    assert(host:record(path))
    tl.sim(host):step(ticks)
    assert(host:stop_recording())
    host:close()
    return closing.later(tl.recording(path))
  end

  local DOT = { dot = { position = "position", yaw = "angle", pose = "animation", target = "ref" } }
  local function walk(host, tick)
    if tick == 1 then host:spawn("dot", { id = 1 }) end
    host:set(1, { position = { tick, 0, 0 }, yaw = tick * 40 })
  end

  for seed = 1, 6 do
    it("gives the same states, tick for tick, from the start and after seeks: seed " .. seed, function()
      local path, history = story.record(folder, seed, 200, seed % 2 * 30)
      shell.output(("rm -r '%s/policy.lua' '%s/parts'"):format(folder.path, folder.path))
      local recording = closing.later(tl.recording(path))
      assert.same({ "whole", 200 }, { recording:about().ending, recording:about().ticks })
      local host, _, play = closing.later(story.stage(recording))
      for tick = 1, 200 do
        assert.same(history[tick], play(), "tick " .. tick)
      end
      for _ = 1, 25 do
        local tick = math.random(190)
        assert.equal(tick, recording:seek(host, tick))
        assert.same(history[tick], story.states(host), "seek to " .. tick)
        assert.same(history[tick + 1], play())
        assert.same(history[tick + 4], play(3))
        play(0.25)
        assert.same(history[tick + 5], play(0.75))
      end
      assert.equal("near", host:stats().tiers[1].name)
    end)
  end

  it("holds clients, their messages, and each policy's files", function()
    local recording = closing.later(tl.recording((story.record(folder, 1, 20, 10))))
    local found = {}
    recording:scan(function(note) found[note.type .. (note.version or "")] = note end)
    assert.same({ type = "join", tick = 1, client = found.input.client, identity = "ada", role = "player" }, found.join)
    assert.same({ "move", { x = 0.5 } }, { found.input.name, found.input.fields })
    assert.same({ { text = "up" }, { text = "down" } }, { found.event.fields, found.send.fields })
    assert.same({ 1, 10 }, { found.policy1.tick, found.policy2.tick })
    assert.same({ name = "policy.lua", source = story.policy(21, 20) }, found.policy2.files[1])
    assert.equal("parts/tiers.lua", found.policy2.files[2].name)
  end)

  it("holds avatars and leaves", function()
    local host = closing.later(tl.host({ schema = DOT, grace = 0 }))
    local sim, found = tl.sim(host), {}
    assert(host:record(folder.path .. "/a"))
    local client = sim:connect({ avatar = host:spawn("dot", { id = 1 }) })
    sim:step(5)
    client:close()
    sim:step(5)
    assert(host:stop_recording())
    tl.recording(folder.path .. "/a"):scan(function(note) found[#found + 1] = note.type .. (note.entity or "") end)
    assert.same({ "policy", "join", "avatar1", "leave" }, found)
  end)

  it("shows a client what the game did: teleports, one-shots and events", function()
    local function game(host, tick)
      if tick == 1 then host:spawn("dot", { id = 7 }) end
      host:set(7, { position = { math.sin(tick / 9) + math.floor(tick / 50) * 90, 0, 0 } })
      if tick == 50 then host:teleport(7, { 90, 0, 0 }) end
      if tick == 20 or tick == 30 then host:play(7, "attack") end
      if tick == 40 then host:send("chat", { text = "hi" }, { about = 7 }) end
    end
    local function watch(tick)
      local number, seen = 0, {}
      local host = closing.later(tl.host({
        schema = DOT,
        events = story.events,
        tick = function(host)
          number = number + 1
          tick(host, number)
        end,
      }))
      local sim = tl.sim(host)
      local client = sim:connect({})
      for frame = 1, 90 do
        sim:step()
        seen[frame] = { client:sample(7), client:events() }
      end
      return seen
    end
    local recording = record({ schema = DOT, events = story.events }, 90, game)
    local live = watch(game)
    assert.equal("attack", live[45][1].pose.state)
    assert.same(live, watch(function(host) recording:advance(host) end))
  end)

  it("cuts on a seek, and never slides", function()
    local recording = record({ schema = DOT }, 400, walk)
    local host, sim, play = closing.later(story.stage(recording))
    local client = sim:connect({})
    for frame = 1, 160 do
      if frame == 41 then recording:seek(host, 300) end
      if frame % 4 == 0 then assert(recording:advance(host)) end
      sim:frame(1 / 240)
      local x = client:sample(1) and client:sample(1).position[1] or 0
      assert.is_true(x < 15 or x >= 299, "drawn at " .. x)
    end
    play()
    assert.is_true(client:sample(1).position[1] > 300)
  end)

  it("moves evenly in slow motion, and turns the short way", function()
    local recording = record({ schema = DOT }, 20, walk)
    local host, _, play = closing.later(story.stage(recording))
    recording:seek(host, 8)
    for quarter = 1, 8 do
      local state = play(0.25)[1]
      assert.same({ 8 + quarter / 4, (320 + quarter * 10) % 360 }, { state.position[1], state.yaw })
    end
  end)

  it("keeps a ref and a parent to an id that is given again within a tick", function()
    local recording = record({ schema = DOT }, 3, function(host, tick)
      if tick == 1 then host:spawn("dot", { id = 2 }) end
      if tick > 1 then host:despawn(1) end
      host:spawn("dot", { id = 1 })
      host:set(2, { target = 1, parent = 1 })
    end)
    local host, _, play = closing.later(story.stage(recording))
    play(3)
    assert.same({ 1, 1 }, { host:get(2).target, host:get(2).parent })
  end)

  it("lets no client pass for a recorded owner, and leaves a host its own policy", function()
    local recording = closing.later(tl.recording((story.record(folder, 2, 60))))
    local own = folder:write("own.lua", 'return { tiers = { { name = "own" } } }')
    local host, sim, play = closing.later(story.stage(recording, own))
    play(60)
    local id = sim:connect({}).id
    recording:scan(function(note) assert.not_equal(id, note.client) end)
    assert.equal("own", host:stats().tiers[1].name)
  end)

  it("cannot be changed by a client, whatever its policy allows", function()
    local policy = folder:write("open.lua", "return { writes = { dot = { fields = { [[yaw]] }, shared = true } } }")
    local function yaw_after_write(prepare)
      local host = closing.later(tl.host({ schema = DOT, policy = policy }))
      prepare(host)
      local sim = tl.sim(host)
      local client = sim:connect({})
      sim:step(10)
      client:set(1, { yaw = 7 })
      sim:step(10)
      return host:get(1).yaw
    end
    local recording = record({ schema = DOT }, 2, walk)
    assert.equal(7, yaw_after_write(function(host) walk(host, 1) end))
    assert.equal(40, yaw_after_write(function(host) recording:seek(host, 1) end))
  end)

  if not compat.IS_LUAJIT then
    it("and a host close at the end of a to-be-closed variable's block", function()
      local recording, host = record({ schema = DOT }, 2, walk), tl.host({ schema = DOT })
      assert(load("local recording <close> = ...; local host <close> = select(2, ...)"))(recording, host)
      assert.error_matches(function() recording:about() end, "closed")
      assert.error_matches(function() host:stats() end, "closed")
    end)
  end

  it("refuses a host with other fields, and never overwrites a file", function()
    local recording = record({ schema = DOT }, 2, walk)
    local host = closing.later(tl.host({ schema = { dot = { position = { type = "position", step = 1 } } } }))
    assert.error_matches(function() recording:advance(host) end, "the host lacks dot.position as it was recorded")
    assert.matches("never overwrites", select(2, host:record(folder:write("kept", "mine"))))
    assert.equal("mine", folder:read("kept"))
  end)
end)
