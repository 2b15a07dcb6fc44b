local Scene = require("spec.support.scene")
local compat = require("spec.support.compat")

local schema = {
  unit = {
    position = "position",
    yaw = "angle",
    facing = "quat",
    name = "string",
    pet = "ref",
    mood = { type = "enum", values = { "calm", "angry", "sad" } },
    marks = { type = "flags", values = { "a", "b", "c" } },
    items = { type = "list", of = "int" },
    animation = "animation",
  },
}

local function flip_bit(bytes)
  local at = math.random(#bytes)
  local byte, bit = bytes:byte(at), 2 ^ math.random(0, 7)
  return bytes:sub(1, at - 1) .. string.char(byte % (2 * bit) < bit and byte + bit or byte - bit) .. bytes:sub(at + 1)
end

local function damage(bytes)
  local way = math.random(4)
  if way == 1 then return bytes:sub(1, math.random(#bytes)) end
  if way == 2 then
    return (bytes:sub(1, math.random(#bytes)) .. compat.binary.pack("jj", compat.random_int64(), -1)):sub(1, 1200)
  end
  return flip_bit(bytes)
end

local function stir(host, ids)
  local at = math.random(#ids)
  if math.random(8) == 1 then
    host:despawn(ids[at])
    ids[at] = host:spawn("unit", { parent = at > 1 and ids[1] or nil, items = { 1, 2, at } })
  end
  host:set(ids[at], {
    position = { math.random(100), math.random(100), 0 },
    yaw = math.random(359),
    facing = { math.random(), math.random(), 1, 1 },
    name = ("x"):rep(math.random(3) == 1 and math.random(3000) or 3),
    pet = ids[math.random(#ids)],
    mood = math.random(0, 2),
    marks = math.random(0, 7),
  })
end

describe("a damaged datagram", function()
  it("never crashes a client, nor troubles another", function()
    Scene.each_seed(
      { corrupts = true, schema = schema, policy = Scene.policy(60, true), seeds = 8 },
      function(scene, host)
        local ids, victims, bystander = {}, {}, scene:connect()
        for i = 1, 6 do
          ids[i] = host:spawn("unit", {})
        end
        for i = 1, 10 do
          victims[i] =
            scene:connect({ tap = function(bytes) return math.random(2 * i) == 1 and damage(bytes) or nil end })
        end
        scene:run(3, function() stir(host, ids) end, function()
          for _, victim in ipairs(victims) do
            for _, id in ipairs(victim:entities()) do
              victim:get(id)
              victim:sample(id)
            end
            victim:events()
          end
        end)
        scene:run(3)
        scene:assert_mirrored(bystander, ids)
      end
    )
  end)

  it("is counted and dropped when it is too short, and the client recovers", function()
    Scene.each_seed({ corrupts = true }, function(scene, host)
      local id, cut = host:spawn("unit", {}), 0
      local function tap(bytes)
        if cut == 20 or math.random(3) > 1 then return end
        cut = cut + 1
        return bytes:sub(1, 2)
      end
      local client = scene:connect({ tap = tap, loss = 0, duplicate = 0 })
      scene:run(3, function() host:set(id, { health = math.random(100) }) end)
      scene:run(1)
      assert.equal(20, client:stats().dropped)
      scene:assert_mirrored(client, { id })
    end)
  end)
end)
