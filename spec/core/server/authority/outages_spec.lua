local Attached = require("spec.bindings.dialects.support.attached")
local Folder = require("spec.support.folder")
local Loopback = require("spec.support.net.loopback")
local Scene = require("spec.support.scene")
local compat = require("spec.support.compat")
local files = require("spec.support.files")
local game = require("spec.support.game")
local json = require("dkjson")
local layouts = require("spec.bindings.dialects.support.layouts")
local shell = require("spec.support.shell")
local socket = require("socket")

local POLICY = files.read("docs/authority.md"):match("```lua\n(.-)```")
local SCHEMA = {
  player = { position = "position", yaw = "angle" },
  bolt = { position = "position" },
  door = { open = "bool" },
  board = { points = "int" },
}

local function refusals(host) return host:stats().refusals.INVALID_STATE + host:stats().refusals.RATE_LIMITED end

local function await(scene, condition, each_tick)
  for _ = 1, 1200 do
    if condition() then return end
    if each_tick then each_tick() end
    scene.sim:step()
  end
  error("20 s have passed", 2)
end

local function join(scene, link)
  local avatar = scene.host:spawn("player")
  link.avatar = avatar
  local client = scene.sim:connect(link)
  await(scene, function() return client:get(avatar) end)
  return client, avatar
end

-- Each call writes the avatar one tick further along, whatever the host has said.
local function runner(client, avatar, speed)
  local x = 0
  return function()
    x = x + speed / 60
    client:set(avatar, { position = { x, 0, 0 } })
  end
end

local function each_seed(policy, body) Scene.each_seed({ schema = SCHEMA, policy = policy, seeds = 1 }, body) end

