-- Fields, owners, layers, viewpoints and the policy change at random; a naive model says what each client should hold.
local Scene = require("spec.support.scene")
local Stage = require("spec.bindings.policy.support.stage")
local compat = require("spec.support.compat")

local POLICY = [[return { view = { radius = %d }, tiers = {
  { name = "mine", owned = true, always = %s },
  { name = "loud", when = { stance = "fighting", health = { min = %d } }, always = true, rate = 20 },
  { name = "near", within = 15, tolerance = { position = 0.05 } },
  { name = "far", rate = 5, tolerance = { position = 0.5 } },
}, classify = function(entity, viewer, client)
  for _ = 1, %d * (entity.health %% 3) do end
  if client.role == "admin" then return end
  if entity.stealthed and entity.team ~= viewer.team then return false end
  if entity.name == "shy" and entity.speed > (viewer.speed or 0) then return false end
  if entity.team == 2 and entity.stance == "alert" then return "near" end
end }]]

local function pick(list) return list[math.random(#list)] end
local function anywhere() return { math.random(-60, 60), math.random(-60, 60), 0 } end

local function reload(scene, rules)
  -- No two whole-numbered places are this far apart, so that rounding cannot decide.
  rules.radius, rules.shows_owned, rules.health = pick({ 20, 35, 50 }) + 0.5, math.random(2) == 1, math.random(99)
  local source = POLICY:gsub("%%d", rules.radius, 1)
  scene:reload(source:format(rules.shows_owned, rules.health, pick({ 0, 30000 })))
end

local function is_in_reach(host, rules, watcher, entity)
  local viewpoints = { compat.unpack(watcher.viewpoints) }
  viewpoints[#viewpoints + 1] = watcher.avatar
  if #viewpoints == 0 then return (entity.layer or 0) == 0 end
  local is_always = watcher.role == "spectator"
    or (rules.shows_owned and entity.owner == watcher.client.id)
    or (entity.stance == "fighting" and entity.health >= rules.health)
  for _, viewpoint in ipairs(viewpoints) do
    local from = type(viewpoint) == "table" and { position = viewpoint, layer = viewpoint.layer } or host:get(viewpoint)
    local squared = (from.position[1] - entity.position[1]) ^ 2 + (from.position[2] - entity.position[2]) ^ 2
    if (from.layer or 0) == (entity.layer or 0) and (is_always or squared <= rules.radius ^ 2) then return true end
  end
  return false
end

local function is_hidden(host, watcher, entity)
  local viewer = watcher.avatar and host:get(watcher.avatar) or {}
  return watcher.role ~= "admin"
    and (
      (entity.stealthed and entity.team ~= viewer.team) or (entity.name == "shy" and entity.speed > (viewer.speed or 0))
    )
end

local function actions(scene, ids, watchers, rules)
  local host = scene.host
  return {
    function(id) host:set(id, { position = anywhere() }) end,
    function(id) host:teleport(id, anywhere()) end,
    function(id) host:set(id, { team = math.random(2), health = math.random(99) }) end,
    function(id) host:set(id, { stealthed = math.random(3) == 1 }) end,
    function(id) host:set(id, { stance = pick({ "calm", "alert", "fighting" }) }) end,
    function(id) host:set(id, { name = pick({ "", "shy" }) }) end,
    function(id) host:set(id, { speed = math.random(5) }) end,
    function(id) host:set(id, { layer = pick({ 0, 0, 0, 1 }) }) end,
    function(id) host:set_owner(id, math.random(2) == 1 and pick(watchers).client.id or nil) end,
    function()
      local at = math.random(11, #ids)
      host:despawn(ids[at])
      ids[at] = host:spawn("player", { position = anywhere() })
    end,
    function()
      local watcher, place = pick(watchers), anywhere()
      place.layer = math.random(0, 1)
      watcher.viewpoints = pick({ {}, {}, { place }, { ids[math.random(10)], place } })
      host:set_viewpoints(watcher.client.id, watcher.viewpoints)
    end,
    function()
      if math.random(20) == 1 then reload(scene, rules) end
    end,
  }
end

describe("random churn under a rich policy", function()
  it("leaves every client with what a naive model says it may see", function()
    Scene.each_seed({ schema = Stage.SCHEMA, policy = "return {}", seeds = 12 }, function(scene, host)
      local ids, watchers, rules = {}, {}, {}
      for i = 1, 40 do
        ids[i] = host:spawn("player", { position = anywhere() })
      end
      for i, role in ipairs({ "player", "player", "admin", "spectator" }) do
        local avatar = role ~= "spectator" and ids[i] or nil
        watchers[i] =
          { client = scene:connect({ avatar = avatar, role = role }), avatar = avatar, role = role, viewpoints = {} }
        host:set_spectator(watchers[i].client.id, role == "spectator")
      end
      reload(scene, rules)
      local choices = actions(scene, ids, watchers, rules)
      for _ = 1, 4 do
        scene:run(1, function()
          for _ = 1, 4 do
            pick(choices)(pick(ids))
          end
        end)
        scene:run(3)
        for _, watcher in ipairs(watchers) do
          local visible = {}
          for _, id in ipairs(ids) do
            local entity = host:get(id)
            if is_in_reach(host, rules, watcher, entity) and not is_hidden(host, watcher, entity) then
              visible[#visible + 1] = id
            end
          end
          scene:assert_mirrored(watcher.client, visible, Stage.drop_layer)
        end
      end
      assert.same({}, scene.log)
    end)
  end)
end)
