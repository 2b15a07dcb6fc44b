local Attached = require("spec.bindings.dialects.support.attached")
local binary = require("spec.support.compat").binary
local layouts = require("spec.bindings.dialects.support.layouts")

local QUANTIZED = {
  kinds = { player = { position = "position", yaw = "yaw", animation = "animation", ["flags.stunned"] = "stunned" } },
}
local ANIMATION = { kinds = { player = { state = "animation" } } }
local ALIVE, MOVING, INVISIBLE, STUNNED = 1, 4, 16, 32

describe("a dialect without acknowledgements", function()
  local world, host
  local function start(policy)
    local player =
      { position = { type = "position", step = 1 }, yaw = "angle", animation = "animation", stunned = "bool" }
    player.aim = "animation"
    world = Attached.new({ policy = policy, schema = { player = player } })
    host = world.host
  end
  local function quantized(mapping) return world:attach("quantized", mapping or QUANTIZED, layouts.quantized_update) end
  local function animation() return world:attach("animation", ANIMATION, layouts.animations) end
  after_each(function() world:close() end)

  it("sends quantized updates", function()
    start()
    local client = quantized()
    host:set(client.avatar, { position = { 150000, -50, 249 }, yaw = 90, animation = "swim", stunned = true })
    local expected = { steps = { 476, 1024, 2 }, quadrant = { 1, -1 }, yaw = 90, velocity = { 0, 0, 0 } }
    expected.id, expected.animation, expected.flags = client.avatar, 5, ALIVE + STUNNED
    assert.same({ expected }, client.take(5))
    local last
    for tick = 1, 5 do
      host:set(client.avatar, { position = { 150000 + 10 * tick, -50, 249 } })
      last = client.take()[1] or last
    end
    assert.same({ { 6000, 0, 0 }, ALIVE + MOVING + STUNNED }, { last.velocity, last.flags })
  end)

  it("takes the step and the quadrant from the mapping", function()
    start()
    local client = quantized({ kinds = QUANTIZED.kinds, step = 4, quadrant = 1000 })
    host:set(client.avatar, { position = { 2041, 0, 0 } })
    local update = client.take()[1]
    assert.same({ 10, 2 }, { update.steps[1], update.quadrant[1] })
  end)

  it("leaves out an entity whose id the format cannot hold", function()
    start()
    local client = quantized()
    host:spawn("player", { id = 2 ^ 32 + 1 })
    assert.equal(1, #client.take(5))
  end)

  for period, policy in pairs({ [5] = "return {}", [2] = "return { throttle = { refresh = 2 } }" }) do
    it(("repeats a still world every %d s, and a leave twice"):format(period), function()
      start(policy)
      local client, dancer, other = quantized(), animation(), host:spawn("player")
      client.take()
      dancer.take()
      assert.equal(3 * 4, #client.take(60 * period * 4))
      assert.equal(3 * 4, #dancer.take(0))
      host:despawn(other)
      local leaves = 0
      for _, update in ipairs(client.take(60 * period * 4)) do
        if update.id == other then
          assert.equal(ALIVE + INVISIBLE, update.flags)
          leaves = leaves + 1
        end
      end
      assert.equal(3, leaves)
    end)
  end

  it("does not repeat the leave of an entity that is back", function()
    start("return { view = { radius = 500 } }")
    local client, other = quantized(), host:spawn("player")
    client.take(5)
    host:teleport(other, { 9000, 0, 0 })
    assert.equal(ALIVE + INVISIBLE, table.remove(client.take(5)).flags)
    host:teleport(other, { 0, 0, 0 })
    for _, update in ipairs(client.take(1000)) do
      assert.equal(ALIVE, update.flags)
    end
  end)

  it("puts a client's own position through writes", function()
    start([[return { writes = { player = { fields = { "position", "animation" }, max_speed = 1000 } } }]])
    local client = quantized()
    local native = world.sim:connect({ avatar = host:spawn("player") })
    client.take(40)
    client.say(layouts.sync({ 3, 0, 0 }, 45, 6))
    client.take(20)
    local seen = native:get(client.avatar)
    assert.same({ { 300, 0, 0 }, 0, "attack" }, { seen.position, seen.yaw, seen.animation })
    client.say(layouts.sync({ 900, 0, 0 }, 0, 0))
    assert.same({ 3, 0, 0 }, client.take()[1].steps)
    assert.equal(1, host:stats().refusals.INVALID_STATE)
    client.say(layouts.sync({ 3, 0, 0 }, 0 / 0, 0))
    client.say(layouts.sync({ 3, 0, 0 }, 0, 0):sub(1, -2))
    client.take()
    assert.same({ 300, 0, 0 }, host:get(client.avatar).position)
    assert.equal(2, host:stats().malformed)
  end)

  for _, speed in ipairs({ 150, 500, 900 }) do
    it(("lets a client walk at a max_speed of %d in whole metres, and no faster"):format(speed), function()
      start(([[return { writes = { player = { fields = { "position" }, max_speed = %d } } }]]):format(speed))
      local function is_refused(factor, angle)
        local client, before = quantized(), host:stats().refusals.INVALID_STATE
        client.take(60)
        -- Ten packets a second, as the format's own client sends.
        for packet = 1, 200 do
          local metres = factor * speed / 100 * packet / 10
          local x, y = math.floor(metres * math.cos(angle) + 0.5), math.floor(metres * math.sin(angle) + 0.5)
          client.say(layouts.sync({ x, y, 0 }, 0, 0))
          client.take(6)
          if host:stats().refusals.INVALID_STATE > before then return true end
        end
        return false
      end
      for _, angle in ipairs({ 0, 0.2, 0.5, 0.7, math.pi / 4 }) do
        assert.same({ false, true }, { is_refused(1, angle), is_refused(1.2, angle) }, angle)
      end
    end)
  end

  it("gives each format its own id for a state, or the policy's", function()
    start([[return { animation = { states = {
      attack = { length = 9 }, jump = { length = 9 }, swim = { loop = true }, dive = { loop = true },
      glide = { loop = true, formats = { animation = 7, quantized = 300 } } } } }]])
    local client, dancer = quantized(), animation()
    client.take(5)
    dancer.take()
    local expected = { attack = { 6, 3 }, jump = { 3, 7 }, swim = { 5, 0 }, dive = { 0, 0 }, glide = { 300, 7 } }
    for state, ids in pairs(expected) do
      host:play(client.avatar, state)
      assert.same(ids, { client.take()[1].animation, dancer.take(0)[1][1].state })
    end
  end)

  it("sends animation packets on change, batched above three and within a datagram", function()
    start()
    local client, ids = animation(), {}
    for index = 1, 100 do
      ids[index] = host:spawn("player")
    end
    local messages = client.take()
    assert.same({ 2, 59, 42 }, { #messages, #messages[1], #messages[2] })
    -- Past the first refresh.
    client.take(120)
    for count, shape in pairs({ [3] = { 3, false }, [4] = { 1, true } }) do
      for index = 1, count do
        host:set(ids[index], { position = { count, 0, 0 }, yaw = count })
      end
      assert.same({}, client.take())
      for index = 1, count do
        host:play(ids[index], "cast")
      end
      messages = client.take()
      assert.same(shape, { #messages, messages[1].is_batch })
      assert.same({ 4, 0, 0 }, { messages[1][1].state, messages[1][1].frame, messages[1][1].loop })
      assert.near(os.time(), messages[1][1].timestamp / 1e6, 5)
    end
  end)

  it("gives the frame that a refresh finds a clip at", function()
    start("return { throttle = { refresh = 0.5 } }")
    local client = animation()
    client.take()
    host:play(client.avatar, "death")
    client.take()
    local frames = client.take(60)
    assert.equal(15, frames[2][1].frame - frames[1][1].frame)
  end)

  it("shows only the main layer, at its speed", function()
    start("return { throttle = { refresh = 0.5 } }")
    local client = animation()
    client.take()
    host:play(client.avatar, "death", { speed = 0.4 })
    client.take()
    host:play(client.avatar, "cast", { layer = "aim" })
    local frames = client.take(60)
    assert.same({ 2, 6, 6 }, { #frames, frames[2][1].state, frames[2][1].frame - frames[1][1].frame })
    local mapping = { kinds = { player = { state = "aim" } } }
    assert.error_matches(
      function() world:attach("animation", mapping) end,
      'main animation layer, which is "animation"'
    )
  end)

  it("lets a client set its own animation and no other's", function()
    start([[return { writes = { player = { fields = { "animation" } } } }]])
    local client, other = animation(), animation()
    client.take(2)
    client.say(layouts.animation(client.avatar, 8))
    client.say(binary.pack("<I2i8", 1, 0) .. layouts.animation(other.avatar, 8))
    client.take(2)
    assert.same({ "crouch", "idle" }, { host:get(client.avatar).animation, host:get(other.avatar).animation })
    assert.equal(1, host:stats().refusals.INVALID_OWNERSHIP)
  end)
end)
