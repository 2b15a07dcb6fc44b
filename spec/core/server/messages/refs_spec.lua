local Attached = require("spec.bindings.dialects.support.attached")
local Scene = require("spec.support.scene")
local game = require("spec.support.game")
local json = require("dkjson")
local writers = require("spec.support.writers")

local REFS = { one = "ref", list = { type = "list", of = "ref" }, map = { type = "map", of = "ref" } }
local SCHEMA = { unit = { position = "position", name = "string", hidden = "bool", pet = "ref" } }
local POLICY = [[return { view = { radius = 100 }, writes = { unit = { fields = { "position", "pet" } } },
  classify = function(entity) if entity.hidden then return false end end }]]

describe("a ref in", function()
  for _, verb in ipairs({ "send", "input" }) do
    local heard, before_reading
    local function each_seed(body)
      local function note(_, _, _, fields)
        heard[#heard + 1] = { fields.one or false, fields.list[1] or false, fields.map.key or false }
        if before_reading then before_reading() end
      end
      local host = { inputs = { pick = REFS }, events = { pick = REFS }, input = note, event = note }
      Scene.each_seed({ schema = SCHEMA, policy = POLICY, host = host, seeds = 3 }, function(scene)
        heard, before_reading = {}, nil
        local link = {}
        local function tap_up() return not link.is_cut and nil end
        local client = game.join(scene, { loss = 0, tap_up = tap_up })
        local function pick(id) client[verb](client, "pick", { one = id, list = { id }, map = { key = id } }) end
        body(scene, scene.host, pick, client, link)
      end)
    end
    local function all(id) return { id, id, id } end

    describe(verb == "send" and "an event" or "an input", function()
      it("reads as nil unless its target lives and the client sees it", function()
        each_seed(function(scene, host, pick)
          local near, gone = host:spawn("unit"), host:spawn("unit")
          local far, hidden = host:spawn("unit", { position = { 500, 0, 0 } }), host:spawn("unit", { hidden = true })
          scene:run(1)
          for _, id in ipairs({ near, gone, far, hidden, 999, -1 }) do
            pick(id)
          end
          host:despawn(gone)
          scene:run(1)
          assert.same({ all(near), all(false), all(false), all(false), all(false), all(false) }, heard)
        end)
      end)

      it("reads as nil once an earlier callback of the tick has despawned its target", function()
        each_seed(function(scene, host, pick)
          local loot = host:spawn("unit")
          scene:run(1)
          before_reading = function()
            if heard[#heard][1] then host:despawn(loot) end
          end
          pick(loot)
          pick(loot)
          scene:run(1)
          assert.same({ all(loot), all(false) }, heard)
        end)
      end)

      for _, outage in ipairs({ "no", "an upward", "a full" }) do
        it(("does not name the next entity with that id, after %s outage"):format(outage), function()
          each_seed(function(scene, host, pick, client, link)
            local loot = host:spawn("unit")
            scene:run(1)
            link.is_cut = outage == "an upward"
            scene.sim:link(client, { loss = outage == "a full" and 1 or 0 })
            pick(loot)
            host:despawn(loot)
            host:spawn("unit", { id = loot })
            scene:run(1.5)
            link.is_cut = false
            scene.sim:link(client, { loss = 0 })
            scene:run(1)
            pick(loot)
            scene:run(1)
            assert.same({ all(false), all(loot) }, heard)
          end)
        end)
      end
    end)
  end

  it("an input reads as nil in the step too, and after the step has despawned its target", function()
    local seen, host = {}, nil
    local options = {
      inputs = { pick = REFS },
      step = function(_, _, fields)
        seen[#seen + 1] = fields.one or false
        if fields.one then host:despawn(fields.one) end
      end,
      input = function(_, _, _, fields) seen[#seen + 1] = fields.one or false end,
    }
    Scene.each_seed({ schema = SCHEMA, host = options, seeds = 1 }, function(scene)
      host = scene.host
      local loot, client = host:spawn("unit"), game.join(scene)
      client:input("pick", { one = 999 })
      client:input("pick", { one = loot })
      scene:run(1)
      assert.same({ false, false, loot, false }, seen)
    end)
  end)

  it("a write is refused if the client meant an earlier entity with that id", function()
    Scene.each_seed({ schema = SCHEMA, policy = POLICY, seeds = 3 }, function(scene, host)
      local pet = host:spawn("unit")
      local client, avatar = game.join(scene)
      client:set(avatar, { pet = pet })
      host:despawn(pet)
      host:spawn("unit", { id = pet })
      scene:run(1)
      assert.same({ { "UNKNOWN_ACTOR" } }, { writers.refusals(client), host:get(avatar).pet })
      client:set(avatar, { pet = pet })
      scene:run(1)
      assert.equal(pet, host:get(avatar).pet)
    end)
  end)

  it("a dialect's input reads as nil likewise", function()
    local seen = {}
    local scene = Attached.new({
      schema = { player = { position = "position" } },
      inputs = { pick = { one = "ref" } },
      input = function(_, _, _, fields) seen[#seen + 1] = fields.one or false end,
    })
    finally(function() scene:close() end)
    local mapping =
      { kinds = { player = { position = "position" } }, inputs = { pick = { ["mouse.buttons"] = "one" } } }
    local client = scene:attach("actor", mapping, tostring)
    client.say(json.encode({ type = "client:ready", clientId = "ada", clientVersion = "1" }))
    client.take(5)
    for sequence, id in ipairs({ client.avatar, 999 }) do
      local mouse = { position = { x = 0, y = 0 }, buttons = id }
      local input = { timestamp = 0, deltaTime = 0.016, keys = { pressed = {}, released = {} }, mouse = mouse }
      local message = { type = "client:input", clientTimestamp = 0, sequence = sequence, inputs = { input } }
      message.actorId, message.ownerId = tostring(client.avatar), "ada"
      client.say(json.encode(message))
    end
    client.take(5)
    assert.same({ client.avatar, false }, seen)
  end)
end)
