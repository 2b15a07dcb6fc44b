local Folder = require("spec.support.folder")
local command = require("spec.support.command")
local shell = require("spec.support.shell")

local ACTORS = shell.quote(shell.BUILD .. "/examples/actors")

-- A line such as "draw pet#3 yaw=5 location=1,2,3" as a table, with its `verb`, `label` and `kind`.
local function parse(text)
  local line = {}
  line.verb, line.label, line.kind = text:match("^(%a+) ((%a+)#%d+)")
  for name, value in text:gmatch("(%a+)=(%S+)") do
    local x, y, z = value:match("^(.+),(.+),(.+)$")
    line[name] = x and { tonumber(x), tonumber(y), tonumber(z) } or tonumber(value) or value
  end
  return line
end

describe("the C++ actors", function()
  local folder, host, lines

  -- The lines that have these values.
  local function all(wanted)
    local found = {}
    for _, line in ipairs(lines) do
      local matches = true
      for name, value in pairs(wanted) do
        matches = matches and line[name] == value
      end
      if matches then found[#found + 1] = line end
    end
    assert(#found > 0, "no such line")
    return found
  end

  local function last(wanted) return table.remove(all(wanted)) end

  -- The frame in the middle of the ride, by kind. A frame's actors come in order of their ids.
  local function mid_ride()
    local frame, best, last_id = {}, nil, 0
    for _, line in ipairs(all({ verb = "draw" })) do
      local id = tonumber(line.label:match("%d+"))
      if id <= last_id then frame = {} end
      frame[line.kind], last_id = line, id
      if line.kind == "mount" and line.state == "gallop" and line.location[1] < 750 then best = frame end
    end
    return best
  end

  local function assert_near(expected, vector, margin)
    for axis = 1, 3 do
      assert.near(expected[axis], vector[axis], margin)
    end
  end

  setup(function()
    folder = Folder.new()
    local key = folder.path .. "/key"
    local game, policy = "examples/actors/game.lua", "examples/actors/policy.lua"
    host =
      command.start({ "serve", game, "--policy", policy, "--listen", "127.0.0.1:0", "--key", key, "--seconds", 60 })
    local address = assert(host:read_line():match("^listening on (%S+)$"))
    local token =
      folder:write("token", command.output({ "token", "--key", key, "--address", address, "--identity", "ada" }))
    lines = {}
    for text in shell.output(("base64 -d %s | timeout 60 %s"):format(shell.quote(token), ACTORS)):gmatch("[^\n]+") do
      lines[#lines + 1] = parse(text)
    end
  end)

  teardown(function()
    host:finish("TERM")
    folder:remove()
  end)

  it("are spawned once each, in centimetres and left-handed axes, and despawned", function()
    local places = {}
    for _, line in ipairs(all({ verb = "spawn" })) do
      places[line.kind] = { line.location, line.yaw }
      assert.equal(1, #all({ verb = "spawn", kind = line.kind }))
      assert.equal(1, #all({ verb = "despawn", label = line.label }))
    end
    assert.same({
      player = { { 200, -100, 0 }, -90 },
      mount = { { 300, -100, 0 }, -53.1 },
      pet = { { 100, -200, 0 }, -53.1 },
      creature = { { 1000, -900, 0 }, 135 },
    }, places)
  end)

  it("get the fields of their own kind", function()
    assert.same({ "ada", 1 }, { last({ verb = "draw", kind = "player" }).name, all({ kind = "player" })[1]["local"] })
    assert.equal(1, all({ kind = "mount" })[1].saddled)
    assert.same({ 30, 0 }, { all({ kind = "creature" })[1].health, last({ verb = "draw", kind = "creature" }).health })
  end)

  it("move at their velocity, and play at the rate that suits it", function()
    local frame = mid_ride()
    assert_near({ 300, -400, 0 }, frame.mount.velocity, 20)
    assert.near(0.5, frame.mount.rate, 0.03)
    assert.equal("run", frame.pet.state)
    assert.near(1.25, frame.pet.rate, 0.07)
    assert.same({ 900, -900, 0 }, last({ verb = "draw", kind = "mount" }).location)
  end)

  it("blend from one state to the next", function()
    local blend, between = 0, 0
    for _, line in ipairs(all({ kind = "mount", state = "gallop" })) do
      assert.equal("idle", line.previous)
      assert.is_true(line.blend >= blend)
      blend = line.blend
      if blend > 0 and blend < 1 then between = between + 1 end
    end
    assert.equal(1, blend)
    assert.is_true(between > 0)
  end)

  it("carry a rider on its mount until it gets off", function()
    local frame = mid_ride()
    local rider, mount = frame.player, frame.mount
    assert.same({ mount.label, "idle", mount.velocity }, { rider.on, rider.state, rider.velocity })
    assert_near({ mount.location[1], mount.location[2], 150 }, rider.location, 0.02)
    local walker = last({ verb = "draw", kind = "player" })
    assert.same({ "none", { 800, -900, 0 } }, { walker.on, walker.location })
  end)

  it("give a pet its master for as long as that is there", function()
    local frame = mid_ride()
    assert.equal(frame.player.label, frame.pet.master)
    assert.equal("none", last({ verb = "draw", kind = "pet" }).master)
  end)

  it("play each one-shot once, and no loop as one", function()
    local played = {}
    for _, line in ipairs(all({ verb = "play" })) do
      played[#played + 1] = line.kind .. " " .. line.clip
    end
    table.sort(played)
    assert.same({ "creature death", "player attack" }, played)
  end)

  it("say what is wrong with their token", function()
    local function refusal(input) return { shell.run(("%s | %s 2>&1"):format(input, ACTORS)) } end
    assert.same({ "actors: token: not a Tidelock connect token\n", 1 }, refusal("head -c 2048 /dev/zero"))
    assert.matches("standard input must hold a token's bytes", refusal("echo")[1])
  end)
end)
