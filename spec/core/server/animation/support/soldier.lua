-- A scene with a soldier, whose legs and upper body are animated apart.
local Scene = require("spec.support.scene")

local soldier = {}

soldier.LINKS = { "mobile", "tor" }

soldier.SCHEMA = {
  soldier = { position = "position", animation = "animation", upper = "animation", aiming = "bool" },
  rock = { position = "position" },
}

soldier.STATES = "{ idle = { loop = true }, walk = { loop = true, length = 1 }, roll = { length = 8 } }"
soldier.RULES = '{ { faster_than = 1, state = "walk" } }'
soldier.UPPER = [[{
  states = { aim = { loop = true, length = 2 }, reload = { length = 6 }, fire = { length = 0.1 } },
  rules = { { when = { aiming = true }, state = "aim" } },
}]]

-- Options: rate, and the sources of view, states, rules, upper and kinds.
function soldier.policy(options)
  return ([[return { view = %s, tiers = { { rate = %d } },
    animation = { states = %s, rules = %s, layers = { upper = %s }, kinds = %s } }]]):format(
    options.view or "nil",
    options.rate or 60,
    options.states or soldier.STATES,
    options.rules or soldier.RULES,
    options.upper or soldier.UPPER,
    options.kinds or "nil"
  )
end

-- Calls body(scene, host, client, id) once the client draws the soldier. Beside the policy's options: seeds, and the
-- name of a link, which is otherwise clean.
function soldier.each_seed(options, body)
  local seeds = options.seeds or options.link and 6 or 1
  Scene.each_seed({ schema = soldier.SCHEMA, policy = soldier.policy(options), seeds = seeds }, function(scene, host)
    local id, client = host:spawn("soldier", {}), soldier.connect(scene, options.link)
    scene:run(5)
    client:events()
    body(scene, host, client, id)
  end)
end

function soldier.connect(scene, link, avatar) return scene.sim:connect({ link = link, avatar = avatar }) end

-- Drains the states that the client has told of, by layer, except `skipped`.
function soldier.told(client, skipped)
  local layers = {}
  for _, event in ipairs(client:events()) do
    if event.type == "animation" and event.state ~= skipped then
      layers[event.layer] = layers[event.layer] or {}
      table.insert(layers[event.layer], event.state)
    end
  end
  return layers
end

-- The host time that a change made now will bear.
function soldier.next_tick(scene) return scene.sim:now() + 1 / scene.tick_rate end

return soldier
