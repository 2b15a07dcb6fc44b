-- Has every kind and field that the manual's policies name.
local creature = {
  position = "position",
  yaw = "angle",
  health = "int",
  team = "int",
  stealthed = "bool",
  target = "ref",
  stance = { type = "enum", values = { "calm", "alert", "fighting" } },
  animation = "animation",
  upper = "animation",
}

return {
  schema = {
    player = creature,
    boss = creature,
    chest = creature,
    bolt = creature,
    door = { position = "position", open = "bool", health = "int" },
    board = { position = "position", points = "int", health = "int" },
  },
}
