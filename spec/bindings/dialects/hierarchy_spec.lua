-- The formats have no parents, so a child's position and facing are the world's in both directions.
local Attached = require("spec.bindings.dialects.support.attached")
local json = require("dkjson")

local BODY = { position = "position", yaw = { type = "angle", orients = true } }
local MAPPING = { kinds = { player = { position = "position", rotation = "yaw" } } }
local POLICY = [[return {
  tiers = { { tolerance = { position = 0.1, angle = 45 } } },
  writes = { player = { fields = { "position", "yaw" } } },
}]]

describe("a rider on a turned ship, in a dialect,", function()
  local scene, host, ada, bob, ship

  -- The rider's x, y and degrees in the last update that the client is sent of it.
  local function last_seen(client, ticks)
    local seen
    for _, message in ipairs(client.take(ticks)) do
      for _, update in ipairs(message.updates or {}) do
        if update.actorId == tostring(ada.avatar) then
          seen = { update.position.x, update.position.y, math.floor(math.deg(update.rotation) + 0.5) }
        end
      end
    end
    return seen
  end

  before_each(function()
    scene = Attached.new({ schema = { player = BODY, ship = BODY }, policy = POLICY, log = function() end })
    host = scene.host
    local function decode(text) return (json.decode(text)) end
    ada, bob = scene:attach("actor", MAPPING, decode), scene:attach("actor", MAPPING, decode)
    for name, client in pairs({ ada = ada, bob = bob }) do
      client.say(json.encode({ type = "client:ready", clientId = name, clientVersion = "1" }))
    end
    bob.take(3)
    ship = host:spawn("ship", { position = { 10, 0, 0 }, yaw = 90 })
    host:set(ada.avatar, { parent = ship, position = { 20, 0, 0 }, yaw = 10 })
  end)
  after_each(function() scene:close() end)

  it("is sent in the world, and again when the ship turns by less than its own tolerance", function()
    assert.same({ 10, 20, 100 }, last_seen(bob, 3))
    host:set(ship, { yaw = 120 })
    assert.same({ 0, 17.32, 130 }, last_seen(bob, 3))
  end)

  it("is written in the world", function()
    ada.take(3)
    local state = { position = { x = 7, y = 1 }, rotation = math.pi }
    local update = { type = "client:actor:update", clientTimestamp = 0, sequence = 1, ownerId = "ada", state = state }
    update.actorId = tostring(ada.avatar)
    ada.say(json.encode(update))
    assert.same({ 7, 1, 180 }, last_seen(bob, 3))
    assert.same({ { 1, 3, 0 }, 90 }, { host:get(ada.avatar).position, host:get(ada.avatar).yaw })
  end)
end)
