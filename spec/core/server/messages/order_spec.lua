local Scene = require("spec.support.scene")

local OPTIONS = {
  schema = {
    unit = {
      position = "position",
      life = "int",
      health = "int",
      words = "string",
      killer = "ref",
      hidden = "bool",
      orders = { type = "int", to = "owner" },
    },
  },
  host = { events = { note = { life = "int" } } },
  policy = [[return {
    tiers = { { name = "slow", rate = 2 } },
    classify = function(entity) if entity.hidden then return false end end,
  }]],
}

local LOSSY = { loss = 0.2, jitter = 0.04 }

-- What a game would see of one id: its events in order, and the last state that it drew.
local function watch(scene, client, id, seconds, change)
  local told, drawn = {}, nil
  scene:run(seconds, change, function()
    for _, event in ipairs(client:events()) do
      if event.id == id then told[#told + 1] = { type = event.type, fields = event.fields, drawn = drawn } end
    end
    drawn = client:sample(id)
  end)
  return told
end

local function last_drawn(scene, client, id)
  local told = watch(scene, client, id, 3)
  assert.equal("despawn", told[#told].type)
  return told[#told].drawn
end

local function seen_unit(scene, host, fields)
  local client = scene:connect(LOSSY)
  local id = host:spawn("unit", fields)
  host:set(id, { health = 100, owner = client.id })
  watch(scene, client, id, 2)
  return client, id
end

describe("an id that is used again and again", function()
  it("is told as spawn, the events about that life, and despawn", function()
    Scene.each_seed(OPTIONS, function(scene, host)
      local client, life, sent = scene:connect(LOSSY), 0, 0
      scene:run(1)
      local function note()
        local is_reliable = math.random() < 0.5
        host:send("note", { life = is_reliable and life or -life }, { about = 7, unreliable = not is_reliable })
        sent = sent + (is_reliable and 1 or 0)
      end
      local ticks = 0
      local told = watch(scene, client, 7, 16, function()
        ticks = ticks + 1
        if ticks > 300 then return end
        if host:get(7) and math.random() < 0.05 then
          note()
          host:despawn(7)
        end
        if not host:get(7) and (ticks == 300 or math.random() < 0.6) then
          life = life + 1
          host:spawn("unit", { id = 7, life = life })
          note()
        end
      end)
      local is_shown, stay, heard = false, nil, 0
      for _, event in ipairs(told) do
        assert.equal(event.type ~= "spawn", is_shown, "a " .. event.type)
        is_shown = event.type ~= "despawn"
        local about = event.fields and math.abs(event.fields.life)
        if about then assert.equal(stay or about, about) end
        stay, heard = about, heard + (about and event.fields.life > 0 and 1 or 0)
      end
      assert.equal(sent, heard)
      assert.equal(life, client:sample(7).life)
    end)
  end)
end)

describe("an entity's last values", function()
  for name, words in pairs({ small = "farewell", large = ("farewell "):rep(500) }) do
    it(("are drawn before its despawn, with a %s string among them"):format(name), function()
      Scene.each_seed(OPTIONS, function(scene, host)
        local client, id = seen_unit(scene, host, {})
        host:set(id, { health = 0, words = words, orders = 3 })
        host:despawn(id)
        local last = last_drawn(scene, client, id)
        assert.same({ 0, words, 3 }, { last.health, last.words, last.orders })
      end)
    end)
  end

  it("leave out what was written for a new owner", function()
    Scene.each_seed(OPTIONS, function(scene, host)
      local client, id = seen_unit(scene, host, {})
      host:set(id, { health = 0, owner = scene:connect().id, orders = 3 })
      host:despawn(id)
      local last = last_drawn(scene, client, id)
      assert.equal(0, last.health)
      assert.is_nil(last.orders)
    end)
  end)

  for name, change in pairs({ classify = { hidden = true }, ["a layer"] = { layer = 2 } }) do
    it(("are hidden if %s hides it as it despawns"):format(name), function()
      Scene.each_seed(OPTIONS, function(scene, host)
        local client, id = seen_unit(scene, host, {})
        host:set(id, change)
        host:set(id, { health = 1 })
        host:despawn(id)
        assert.equal(100, last_drawn(scene, client, id).health)
      end)
    end)
  end

  it("never name an entity that took their target's id on that tick", function()
    Scene.each_seed(OPTIONS, function(scene, host)
      host:spawn("unit", { id = 7 })
      local client, id = seen_unit(scene, host, {})
      host:set(id, { health = 0, killer = 7 })
      host:despawn(id)
      host:despawn(7)
      host:spawn("unit", { id = 7 })
      local last = last_drawn(scene, client, id)
      assert.equal(0, last.health)
      assert.is_nil(last.killer)
    end)
  end)
end)
