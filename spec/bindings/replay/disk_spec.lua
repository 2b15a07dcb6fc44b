local Folder = require("spec.support.folder")
local closing = require("spec.support.closing")
local shell = require("spec.support.shell")
local story = require("spec.core.recording.support.story")
local tl = require("tidelock")

-- A live host whose entity 1 counts the recorded ticks. While it is `busy`, each takes a megabyte.
local GAME = [[
  local tl, count, busy, log = require("tidelock"), 0, false, ""
  local host = assert(tl.host({
    schema = { clock = { count = "int" }, crate = { load = { type = "bytes", to = "host" } } },
    tick_rate = 500,
    log = function(_, line) log = log .. line .. "\n" end,
    tick = function(host)
      count = count + 1
      host:set(1, { count = count })
      for id = 2, busy and 21 or 0 do
        host:set(id, { load = string.char(count % 256):rep(50000) })
      end
    end,
  }))
  for id = 1, 22 do
    host:spawn(id == 1 and "clock" or "crate", { id = id })
  end
  local function await(is_reached)
    local deadline = os.time() + 30
    while not is_reached() do
      assert(os.time() < deadline, "it never happened: " .. log)
      tl.run(0.005)
    end
  end
  local function pass(ticks)
    local goal = count + ticks
    await(function() return count >= goal end)
  end
  local function await_log(pattern) await(function() return log:find(pattern) end) end
  assert(host:record(...))
]]
local ENDING = " local is_whole, cause = host:stop_recording(); print(log .. count, is_whole, cause, unsynced())"

describe("a recording's disk", function()
  local folder, path

  local function run(script)
    local line = "timeout 100 %s/spec/faulty_disk %s %s"
    return shell.output(line:format(shell.BUILD, folder:write("game.lua", GAME .. script .. ENDING), path))
  end

  before_each(function()
    folder = Folder.new()
    path = folder.path .. "/game.tlr"
  end)
  after_each(function()
    closing.now()
    folder:remove()
  end)

  it("stalls no tick while it is stuck, and is synced as the game goes on and at the end", function()
    local output = run([[
      disk("stuck") pass(200) disk("well")
      await(function() return unsynced() > 1000 end)
      local most = 0
      await(function() most = math.max(most, unsynced()) return unsynced() < most end)
      pass(1)]])
    local about = closing.later(tl.recording(path)):about()
    assert.equal("whole", about.ending)
    assert.equal(about.ticks .. "\ttrue\tnil\t0\n", output)
  end)

  it("loses only the ticks for which it stays too far behind, and says which", function()
    local output = run([[
      disk("stuck") busy = true await_log("behind") busy = false
      host:despawn(22) host:spawn("crate", { id = 23, load = "new" }) pass(20)
      disk("well") await_log("goes on") host:set(23, { load = "newer" }) pass(10)]])
    local first, last, count = output:match("is 3%d MB behind.*without its ticks (%d+) to (%d+)\n(%d+)\tnil")
    first, last, count = tonumber(first), tonumber(last), tonumber(count)
    assert.matches(("lacks %d ticks, as the disk was too slow"):format(last - first + 1), output)
    local recording = closing.later(tl.recording(path))
    local about = recording:about()
    assert.same(
      { count, 1, first, last - first + 1 },
      { about.ticks, #about.gaps, about.gaps[1].first, about.lost_ticks }
    )
    local host = closing.later(story.stage(recording))
    recording:seek(host, first - 1)
    assert.same({ first - 1, "crate" }, { host:get(1).count, host:get(22).kind })
    assert.same({ last + 1, last + 1 }, { recording:advance(host), host:get(1).count })
    recording:advance(host, count)
    assert.same({ count, "newer" }, { host:get(1).count, host:get(23).load, host:get(22) })
  end)

  it("stops the recording, and not the game, when a sync fails", function()
    local output = run([[disk("failing") await_log("has stopped") pass(5)]])
    assert.matches("^[^\n]*has stopped: Input/output error\n%d+\tnil\t[^\t]*Input/output error", output)
  end)
end)
