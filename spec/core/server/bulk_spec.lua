local Scene = require("spec.support.scene")
local compat = require("spec.support.compat")
local between = Scene.assert_between

local schema = {
  chest = {
    position = "position",
    data = "bytes",
    items = { type = "list", of = "int" },
    stats = { type = "map", of = "int" },
  },
}

local function noise(size)
  local words = {}
  for i = 1, math.ceil(size / 8) do
    words[i] = compat.binary.pack("j", compat.random_int64())
  end
  return table.concat(words):sub(1, size)
end

describe("large state", function()
  it("shows a large value that returns after a small one", function()
    Scene.each_seed({ schema = schema, seeds = 2 }, function(scene, host)
      local large, id, client = noise(3000), host:spawn("chest", {}), scene:connect()
      for _, data in ipairs({ large, "small", large }) do
        host:set(id, { data = data })
        scene:run(2)
        assert.equal(data, client:get(id).data)
      end
    end)
  end)

  for _, count in ipairs({ 20, 2000 }) do
    it(("sends only what changed in a list and a map of %d"):format(count), function()
      Scene.each_seed({ schema = schema }, function(scene, host, sim)
        local items, stats = {}, {}
        for i = 1, count do
          items[i], stats["key" .. i] = math.random(1e9), math.random(1e9)
        end
        local id, client = host:spawn("chest", { items = items, stats = stats }), scene:connect()
        scene:run(3)
        sim:link(client, { loss = 0, jitter = 0.005 })
        for _, edit in ipairs({
          function() items[count / 2] = 5 end,
          function() table.insert(items, 3, 77) end,
          function() table.remove(items, 1) end,
          function() stats.key7 = 1 end,
          function() stats.fresh = 1 end,
          function() stats.key12 = nil end,
        }) do
          local before = host:stats().state_bytes
          edit()
          host:set(id, { items = items, stats = stats })
          scene:run(0.5)
          scene:assert_mirrored(client, { id })
          between(1, 40, host:stats().state_bytes - before, "bytes for one change")
        end
      end)
    end)
  end

  it("of 64 KiB arrives whole, while the entity moves on", function()
    Scene.each_seed({ schema = schema, policy = Scene.policy(60) }, function(scene, host)
      local id, client = host:spawn("chest", { data = "small" }), scene:connect()
      local function move(time) host:set(id, { position = { 4 * time, 0, 0 } }) end
      scene:run(1, move)
      for _ = 1, 2 do
        local old, new = host:get(id).data, noise(65000)
        host:set(id, { data = new })
        scene:run(2, move, function()
          local drawn = client:sample(id)
          assert(drawn.data == old or drawn.data == new, "the value is torn")
          between(-0.03, 0.03, drawn.position[1] - 4 * client:stats().time, "error during a transfer")
        end)
        assert.is_true(client:get(id).data == new)
      end
    end)
  end)

  it("is there from the first time that a new entity is seen", function()
    Scene.each_seed({ schema = schema }, function(scene, host)
      local data = noise(65000)
      local id, client = host:spawn("chest", { data = data }), scene:connect()
      scene:run(3, nil, function()
        local state = client:get(id) or client:sample(id)
        assert(not state or state.data == data, "the entity came without its data")
      end)
      scene:assert_mirrored(client, { id })
    end)
  end)

  it("that shrinks before it has arrived does not keep a new entity hidden", function()
    Scene.each_seed({ schema = schema }, function(scene, host, sim)
      local client = scene:connect()
      scene:run(1)
      local id = host:spawn("chest", { data = noise(5000) })
      sim:step(2)
      host:set(id, { data = "small" })
      scene:run(1)
      scene:assert_mirrored(client, { id })
    end)
  end)

  it("of 64 fields that outgrow a datagram applies whole", function()
    local wide = {}
    for i = 1, 64 do
      wide["field" .. i] = { type = "string" }
    end
    Scene.each_seed({ schema = { wide = wide } }, function(scene, host)
      local id, client = host:spawn("wide", {}), scene:connect()
      local function fill()
        local fields, stamp = {}, noise(4)
        for name in pairs(wide) do
          fields[name] = stamp .. noise(28)
        end
        host:set(id, fields)
      end
      scene:run(2, fill, function()
        local state = client:get(id)
        for name in pairs(state and wide or {}) do
          assert(state[name]:sub(1, 4) == state.field1:sub(1, 4), "the update is torn")
        end
      end)
      assert.is_true(client:stats().updates > 80)
      scene:run(2)
      scene:assert_mirrored(client, { id })
    end)
  end)
end)
