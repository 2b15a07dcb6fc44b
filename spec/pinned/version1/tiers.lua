return {
  { name = "mine", kind = "flag", owned = true, always = true },
  { name = "theirs", kind = { "flag", "door" }, owned = false, weight = 2 },
  { name = "found", kind = "chest", rate = 1, keep = true },
  { name = "hurt", when = { health = { min = 1, max = 20 }, awake = true } },
  { name = "angry", when = { stance = { "alert", "fighting" } } },
  { name = "burning", when = { marks = "lit" } },
  { name = "named", when = { name = "Rex", target = true } },
  { name = "turned", when = { yaw = { 90, { min = 350 } } } },
  { name = "dancing", kind = "unit", when = { pose = "dance" } },
  { name = "near", within = 20, margin = 4, rate = 60, tolerance = { position = 0.05, yaw = 3 } },
  { name = "far", rate = 2, tolerance = { position = 1, health = 10 }, immediate = { "name" } },
  { name = "target", immediate = "health" },
}
