local Folder = require("spec.support.folder")
local blocks = require("spec.core.recording.support.blocks")
local closing = require("spec.support.closing")
local compat = require("spec.support.compat")
local story = require("spec.core.recording.support.story")
local tl = require("tidelock")

describe("a recording's file", function()
  local folder, bytes, history, parts

  local function open(contents) return tl.recording(folder:write("changed.tlr", contents)) end

  local function ticks_within(size)
    local count = 0
    for _, block in ipairs(parts) do
      if block.type == "T" and block.last <= size then count = count + 1 end
    end
    return count
  end

  local function is_in_policy(at)
    for _, block in ipairs(parts) do
      if at <= block.last then return block.type == "P" end
    end
  end

  setup(function()
    folder = Folder.new()
    history = select(2, story.record(folder, 3, 10, 8))
    bytes = folder:read("3.tlr")
    parts = blocks.split(bytes)
  end)
  after_each(closing.now)
  teardown(function() folder:remove() end)

  it("is sealed as documented", function() assert.equal(bytes, blocks.join(parts)) end)

  it("opens up to a cut at any byte, and says so", function()
    for size = 0, #bytes - 1 do
      local recording = assert(open(bytes:sub(1, size)))
      local about = recording:about()
      assert(about.ending == "cut" and about.problem:find("^cut short") and about.ticks == ticks_within(size), size)
      if about.ticks > ticks_within(size - 1) then
        local host, _, play = story.stage(recording)
        assert.same(history[about.ticks], play(99))
        host:close()
      end
      recording:close()
    end
  end)

  it("reports a flipped bit in any byte, and with no full state plays no tick after a damaged one", function()
    for at = 1, #bytes do
      local flipped = string.char(compat.bxor(bytes:byte(at), 2 ^ (at % 8)))
      local recording, cause = open(bytes:sub(1, at - 1) .. flipped .. bytes:sub(at + 1))
      if at <= 8 then
        assert.matches("not a Tidelock recording", cause)
      else
        local ticks = ticks_within(is_in_policy(at) and #bytes or at - 1)
        assert(recording:about().ending == "damaged" and recording:about().ticks == ticks, at)
        recording:close()
      end
    end
  end)

  it("reports a block that is missing", function()
    local recording = closing.later(open(bytes:sub(1, parts[4].last) .. bytes:sub(parts[5].last + 1)))
    assert.same({ "damaged", 2 }, { recording:about().ending, recording:about().ticks })
  end)

  it(
    "names a later version",
    function()
      assert.matches("format version 3, and this release reads up to version 2", select(2, open(blocks.join(parts, 3))))
    end
  )

  it("survives nonsense under good checksums", function()
    math.randomseed(5)
    local refused = 0
    for _ = 1, 400 do
      local changed = blocks.split(bytes)
      local block = changed[math.random(#changed - 1)]
      local at = math.random(#block.contents)
      block.contents = block.contents:sub(1, at - 1) .. string.char(math.random(0, 255)) .. block.contents:sub(at + 1)
      local recording = assert(open(blocks.join(changed)))
      if recording:about().ending == "damaged" then refused = refused + 1 end
      local is_made, host, sim = pcall(story.stage, recording)
      if is_made then
        sim:connect({})
        for _ = 1, 10 do
          pcall(recording.advance, recording, host)
          sim:step()
        end
        host:close()
      end
      recording:close()
    end
    assert.is_true(refused > 100 and refused < 400, refused)
  end)

  it("runs its policy in the sandbox, with no file but its own", function()
    local secret = folder:write("secret.lua", "return {}")
    local causes = { ["return os.exit()"] = "not available", ['return require("secret")'] = "not in the recording" }
    for source, cause in pairs(causes) do
      local changed = blocks.split(bytes)
      changed[2].contents = "\1\1" .. secret:gsub("secret", "policy") .. "\0" .. string.char(#source) .. source
      local recording = closing.later(open(blocks.join(changed)))
      local host = closing.later(story.stage(recording))
      assert.matches(cause, select(2, recording:advance(host)))
    end
  end)

  it("takes no more for a change of an entity whose id the host chose", function()
    local function growth(name, chooses_ids)
      local host, ids = closing.later(tl.host({ schema = { dot = { count = "int" } } })), {}
      for i = 1, 100 do
        ids[i] = host:spawn("dot", { id = chooses_ids and i or nil })
      end
      local sim = tl.sim(host)
      assert(host:record(folder.path .. "/" .. name))
      for tick = 1, 3 do
        for _, id in ipairs(ids) do
          host:set(id, { count = tick })
        end
        sim:step()
      end
      assert(host:stop_recording())
      local list = blocks.split(folder:read(name))
      return #list[#list - 1].contents
    end
    assert.same({ 402, 402 }, { growth("chosen", true), growth("given", false) })
  end)

  -- This file is never made again: it stands for those that users keep.
  it("of version 1 still opens whole", function()
    local recording = closing.later(tl.recording("spec/core/recording/support/version1.tlr"))
    assert.same({ "whole", 60, 1 }, { recording:about().ending, recording:about().ticks, recording:about().version })
    local expected, notes = dofile("spec/core/recording/support/version1_states.lua"), {}
    local host, _, play = closing.later(story.stage(recording))
    assert.same(expected, play(60))
    recording:seek(host, 60)
    assert.same(expected, story.states(host))
    recording:scan(
      function(note) notes[#notes + 1] = note.fields and (note.fields.text or note.fields.x) or note.type end
    )
    assert.same({ "policy", "join", "policy", "down", 0.5, "up" }, notes)
  end)
end)