describe("an honest writer", function()
  for _, link in ipairs({ "lan", "wifi", "mobile", "satellite", "tor" }) do
    it(("is refused nothing after outages, dips and steps in latency on %s"):format(link), function()
      each_seed(POLICY, function(scene, host, sim)
        local client, avatar = join(scene, { link = link })
        client:spawn("bolt")
        await(scene, function() return #client:entities() == 2 end)
        local ids, run = client:entities(), runner(client, avatar, 7.9)
        local bolt = ids[1] == avatar and ids[2] or ids[1]
        local function play()
          run()
          client:set(bolt, { position = { math.random(), 0, 0 } })
        end
        local out, narrow, far = { loss = 1 }, { bandwidth = 1500 }, { latency = 1.2 }
        for _, fault in ipairs({ { out, 0.2 }, { out, 1.5 }, { out, 8 }, { narrow, 8 }, { far, 4 } }) do
          sim:link(client, fault[1])
          scene:run(fault[2], play)
          sim:link(client, { link = link })
          scene:run(5, play)
        end
        scene:run(6)
        assert.equal(0, refusals(host))
        assert.near(7.9 * 46.7, host:get(avatar).position[1], 0.05)
      end)
    end)
  end

  it("is refused nothing after the host has stalled", function()
    local net, folder = Loopback.new(), Folder.new()
    finally(function()
      net:close()
      folder:remove()
    end)
    local policy =
      folder:write("policy.lua", 'return { writes = { player = { fields = { "position" }, max_speed = 8 } } }')
    local host = net:serve({ policy = policy })
    local walker = ([[package.cpath = %q
      local tl = require("tidelock")
      local client = tl.connect({ token = %q })
      for _ = 1, 1000 do if not client:get(1) then tl.run(0.02) end end
      for stride = 1, 90 do
        tl.run(0.02)
        client:set(1, { position = { stride / 10, 0, 0 } })
      end
      for _ = 1, 1000 do if client:stats().acknowledged < 90 then tl.run(0.02) end end]]):format(
      package.cpath,
      net:token()
    )
    local job = shell.start(shell.LUA .. " " .. shell.quote(folder:write("walker.lua", walker)))
    local function has_come(x) return refusals(host) > 0 or host:get(1) and host:get(1).position[1] >= x end
    net:await("the first stride", function() return has_come(0.1) end)
    socket.sleep(1.3)
    net:await("the last stride", function() return has_come(9) end)
    net:pass_ticks(30)
    job:finish()
    assert.equal(0, refusals(host))
  end)

  local STRICT = [[return { refusals = { kick = 2 }, writes = { player = {
    fields = { "position", "yaw" }, max_speed = 8, bounds = { position = { min = -1, max = { 30, 1, 1 } } },
    check = function(_, changes) return (changes.yaw or 0) < 90 end } } }]]
  local mistakes = {
    ["too far"] = { position = { 20, 0, 0 } },
    ["out of bounds"] = { position = { 0, 2, 0 } },
    ["against the policy's function"] = { yaw = 100 },
  }
  for name, fields in pairs(mistakes) do
    it(("earns one strike for all that it wrote %s before it was told"):format(name), function()
      each_seed(STRICT, function(scene, host)
        local is_deaf = false
        local client, avatar = join(scene, { latency = 0.3, tap = function() return not is_deaf and nil end })
        local function err_until_told()
          is_deaf = true
          scene:run(2, function() client:set(avatar, fields) end)
          is_deaf = false
          await(
            scene,
            function() return game.events_of(client, "error")[1] end,
            function() client:set(avatar, fields) end
          )
          scene:run(3)
          client:events()
        end
        err_until_told()
        assert.same({ true, 0 }, { refusals(host) > 120, host:stats().kicks })
        client:set(avatar, fields)
        scene:run(1)
        assert.equal(1, host:stats().kicks)
      end)
    end)
  end

  it("that walks on from where it sees itself is put right by one refusal", function()
    each_seed(STRICT, function(scene, host)
      local client, avatar = join(scene, { latency = 0.3 })
      client:set(avatar, { position = { 15, 0, 0 } })
      scene:run(3, function() client:set(avatar, { position = { client:get(avatar).position[1] + 0.1, 0, 0 } }) end)
      scene:run(1)
      assert.equal(0, host:stats().kicks)
      Scene.assert_between(13, 15, host:get(avatar).position[1], "where it walked to")
    end)
  end)
end)

describe("a speed hack", function()
  for _, link in ipairs({ "lan", "mobile", "tor" }) do
    it(("gains no ground and is kicked on %s"):format(link), function()
      each_seed(POLICY, function(scene, host)
        local client, avatar = join(scene, { link = link })
        local furthest = 0
        scene:run(
          20,
          runner(client, avatar, 12),
          function() furthest = host:get(avatar) and host:get(avatar).position[1] or furthest end
        )
        assert.equal(1, host:stats().kicks)
        Scene.assert_between(8, 20, furthest, "how far it came")
      end)
    end)
  end

  local function number(value, order)
    local length = 0
    while value >= 2 ^ (length + order) do
      length = length + 1
    end
    local width = order + math.max(length - 1, 0)
    return { (value % 2 ^ width * 2 + 1) * 2 ^ length, length + 1 + width }
  end

  local function signed(value) return number(value >= 0 and 2 * value or -2 * value - 1, 4) end

  -- Each part is a value and its width in bits.
  local function pack(parts)
    local bytes, at = {}, 0
    for _, part in ipairs(parts) do
      for bit = 0, part[2] - 1 do
        local index = math.floor(at / 8) + 1
        bytes[index], at = (bytes[index] or 0) + math.floor(part[1] / 2 ^ bit) % 2 * 2 ^ (at % 8), at + 1
      end
    end
    return string.char(compat.unpack(bytes))
  end

  -- A client's packet with nothing to acknowledge, and an unreliable run of one move.
  local function forge(avatar, sequence, tick, date, x)
    local head = {
      { 6, 8 },
      number(0, 0),
      { sequence, 16 },
      { 1, 1 },
      { avatar - 0x80000000, 31 },
      { date * 16, 24 },
      signed(date - tick),
    }
    local move = { number(3, 2), { 1, 1 }, signed(math.floor(x * 100)), signed(0), signed(0), { 0, 1 } }
    local order = pack(head) .. pack(move)
    local parts = { { 0, 15 }, { 1, 4 }, { 0, 2 }, { 1, 1 }, { sequence, 16 }, number(#order + 2, 5), { #order, 16 } }
    for at = 1, #order do
      parts[#parts + 1] = { order:byte(at), 8 }
    end
    parts[#parts + 1] = { 0, 1 }
    return pack(parts)
  end

  local lies = {
    ["true"] = { 6, function(tick) return tick end },
    ["twice as fast as time"] = { 16, function(tick, sequence) return tick + sequence end },
    ["that go back and forth"] = { 16, function(tick, sequence) return tick - 20 * (sequence % 2) end },
    ["that stand still"] = { 16, function() return 60 end },
  }
  for name, lie in pairs(lies) do
    it(("is judged rightly with dates %s"):format(name), function()
      each_seed(POLICY, function(scene, host)
        local forged
        local client, avatar = join(scene, { tap_up = function() return forged end })
        local sequence = 0
        scene:run(27, function(time)
          sequence = sequence + 1
          client:set(avatar, {}) -- so that it has a packet to replace
          local tick = host:stats().ticks
          forged = forge(avatar, sequence, tick, lie[2](tick, sequence), sequence * lie[1] / 60)
          if host:get(avatar) then Scene.assert_between(0, 8.16 * (time + 0.5), host:get(avatar).position[1], "x") end
        end)
        assert.equal(lie[1] > 8 and 1 or 0, host:stats().kicks)
        if lie[1] < 8 then assert.near(162, host:get(avatar).position[1], 0.5) end
      end)
    end)
  end
end)

describe("a dialect's client", function()
  local scene, heard
  before_each(function()
    heard = {}
    scene = Attached.new({
      schema = SCHEMA,
      policy = POLICY,
      inputs = { move = { n = "int" } },
      input = function(_, _, _, fields) heard[#heard + 1] = fields.n end,
      log = function() end,
    })
  end)
  after_each(function() scene:close() end)

  -- A stream holds up what is said in an outage. `message` gives the body of that tick's.
  local function play_actor(outage, message)
    local mapping = { kinds = { player = { position = "position" } }, inputs = { move = { ["mouse.buttons"] = "n" } } }
    local client, held, codes = scene:attach("actor", mapping, function(text) return (json.decode(text)) end), {}, {}
    client.say(json.encode({ type = "client:ready", clientId = "ada", clientVersion = "1" }))
    client.take(5)
    for tick = 1, 60 * (outage + 4) do
      local body = message(tick)
      body.clientTimestamp, body.sequence, body.actorId, body.ownerId = 0, tick, tostring(client.avatar), "ada"
      held[#held + 1] = json.encode(body)
      while (tick <= 120 or tick > 120 + 60 * outage) and held[1] and scene.host:stats().clients > 0 do
        client.say(table.remove(held, 1))
      end
      for _, answer in ipairs(client.take()) do
        codes[#codes + 1] = answer.code
      end
    end
    return codes, client
  end

  local function mover(speed)
    return function(tick)
      return { type = "client:actor:update", state = { position = { x = tick * speed / 60, y = 0 }, rotation = 0 } }
    end
  end

  it("is refused nothing that a stream held up", function()
    local codes, client = play_actor(8, mover(7.5))
    assert.same({ {}, 90 }, { codes, scene.host:get(client.avatar).position[1] })
  end)

  it("has its inputs catch up", function()
    local codes = play_actor(6, function(tick)
      local mouse = { position = { x = 0, y = 0 }, buttons = tick }
      local input = { timestamp = 0, deltaTime = 0.016, keys = { pressed = {}, released = {} }, mouse = mouse }
      return { type = "client:input", inputs = { input } }
    end)
    assert.same({ {}, 600 }, { codes, heard[#heard] })
  end)

  it("is kicked for a speed hack, outage or not", function()
    play_actor(2, mover(20))
    assert.equal(1, scene.host:stats().kicks)
  end)

  it("may have moved on while its datagrams were lost", function()
    local client = scene:attach(
      "quantized",
      { kinds = { player = { position = "position" } }, step = 0.1, quadrant = 100 },
      tostring
    )
    client.take(5)
    for tick = 1, 360 do
      if tick <= 60 or tick > 300 then client.say(layouts.sync({ tick, 0, 0 }, 0, 0)) end
      client.take()
    end
    assert.same({ 0, 36 }, { refusals(scene.host), scene.host:get(client.avatar).position[1] })
  end)
end)
