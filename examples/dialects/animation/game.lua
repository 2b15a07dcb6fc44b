-- Two dancers, for clients that speak animation packets. From the project's root:
--   build/tidelock serve examples/dialects/animation/game.lua --policy examples/dialects/animation/policy.lua \
--     --animation 127.0.0.1:7400
--   build/examples/animation_client 127.0.0.1 7400
local BEAT_SECONDS = 0.4
local ROUTINE = { "sway", "leap", "leap", "whirl", "dip" }

local dancers, beat, elapsed = {}, 0, 0

---@param address string
---@return boolean
local function is_loopback(address) return (address:find("^127%.") or address:find("^%[::1%]:")) ~= nil end

---@type tidelock.Game
return {
  schema = { dancer = { animation = "animation" } },
  dialects = { animation = { kinds = { dancer = { state = "animation" } } } },
  -- The format has no credentials, so an address is all that there is to go by.
  admit = function(_, client) return is_loopback(client.address) end,
  start = function(host) dancers = { host:spawn("dancer", {}), (host:spawn("dancer", {})) } end,
  tick = function(host, dt)
    elapsed = elapsed + dt
    if elapsed < BEAT_SECONDS then return end
    beat, elapsed = beat + 1, elapsed - BEAT_SECONDS
    for number, dancer in ipairs(dancers) do
      host:play(dancer, ROUTINE[(beat - number) % #ROUTINE + 1])
    end
  end,
}
