-- The policy of game.lua.
return {
  writes = { hero = function() return true end, coin = { fields = { "position" }, spawn = true, request = true } },
}
