local Decoder = require("spec.core.protocol.support.decoder.packets")
local Scene = require("spec.support.scene")
local duel = require("spec.core.server.animation.support.duel")
local prediction = require("spec.core.protocol.support.decoder.prediction")

-- A predicting client whose packets also go to a decoder, which then calls on_packet(decoder). `link.loss` can change.
local function connect(scene, avatar, link, on_packet)
  local seen = {}
  local decoder = Decoder.new(function() end, seen)
  local function tap(bytes)
    if math.random() < link.loss then return false end
    decoder.input_ack = nil
    decoder:take(bytes)
    if on_packet then on_packet(decoder) end
    return true
  end
  local client = scene.sim:connect({ avatar = avatar, latency = 0.04, tap = tap })
  client:predict(duel.step, duel.simulate)
  scene:run(0.5)
  return client, decoder, seen
end

local function rules_of(decoder, name)
  for _, kind in ipairs(decoder.kinds) do
    for _, field in ipairs(kind.name == "fighter" and kind or {}) do
      if field.name == name then return field.rules end
    end
  end
end

describe("a decoder that follows docs/protocol.md, in a game that predicts,", function()
  it("reads the settings, makes the ids of spawns, and follows a reload", function()
    Scene.each_seed(duel.options({ prediction = duel.TICKED, seeds = 1 }), function(scene, host)
      local client, decoder = connect(scene, host:spawn("fighter", {}), { loss = 0 })
      local kinds = { bolt = true, fighter = true }
      assert.same({ steady = "move", missing_input = "neutral", catch_up = 60, kinds = kinds }, decoder.prediction)
      for sequence = 1, 3 do
        client:input("cast")
        scene:run(0.3)
        assert.equal("bolt", host:get(prediction.id(decoder, sequence, 0)).kind)
      end
      scene:reload(duel.policy({ prediction = [[prediction = { missing_input = "repeat", catch_up = 0.5 },]] }))
      scene:run(0.3)
      assert.same({ steady = "move", missing_input = "repeat", catch_up = 30, kinds = {} }, decoder.prediction)
    end)
  end)

  it("finds the host's exact state wherever the list says that it is, under loss", function()
    Scene.each_seed(duel.options({ prediction = duel.TICKED, more = "override = false" }), function(scene, host)
      local other = duel.join(scene, "lan", { 3, 0, 0 })
      local avatar, far = host:spawn("fighter", {}), host:spawn("fighter", { position = { 50, 0, 0 } })
      local still = host:spawn("fighter", { position = { 0, 2, 0 }, animation = "swim" })
      local link, history, claims, found = { loss = 0 }, {}, {}, {}
      local client = connect(scene, avatar, link, function(decoder)
        local list = decoder.input_ack and decoder.input_ack.predicted or {}
        found.undoable = found.undoable or (list.undoable or 0) > 0
        for _, entry in ipairs(list) do
          local slot = prediction.exact_slot(decoder, entry)
          found[slot and "keyframe " .. math.min(entry.keyframe, 3) or "lacking"] = true
          if slot then
            claims[#claims + 1] = { decoder.tick, slot.id, decoder:get(slot.id).position }
            found[slot.id] = entry
          end
        end
      end)
      link.loss, claims = 0.2, {}
      for tick = 1, 240 do
        other.client:input("move", { x = 0.5 })
        if tick <= 180 then client:input("move", { x = tick % 40 < 20 and 1 or 0 }) end
        scene:run(1 / 60)
        history[host:stats().ticks] =
          { [avatar] = host:get(avatar), [other.id] = host:get(other.id), [still] = host:get(still) }
      end
      for _, claim in ipairs(claims) do
        if history[claim[1]] then assert.same(history[claim[1]][claim[2]].position, claim[3]) end
      end
      assert.is_true(#claims > 300)
      assert.is_true(
        found["keyframe 0"] and found["keyframe 1"] and found["keyframe 3"] and found.lacking and found.undoable
      )
      assert.same(
        { "avatar", 0, "thing", 1 },
        { found[avatar].role, found[avatar].kept, found[still].role, found[still].kept }
      )
      assert.same({ "player", "move", 0.5 }, { found[other.id].role, found[other.id].input, found[other.id].fields.x })
      assert.is_nil(found[far])
    end)
  end)

  it("reads the animation rules, and the avatar's kept layers where there are no ticks", function()
    Scene.each_seed(duel.options({ more = "override = false", seeds = 1 }), function(scene, host)
      local _, decoder = connect(scene, host:spawn("fighter", { animation = "swim" }), { loss = 0 })
      local rules = rules_of(decoder, "animation")
      assert.same({ false, 0.1, 4 }, { rules.overrides, rules.hysteresis, #rules })
      assert.same({ "height", 500, "low" }, { rules[1][1].field, rules[1][1].low, rules[2][1].text })
      assert.same({ state = 2, faster_than = 4 }, rules[3])
      assert.same({ overrides = false }, rules_of(decoder, "upper"))
      assert.same({ hold = true, priority = 10 }, decoder.states.death)
      assert.equal(1, decoder.input_ack.kept)
      assert.is_nil(decoder.prediction)

      scene:reload(duel.policy({ rules = [[{ { when = { secret = 7 }, state = "run" } }]] }))
      scene:run(0.3)
      assert.same({ overrides = true }, rules_of(decoder, "animation"))
    end)
  end)

  it("is not told that the game has set a layer that it may not see", function()
    local options = duel.options({ prediction = duel.TICKED, more = "override = false", seeds = 1 })
    options.schema = {
      fighter = {
        position = "position",
        animation = { type = "animation", to = "owner" },
        upper = "animation",
        height = "float",
        stance = "string",
      },
      bolt = duel.SCHEMA.bolt,
    }
    Scene.each_seed(options, function(scene, host)
      host:spawn("fighter", { animation = "swim" })
      local kept = {}
      connect(scene, host:spawn("fighter", { animation = "swim" }), { loss = 0 }, function(decoder)
        for _, entry in ipairs(decoder.input_ack and decoder.input_ack.predicted or {}) do
          kept[entry.role] = entry.kept
        end
      end)
      assert.same({ avatar = 1, thing = 0 }, kept)
    end)
  end)

  it("is sent no rules by a host that does not predict", function()
    local options = duel.options({ seeds = 1 })
    options.host.step = nil
    Scene.each_seed(options, function(scene, host)
      local _, _, seen = connect(scene, host:spawn("fighter", {}), { loss = 0 })
      assert.same({ 1 }, { seen["animations message"], seen["animation rules"] })
    end)
  end)
end)
