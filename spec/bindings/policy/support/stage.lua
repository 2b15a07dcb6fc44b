-- The world that the policy specs share, and what they ask of it.
local Scene = require("spec.support.scene")
local assert = require("luassert")

local Stage = {}

Stage.SCHEMA = {
  player = {
    position = "position",
    yaw = "angle",
    health = "int",
    team = "int",
    stealthed = "bool",
    speed = "float",
    name = "string",
    target = "ref",
    stance = { type = "enum", values = { "calm", "alert", "fighting" } },
    status = { type = "flags", values = { "wet", "burning" } },
  },
  boss = { position = "position", yaw = "angle", health = "int" },
  chest = { position = "position", health = "int" },
  score = { points = "int" },
}

Stage.STEALTH = [[return { classify = function(entity, viewer)
  if entity.stealthed and entity.team ~= viewer.team then return false end
end }]]

-- Calls body(scene, host, client, avatar) for each seed, with a client on a rough link and its avatar at the origin.
function Stage.play(policy, body, seeds)
  Scene.each_seed({ schema = Stage.SCHEMA, policy = policy, seeds = seeds or 3 }, function(scene, host)
    local avatar = host:spawn("player", { team = 1 })
    body(scene, host, scene:connect({ avatar = avatar }), avatar)
  end)
end

function Stage.spawn_at(host, kind, x, fields)
  fields = fields or {}
  fields.position = { x, 0, 0 }
  return host:spawn(kind, fields)
end

-- The host's state of an entity, with the `world_position` that a client would draw.
function Stage.located(host, id)
  local state = host:get(id)
  local above = state.parent and Stage.located(host, state.parent).world_position or { 0, 0, 0 }
  state.world_position = { state.position[1] + above[1], state.position[2] + above[2], state.position[3] + above[3] }
  return state
end

-- Layers are the host's business, and are not sent.
function Stage.drop_layer(state) state.layer = nil end

-- Once the link has caught up, the client holds just these.
function Stage.settles_on(scene, client, ids)
  scene:run(1.5)
  scene:assert_mirrored(client, ids, Stage.drop_layer)
end

-- The tiers, joined by "+", whose updates are sent while one entity's health keeps changing and all else rests.
function Stage.tier_of(scene, id, move)
  local host, names = scene.host, {}
  scene:run(1.5)
  local before = host:stats().tiers
  scene:run(1, function(time)
    host:set(id, { health = host:get(id).health + 1 })
    if move then host:set(id, { position = { move(time), 0, 0 } }) end
  end)
  for index, tier in ipairs(host:stats().tiers) do
    if tier.updates > before[index].updates then names[#names + 1] = tier.name end
  end
  return table.concat(names, "+")
end

function Stage.count_events(client)
  local counts = { spawn = 0, despawn = 0 }
  for _, event in ipairs(client:events()) do
    counts[event.type] = (counts[event.type] or 0) + 1
  end
  return counts
end

function Stage.assert_contains(wanted, text) assert.matches(wanted, text, 1, true) end

return Stage
