-- The format knows ten states, so each of the dance's own goes out as the nearest of those.
local WALK, RUN, JUMP, CROUCH = 1, 2, 7, 8

return {
  animation = {
    states = {
      idle = { loop = true },
      sway = { loop = true, formats = { animation = WALK } },
      whirl = { loop = true, formats = { animation = RUN } },
      dip = { loop = true, formats = { animation = CROUCH } },
      -- Longer than a beat, so the routine's second leap cuts into its first.
      leap = { length = 0.8, formats = { animation = JUMP } },
    },
  },
}
