-- A LÖVE client for the arena. On each frame it sends inputs, takes events and draws. From the project's root:
--   build-luajit/tidelock serve examples/arena/game.lua --policy examples/arena/policy.lua --bots 6
--   love examples/love [--name NAME] [--connect ADDRESS] [--key FILE]
local here = love.filesystem.getSource()
package.path = package.path .. ";" .. here .. "/../arena/?.lua"
package.cpath = package.cpath .. ";" .. here .. "/../../build-luajit/lua/?.so"

local Connection = require("connection")
local chat = require("chat")
local controls = require("controls")
local effects = require("effects")
local hud = require("hud")
local paint = require("paint")
local roster = require("roster")
local scene = require("scene")

-- The radius of the sparks with which an animation starts.
local BURSTS = { hit = 1.3, death = 2.8 }

local connection ---@type Connection
local players = {} ---@type Player[]
local props = {} ---@type Prop[]
local own ---@type Player?

---@param event tidelock.Event
local function take_event(event)
  local fields = event.fields or {}
  if event.name == "chat" then hud.add_chat(fields.name, fields.text) end
  if event.name == "kill" then hud.add_kill(fields.killer, fields.verb, fields.victim) end
  if event.name == "burst" then effects.blast(fields.at) end
  for _, player in ipairs(players) do
    if player.id == event.id then
      -- The player's own shot was drawn as it was fired.
      if event.name == "tracer" and player ~= own then effects.tracer(player, math.rad(fields.yaw), fields.length) end
      if BURSTS[event.state] then effects.burst(player, BURSTS[event.state]) end
    end
  end
end

---@param client tidelock.Client
---@param elapsed number
local function play(client, elapsed)
  if own and client:stats().connection == "connected" then
    local way = scene.way(own, love.mouse.getPosition())
    if controls.send(client, elapsed, way, own.health > 0) then
      local aim = paint.angle_of(way.x, way.y)
      effects.tracer(own, aim, roster.shot_length(own, aim, players, props))
    end
  end
  players, props, own = roster.read(client)
  for _, event in ipairs(client:events()) do
    take_event(event)
  end
end

function love.load(arguments) connection = Connection.new(arguments) end

function love.update(elapsed)
  connection:update()
  effects.age(elapsed)
  if connection.client then play(connection.client, elapsed) end
end

function love.draw()
  scene.draw(players, props, own)
  if connection.client and own then hud.draw(players, own, connection.client:stats()) end
  if connection.title then hud.draw_notice(connection.title, connection.advice) end
end

function love.keypressed(key)
  if connection.has_failed and key == "return" then return connection:open() end
  if key == "g" and not chat.draft then controls.throw() end
  local text = chat.press(key)
  if text and connection.client then connection.client:send("chat", { text = text }) end
end

function love.textinput(text) chat.type(text) end

function love.mousepressed(_, _, button)
  if button == 1 then controls.click() end
  if button == 2 then controls.throw() end
end

-- Without a goodbye the host would keep the player standing there, in case they reconnect.
function love.quit()
  connection:close()
  return false
end
