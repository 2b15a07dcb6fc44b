-- A scene of actors, for the specs of animation.
local Scene = require("spec.support.scene")

local cast = {}

-- Jitter of more than a tick reorders packets.
cast.BAD = { latency = 0.05, jitter = 0.02, loss = 0.1, duplicate = 0.1 }

cast.SCHEMA = {
  actor = { position = "position", animation = "animation", swimming = "bool" },
  horse = { position = "position", animation = "animation" },
  rock = { position = "position" },
}

cast.STATES = [[{
  idle = { loop = true }, walk = { loop = true, speed = 1.5 }, run = { loop = true, speed = 6, length = 1 },
  swim = { loop = true }, attack = { length = 0.6, blend = 0.05 }, flick = { length = 0.01 }, dance = { length = 5 },
  stun = { length = 1, priority = 5 }, death = { length = 1, priority = 10 },
}]]

cast.RULES = [[{
  { when = { swimming = true }, state = "swim" }, { faster_than = 5, state = "run" },
  { faster_than = 1, state = "walk" }, { state = "idle" },
}]]

-- Options: rate, and the sources of states, rules, view and kinds.
function cast.policy(options)
  local source = "return { view = %s, tiers = { { rate = %d } }, animation = { states = %s, rules = %s, kinds = %s } }"
  return source:format(
    options.view or "nil",
    options.rate or 60,
    options.states or cast.STATES,
    options.rules or cast.RULES,
    options.kinds or "nil"
  )
end

-- Calls body(scene, host, client, id) once the client draws the actor. Beside the policy's options: link, seeds.
function cast.each_seed(options, body)
  Scene.each_seed(
    { schema = cast.SCHEMA, policy = cast.policy(options), corrupts = options.corrupts, seeds = options.seeds },
    function(scene, host)
      local id, client = host:spawn("actor", {}), scene:connect(options.link or cast.BAD)
      scene:run(3)
      client:events()
      body(scene, host, client, id)
    end
  )
end

-- Drains the states that the client has told of, except `skipped`.
function cast.told(client, skipped)
  local states = {}
  for _, event in ipairs(client:events()) do
    if event.type == "animation" and event.state ~= skipped then states[#states + 1] = event.state end
  end
  return states
end

-- Moves an entity along x, at `speed` or at speed(time).
function cast.move(scene, id, seconds, speed, watch)
  local x = scene.host:get(id).position[1]
  scene:run(seconds, function(time)
    x = x + (type(speed) == "function" and speed(time) or speed) / scene.tick_rate
    scene.host:set(id, { position = { x, 0, 0 } })
  end, watch)
end

return cast
