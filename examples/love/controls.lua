-- Turns the keyboard and mouse into inputs, one for each tick of the host.
local chat = require("chat")
local paint = require("paint")

-- A little over the host's 0.4, so that jitter does not bring a shot in before the gun is loaded.
local RELOAD_SECONDS = 0.45
-- The host saves up no more than this of a client's inputs, so a longer pause is not made up for.
local CATCH_UP_SECONDS = 0.1

local controls = {}

local has_clicked, wants_throw, reloading = false, false, 0
local lead = 0 -- seconds by which the last input is ahead of the present

---@param ... love.Scancode
---@return integer
local function wish(...) return not chat.draft and love.keyboard.isScancodeDown(...) and 1 or 0 end

-- A click may be over before the next frame looks at the button.
function controls.click() has_clicked = true end

function controls.throw() wants_throw = true end

---@param client tidelock.Client
---@param elapsed number
---@param aim { x: number, y: number } from the player to the pointer, in metres
---@param can_fire boolean
---@return boolean has_fired
function controls.send(client, elapsed, aim, can_fire)
  local yaw = math.deg(paint.angle_of(aim.x, aim.y))
  reloading = reloading - elapsed
  local fires = can_fire and reloading <= 0 and (has_clicked or love.mouse.isDown(1))
  has_clicked = false
  -- The shot goes before the move, so that it leaves from where it was aimed.
  if fires then
    client:input("shoot", { yaw = yaw })
    reloading = RELOAD_SECONDS
  end
  -- The step decides whether a grenade is ready.
  if wants_throw then client:input("throw", aim) end
  wants_throw = false
  local move = { x = wish("d", "right") - wish("a", "left"), y = wish("w", "up") - wish("s", "down"), yaw = yaw }
  lead = lead - math.min(elapsed, CATCH_UP_SECONDS)
  while lead < 0 do
    client:input("move", move)
    lead = lead + 1 / client:stats().tick_rate
  end
  return fires
end

return controls
