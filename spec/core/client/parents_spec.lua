local Scene = require("spec.support.scene")

local SCHEMA = {
  thing = { position = "position", health = "int", text = "string" },
  stealthy = { position = { type = "position", to = "owner" } },
}
local LOSSY = { loss = 0.3 }

local function each_seed(policy, body) Scene.each_seed({ schema = SCHEMA, policy = policy, seeds = 2 }, body) end

local function at(x) return { x, 0, 0 } end

-- Adds up the positions of an entity and its parents as an engine would, so each parent that is named must be there.
local function composed(client, read, id)
  local x = 0
  while id do
    local state = assert(read(client, id), "a state names a parent that is not there")
    x, id = x + state.position[1], state.parent
  end
  return x
end

-- Whatever the client shows of these entities is at their place in the world, which never changes.
local function assert_placed(client, places)
  for _, id in ipairs(client:entities()) do
    if places[id] then
      Scene.assert_between(places[id], places[id], composed(client, client.get, id), "the newest x")
    end
  end
  for _, id in ipairs(client:entities("drawn")) do
    if places[id] then
      Scene.assert_between(places[id], places[id], client:sample(id).world_position[1], "the drawn x")
      Scene.assert_between(places[id], places[id], composed(client, client.sample, id), "the sum of positions")
    end
  end
end

describe("a child", function()
  it("is announced after all its parents when a budget brings it first", function()
    each_seed("return { throttle = { budget = 3000 } }", function(scene, host)
      local places, parents, ids = {}, {}, {}
      for i = 1, 17 * 8 do
        ids[i] = host:spawn("thing", { position = at(1) })
        places[ids[i]] = 17 - math.floor((i - 1) / 8)
      end
      for i = 1, 16 * 8 do
        parents[ids[i]] = ids[i + 8]
        host:set(ids[i], { parent = ids[i + 8] })
      end
      local client, known = scene:connect(), {}
      scene:run(4, nil, function()
        for _, event in ipairs(client:events()) do
          assert(not parents[event.id] or known[parents[event.id]], "a child was announced first")
          known[event.id] = true
        end
        assert_placed(client, places)
      end)
      scene:assert_mirrored(client, ids)
    end)
  end)

  it("stays where it was, with its other fields current, until a new parent has come", function()
    each_seed("return { throttle = { budget = 4000 } }", function(scene, host)
      local rider = host:spawn("thing", { position = at(51) })
      local client = scene:connect(Scene.CLEAN)
      scene:run(1)
      local noise = {}
      for i = 1, 4000 do
        noise[i] = string.char(math.random(32, 126))
      end
      local mount = host:spawn("thing", { position = at(50), text = table.concat(noise) })
      host:set(rider, { parent = mount, position = at(1), health = 7 })
      scene:run(0.5, nil, function() assert_placed(client, { [rider] = 51 }) end)
      assert.same(
        { { rider }, 7, 7 },
        { client:entities("drawn"), client:get(rider).health, client:sample(rider).health }
      )
      scene:run(3, nil, function() assert_placed(client, { [rider] = 51 }) end)
      assert.equal(mount, client:sample(rider).parent)
    end)
  end)

  it("stays where a moving parent despawned until a short budget brings its own change", function()
    each_seed("return { throttle = { budget = 2000 } }", function(scene, host)
      local train, riders, x = host:spawn("thing", {}), {}, 100
      for i = 1, 400 do
        riders[i] = host:spawn("thing", { parent = train, position = at(1) })
      end
      local client = scene:connect(Scene.CLEAN)
      scene:run(12, function()
        x = x + 0.1
        host:set(train, { position = at(x) })
      end)
      host:despawn(train)
      scene:run(0.5)
      for _ = 1, 12 do
        for _, rider in ipairs(riders) do
          Scene.assert_between(x + 0.8, x + 1.2, client:sample(rider).world_position[1], "the drawn x")
          Scene.assert_between(x + 0.8, x + 1.2, composed(client, client.get, rider), "the newest x")
        end
        scene:run(0.5)
      end
      scene:assert_mirrored(client, riders)
    end)
  end)

  local function shuffle(scene, host, reuses_ids)
    local places, ids, last_id = {}, {}, 0
    local function spawn(index, id)
      last_id = last_id + 1
      ids[index] = host:spawn("thing", { id = id or last_id, position = at(10 * last_id) })
      places[ids[index]] = 10 * last_id
    end
    for index = 1, 12 do
      spawn(index)
    end
    local client = scene:connect(LOSSY)
    -- An entity whose id is reused has no one place, so only the first half is watched.
    local function watch()
      local watched = {}
      for index = 1, reuses_ids and 6 or 12 do
        watched[ids[index]] = places[ids[index]]
      end
      assert_placed(client, watched)
    end
    scene:run(5, function()
      local index, other = math.random(12), ids[math.random(14)]
      if math.random() < 0.2 and (index > 6 or not reuses_ids) then
        host:despawn(ids[index])
        spawn(index, reuses_ids and ids[index])
      else
        -- The host refuses a loop.
        pcall(
          host.set,
          host,
          ids[index],
          { parent = other or false, position = at(places[ids[index]] - (places[other] or 0)) }
        )
      end
    end, watch)
    scene:run(1, nil, watch)
    scene:run(3)
    scene:assert_mirrored(client, ids)
  end

  for name, policy in pairs({
    ["loss"] = "return {}",
    ["loss and a budget"] = "return { throttle = { budget = 2500 } }",
    ["loss and a slow tier"] = "return { tiers = { { rate = 3 } } }",
  }) do
    it("keeps its place while parents change, swap and despawn under " .. name, function()
      each_seed(policy, function(scene, host) shuffle(scene, host, false) end)
    end)
  end

  it("is never placed for a client that may not see its parent's position", function()
    each_seed(nil, function(scene, host)
      local owner, other = scene:connect(), scene:connect()
      local ship = host:spawn("stealthy", { position = at(50), owner = owner.id })
      local sailor = host:spawn("thing", { parent = ship, position = at(1) })
      local hat = host:spawn("thing", { parent = sailor })
      scene:run(2)
      assert.same(at(51), owner:sample(hat).world_position)
      assert.is_nil(other:sample(sailor))
      host:set(ship, { owner = other.id })
      scene:run(2, function()
        for _, client in ipairs({ owner, other }) do
          local place = (client:sample(hat) or {}).world_position
          if place then assert.same(at(51), place) end
        end
      end)
      assert.is_nil(owner:sample(hat))
      assert.same(at(51), other:sample(hat).world_position)
    end)
  end)
end)
