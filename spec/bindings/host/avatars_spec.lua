local Scene = require("spec.support.scene")

local POLICY = [[return { writes = { unit = { spawn = true, check = function(_, _, client)
  return { health = client.avatar or -1 }
end } } }]]

describe("client.avatar", function()
  local scene, host, kept, hooks
  before_each(function()
    kept, hooks = {}, {}
    local function route(name)
      return function(_, client) return hooks[name] and hooks[name](client) end
    end
    local callbacks = {
      events = { ping = {} },
      inputs = { move = {} },
      step = function(avatar) return { health = avatar.health + 1 } end,
      join = function(_, client)
        kept[#kept + 1] = client
        return (hooks.join or function() return host:spawn("unit") end)()
      end,
      event = route("event"),
      input = route("input"),
      leave = route("leave"),
    }
    scene = Scene.new({ policy = POLICY, host = callbacks })
    host = scene.host
  end)
  after_each(function() scene:close() end)

  local function join()
    local client = scene:connect(Scene.CLEAN)
    scene:run(1)
    return client, kept[#kept]
  end

  it("follows set_avatar and despawn at once, and not a reused id", function()
    local _, client = join()
    local first, second = client.avatar, host:spawn("unit")
    host:set_avatar(client.id, second)
    assert.equal(second, client.avatar)
    host:despawn(first)
    assert.equal(second, client.avatar)
    host:despawn(second)
    assert.is_nil(client.avatar)
    host:spawn("unit", { id = second })
    scene:run(0.1)
    assert.is_nil(client.avatar)
    host:set_avatar(client.id, second)
    assert.equal(second, client.avatar)
    host:set_avatar(client.id, nil)
    assert.is_nil(client.avatar)
  end)

  it("is cleared for every client that shares the avatar", function()
    local shared = host:spawn("unit")
    hooks.join = function() return shared end
    join()
    join()
    assert.same({ shared, shared }, { kept[1].avatar, kept[2].avatar })
    host:despawn(shared)
    assert.same({}, { kept[1].avatar, kept[2].avatar })
  end)

  it("is cleared when the client despawns it, and when join names no entity", function()
    local remote, client = join()
    remote:despawn(client.avatar)
    scene:run(0.5)
    assert.is_nil(client.avatar)
    hooks.join = function() return 999 end
    assert.is_nil(select(2, join()).avatar)
  end)

  it("does not name its id's next entity for a callback, the step or the policy on the same tick", function()
    local remote, client = join()
    local id, other, seen = client.avatar, host:spawn("unit", { owner = client.id }), {}
    scene:run(0.5)
    hooks.input = function(given)
      if given.avatar then
        host:despawn(id)
        host:spawn("unit", { id = id })
      end
      seen[#seen + 1] = given.avatar or false
    end
    hooks.event = hooks.input
    remote:input("move")
    remote:input("move")
    remote:send("ping")
    remote:set(other, { health = 5 })
    scene:run(0.5)
    assert.same({ { false, false, false }, 0, -1 }, { seen, host:get(id).health, host:get(other).health })
  end)

  it("is current within leave, and nil afterward", function()
    local seen = {}
    hooks.join = function() return host:spawn("unit", { id = #kept }) end
    hooks.leave = function(client)
      seen[#seen + 1] = client.avatar
      if client == kept[1] then host:despawn(client.avatar) end
      seen[#seen + 1] = client.avatar or false
    end
    for _ = 1, 2 do
      join():close()
      scene:run(1)
    end
    assert.same({ { 1, false, 2, 2 } }, { seen, kept[2].avatar })
  end)
end)
