-- A stand-in for a player, for `tidelock serve --bots N`. Each walks its own circle through the meadow.

---@type tidelock.BotScript
return function(client, number)
  local heading = number * 2.4
  return function(_, dt)
    heading = heading + dt * (0.15 + number % 4 * 0.05)
    client:input("move", { x = math.cos(heading), y = math.sin(heading) })
  end
end
