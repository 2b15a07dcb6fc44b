-- How a player moves. The host and each client run this same step, which is what lets a client predict.
local movement = { HALF_WIDTH = 20, SPEED = 6 }

local ACCELERATION = 40

---@param from number
---@param to number
---@param limit number
---@return number
local function toward(from, to, limit) return from + math.max(-limit, math.min(limit, to - from)) end

---@param player tidelock.State
---@param name string
---@param input table<string, any>
---@param dt number
---@return table<string, any> changes
function movement.step(player, name, input, dt)
  if name ~= "move" or player.health == 0 then return {} end
  -- A diagonal is no faster than a straight line.
  local speed = movement.SPEED / math.max(1, math.sqrt(input.x * input.x + input.y * input.y))
  local position, velocity = { 0, 0, 0 }, {}
  for axis, wish in ipairs({ input.x, input.y }) do
    velocity[axis] = toward(player.velocity[axis], wish * speed, ACCELERATION * dt)
    position[axis] = toward(0, player.position[axis] + velocity[axis] * dt, movement.HALF_WIDTH)
  end
  return { position = position, velocity = velocity, yaw = input.yaw }
end

return movement
