-- Parents that turn their children, on the host.
local Scene = require("spec.support.scene")
local compat = require("spec.support.compat")

local YAW = { type = "angle", orients = true }
local SCHEMA = {
  ship = { position = "position", yaw = YAW },
  plane = { position = "position", attitude = { type = "quat", orients = true } },
  turret = { yaw = YAW },
  spy = { position = "position", yaw = { type = "angle", orients = true, to = "owner" } },
  crate = { position = "position", yaw = "angle" },
  penned = { position = { type = "position", min = -20, max = 20 } },
  token = { position = { type = "position", dimensions = 2 } },
  buff = { level = "int" },
}

local function about_x(degrees) return { math.sin(math.rad(degrees / 2)), 0, 0, math.cos(math.rad(degrees / 2)) } end
local function about_z(degrees) return { 0, 0, math.sin(math.rad(degrees / 2)), math.cos(math.rad(degrees / 2)) } end

local function assert_near(expected, got, margin)
  assert.equal(#expected, #got)
  for i = 1, #expected do
    assert.near(expected[i], got[i], margin or 1e-9)
  end
end

describe("a parent that orients", function()
  local scene, host
  local function open(policy)
    scene = Scene.new({ schema = SCHEMA, policy = policy, host = { history = true } })
    host = scene.host
  end
  local function spawn(kind, position, fields)
    fields = fields or {}
    fields.position = position
    return host:spawn(kind, fields)
  end
  local function place(id, seconds) return (host:world_pose(id, seconds)) end
  local function facing(id) return (select(2, host:world_pose(id))) end
  local function heading(id)
    local x, y, z, w = compat.unpack(facing(id))
    local along, across = 1 - 2 * (y * y + z * z), 2 * (x * y + w * z)
    return math.deg(math.acos(along / math.sqrt(along ^ 2 + across ^ 2))) * (across < 0 and -1 or 1)
  end
  after_each(function() scene:close() end)

  it("turns its children to the greatest depth, each relative to the last", function()
    open()
    local top = spawn("ship", { 5, 0, 0 }, { yaw = 90 })
    local last = top
    for _ = 1, 16 do
      last = spawn("ship", { 1, 0, 0.5 }, { yaw = 90, parent = last })
    end
    assert_near({ 5, 0, 8 }, place(last))
    assert.near(90, heading(last), 1e-9)
  end)

  it("may be a quaternion or have no position, and an angle without the option turns nothing", function()
    open()
    local plane = spawn("plane", { 0, 0, 10 }, { attitude = about_x(90) })
    local turret = host:spawn("turret", { yaw = 90, parent = plane })
    assert_near({ 0, 0, 12 }, place(spawn("crate", { 2, 0, 0 }, { parent = turret })), 1e-3)
    local plain = spawn("crate", { 2, 0, 0 }, { parent = spawn("crate", { 1, 0, 0 }, { yaw = 90 }) })
    assert.same({ { 3, 0, 0 }, { 0, 0, 0, 1 } }, { host:world_pose(plain) })
  end)

  it("moves a child through queries and views when it only turns", function()
    open("return { view = { radius = 30 } }")
    for i = 1, 400 do
      spawn("crate", { 1000 + i, 0, 0 })
    end
    local ship = spawn("ship", { 0, 0, 0 })
    local rider = spawn("crate", { 100, 0, 0 }, { parent = ship })
    local ashore, aboard = spawn("crate", { 0, 100, 0 }), spawn("crate", { 100, 1, 0 }, { parent = ship })
    local watcher, passenger = scene:connect({ avatar = ashore, loss = 0 }), scene:connect({ avatar = aboard })
    scene:run(1)
    assert.is_nil(watcher:get(rider) or passenger:get(ashore))
    host:set(ship, { yaw = 90 })
    assert.equal(3, #host:overlap({ from = { 0, 100, 0 }, radius = 2 }))
    scene:run(1)
    assert_near({ 0, 100, 0 }, watcher:sample(rider).world_position, 1e-6)
    assert.truthy(passenger:get(ashore))
  end)

  it("takes a child out of a view on the tick that it swings it far away", function()
    open("return { view = { radius = 30 } }")
    local ship = spawn("ship", { 0, 0, 0 })
    local rider = spawn("crate", { 100, 0, 0 }, { parent = ship })
    local client = scene:connect({ avatar = spawn("crate", { 100, 5, 0 }) })
    scene:run(1)
    for turn = 1, 12 do
      host:set(ship, { yaw = turn % 2 * 180 })
      scene.sim:step()
      assert.equal(turn % 2 == 0, host:explain(rider, client.id).visible)
    end
  end)

  it("leaves orphans their place and facing", function()
    open()
    local ship = spawn("ship", { 10, 0, 0 }, { yaw = 90 })
    local boat = spawn("ship", { 2, 0, 0 }, { yaw = 30, parent = ship })
    local plane = spawn("plane", { 0, 3, 0 }, { attitude = about_z(45), parent = ship })
    host:despawn(ship)
    assert.same({ { 10, 2, 0 }, 120 }, { host:get(boat).position, host:get(boat).yaw })
    assert.same({ 7, 0, 0 }, host:get(plane).position)
    assert_near(about_z(135), host:get(plane).attitude, 1e-3)
  end)

  it("leaves a kept child its place and facing", function()
    open("return { view = { radius = 30 }, tiers = { { keep = true } } }")
    local boat = spawn("ship", { 2, 0, 0 }, { yaw = 30, parent = spawn("ship", { 10, 0, 0 }, { yaw = 90 }) })
    local avatar = spawn("crate", { 0, 0, 0 })
    local client = scene:connect({ avatar = avatar })
    scene:run(1)
    host:teleport(avatar, { 500, 0, 0 })
    scene:run(1.5)
    local kept = client:get(boat)
    assert.same(
      { position = { 10, 2, 0 }, yaw = 120 },
      { position = kept.position, yaw = kept.yaw, parent = kept.parent }
    )
  end)

  it("hides its children from a client that may not see how it faces", function()
    open()
    local owner, other = scene:connect(), scene:connect()
    local spy = spawn("spy", { 0, 0, 0 }, { yaw = 90, owner = owner.id })
    local case, gun = spawn("crate", { 1, 0, 0 }, { parent = spy }), host:spawn("turret", { parent = spy })
    local buff = host:spawn("buff", { parent = spy })
    scene:run(1)
    assert.truthy(owner:get(case) and owner:get(gun) and other:get(spy) and other:get(buff))
    assert.is_nil(other:get(case) or other:get(gun))
    assert.equal("parent", host:explain(case, other.id).cause)
    host:set_owner(spy, other.id)
    scene:run(1)
    assert.is_nil(owner:get(case))
    assert_near({ 0, 1, 0 }, other:sample(case).world_position)
  end)

  it("is remembered, along the arc between two ticks and after it has despawned", function()
    open()
    local ship = spawn("ship", { 0, 0, 0 })
    local rider = spawn("crate", { 10, 0, 0 }, { parent = ship })
    scene:run(0.1)
    host:set(ship, { yaw = 90 })
    scene.sim:step()
    local position, rotation = host:world_pose(rider, 0.5 / 60)
    assert_near({ math.sqrt(50), math.sqrt(50), 0 }, position)
    assert_near(about_z(45), rotation)
    host:despawn(ship)
    spawn("ship", { 50, 0, 0 }, { id = ship })
    scene.sim:step()
    assert_near({ 0, 10, 0 }, place(rider, 1 / 60))
    assert_near({ 5, 5, 0 }, place(rider, 1.5 / 60))
    assert.is_nil(host:world_pose(ship, 0.05))
    assert.is_nil(host:world_pose(12345))
    assert.error_matches(function() host:world_pose(rider, -1) end, "seconds must not be negative")
  end)

  it("has a client's write of a facing refused if that was meant for the last parent", function()
    open('return { writes = { ship = { fields = { "yaw" } } } }')
    local client = scene:connect()
    local ship, boat = spawn("ship", { 0, 0, 0 }, { yaw = 90 }), spawn("ship", { 5, 0, 0 }, { owner = client.id })
    scene:run(1)
    client:set(boat, { yaw = 10 })
    host:set_parent(boat, ship)
    scene:run(1)
    assert.same({ 270, 1 }, { host:get(boat).yaw, host:stats().refusals.STALE })
  end)

  describe("under set_parent", function()
    before_each(function() open() end)

    it("takes and lets go of a child that keeps its place and facing", function()
      local ship = spawn("ship", { 10, 0, 0 }, { yaw = 90 })
      local boat = spawn("ship", { 10, 4, 1 }, { yaw = 100 })
      host:set_parent(boat, ship)
      local state = host:get(boat)
      assert.same({ { 4, 0, 1 }, 10, ship }, { state.position, state.yaw, state.parent })
      host:set_parent(boat, false)
      state = host:get(boat)
      assert.same({ { 10, 4, 1 }, 100 }, { state.position, state.yaw, state.parent })
      host:set(boat, { parent = ship })
      assert.same({ 10, 4, 1 }, host:get(boat).position)
    end)

    it("keeps a quaternion's whole rotation under a tilt, and an angle's heading", function()
      for degrees = 20, 340, 40 do
        local deck = spawn("plane", { 3, 2, 1 }, { attitude = about_x(degrees) })
        local plane, sailor = spawn("plane", { 9, 9, 9 }, { attitude = about_z(70) }), spawn("ship", nil, { yaw = 70 })
        host:set_parent(plane, deck)
        host:set_parent(sailor, deck)
        assert_near({ 9, 9, 9 }, place(plane), 0.01)
        assert_near(about_z(70), facing(plane), 1e-3)
        assert.near(70, heading(sailor), 0.3)
      end
    end)

    it("refuses a pose that the child cannot hold, and changes nothing", function()
      local high, fallen = spawn("ship", { 100, 0, 5 }), spawn("plane", nil, { attitude = about_x(90) })
      local cases = {
        { "penned", high, "penned.position: %-100 is out of range" },
        { "token", high, "token.position: a position with no z cannot hold a height of %-5" },
        { "ship", fallen, "ship.yaw: no angle keeps its heading" },
        { "ship", 12345, "no entity has id 12345" },
      }
      for _, case in ipairs(cases) do
        local id = host:spawn(case[1])
        local before = host:get(id)
        assert.error_matches(function() host:set_parent(id, case[2]) end, case[3])
        assert.same(before, host:get(id))
      end
      assert.error_matches(function() host:set_parent(high, high) end, "its own ancestor")
      assert.has_error(function() host:set_parent(high) end)
    end)
  end)
end)
