local Scene = require("spec.support.scene")

local SCHEMA = { unit = { position = "position", n = "int", text = "string", pets = { type = "list", of = "ref" } } }
local POLICY =
  [[return { view = { radius = 30 }, tiers = { { within = 10 }, { rate = 10, tolerance = { position = 1 } } },
  writes = { unit = { shared = true, request = true, spawn = 8, on_leave = "despawn",
    check = function(_, changes) return changes.n ~= 3 and changes end } },
  conflicts = { default = function(a, b) return a.time < b.time and { value = b.value } or a end } }]]

local function pick(list) return list[math.random(math.max(#list, 1))] end

local function some_fields(ids)
  local position = { math.random(-25, 25), math.random(-25, 25), 0 }
  return pick({
    { position = position },
    { n = math.random(5), text = ("x"):rep(math.random(0, 1500)) },
    { pets = { pick(ids) } },
  })
end

describe("random orders from a client whose datagrams are damaged both ways", function()
  it("leave the host sound, and another writer equal to it", function()
    local merges = 0
    Scene.each_seed({ schema = SCHEMA, policy = POLICY, seeds = 8, corrupts = true }, function(scene, host)
      local ids, is_damaging = {}, false
      local function damage(bytes)
        local at = math.random(#bytes)
        if is_damaging and math.random() < 0.1 then
          return bytes:sub(1, at - 1) .. string.char(math.random(0, 255)) .. bytes:sub(at + 1)
        end
      end
      local damaged, sound = scene:spectate({ tap = damage, tap_up = damage }), scene:spectate()
      scene:run(1)
      is_damaging = true
      scene:run(8, function()
        ids[#ids + 1] = #ids < 20 and host:spawn("unit", some_fields({})) or nil
        if math.random() < 0.3 then pcall(host.despawn, host, table.remove(ids, math.random(#ids))) end
        for _, client in ipairs({ damaged, sound }) do
          local held = client:entities()
          local method = pick({ "set", "set", "set", "request", "release", "despawn" })
          -- A damaged client may hold the wrong schema or ids.
          pcall(client[method], client, pick(held), some_fields(held))
          if math.random() < 0.1 then pcall(client.spawn, client, "unit", some_fields(held)) end
        end
      end)
      damaged:close()
      scene:run(3)
      assert.equal(host:stats().entities, #sound:entities())
      scene:assert_mirrored(sound, sound:entities())
      assert.same({ 0, 0 }, { sound:stats().desyncs, host:stats().rollbacks })
      assert.is_true(sound:stats().acknowledged > 400)
      merges = merges + host:stats().conflicts["function"].merged
    end)
    assert.is_true(merges > 0)
  end)
end)
