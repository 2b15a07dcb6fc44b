-- A policy says what each player is sent, how often and how exactly.
-- Save it while the host runs and it takes effect at once. After a mistake the old policy stays, and the host
-- prints the line and the cause. Distances are in the game's own unit (metres here), and angles in degrees.
-- docs/policy.md explains every key.

---@type tidelock.Policy
return {
  -- What a player can see from their avatar. Without a view, they see everything.
  view = {
    radius = 100, -- or a rectangle around the avatar: box = { 80, 45 }
    margin = 5, -- what is in view stays until it is this much further out, so that nothing flickers at the edge
    -- Some kinds can be seen from further away:
    -- kinds = { dragon = { radius = 400 } },
  },

  -- Each entity in view takes the first tier that matches it.
  --
  --   name       what the host's figures call the tier
  --   kind       matches only this kind, or these: "boss", { "boss", "mount" }
  --   when       matches only while fields have these values: { stance = "fighting", health = { max = 20 } }
  --   owned      true matches only what the player owns
  --   within     matches only this close to the avatar
  --   rate       updates a second, at most; where rate and tolerance disagree, the rate wins
  --   tolerance  how far off each field may be before an update is sent, by its name or its type's. The rest are exact.
  --              Whatever comes to rest settles on its exact value, and then costs nothing.
  --   immediate  fields whose changes do not wait for the rate: { "health" }
  --   weight     how much the tier counts when not everything can be sent at once; by default, far counts less
  --   always     true shows what matches even outside the view
  --   keep       true leaves what goes out of view on the client, as it was last seen; "live" goes on updating it
  tiers = {
    -- { name = "boss", kind = "boss", rate = 30, weight = 4, always = true },
    { name = "near", within = 20, rate = 60, tolerance = { position = 0.05, angle = 3 } },
    { name = "mid", within = 50, rate = 30, tolerance = { position = 0.15, angle = 8 } },
    { name = "far", rate = 10, tolerance = { position = 0.5, angle = 20 } },
  },

  -- For what a list cannot say. Return a tier's name, false to hide, or nothing to leave it to the list.
  -- classify = function(entity, viewer)
  --   if entity.stealthed and entity.team ~= viewer.team then return false end
  -- end,

  -- What to show for each entity whose kind has a field of type "animation". docs/animation.md explains every key.
  animation = {
    -- The game starts those that do not loop with host:play. `speed` is the one at which a clip looks right.
    states = {
      idle = { loop = true },
      walk = { loop = true, speed = 1.5 },
      run = { loop = true, speed = 6 },
      crouch = { loop = true },
      fall = { loop = true },
      swim = { loop = true },
      attack = { length = 0.6, blend = 0.05 },
      cast = { length = 1 },
      hit = { length = 0.3, blend = 0.05 },
      jump = { length = 0.8 },
      use = { length = 1 },
      death = { length = 1.5, hold = true, priority = 10 },
    },
    -- The first rule that matches wins.
    rules = {
      -- { when = { swimming = true }, state = "swim" },
      { faster_than = 5, state = "run" },
      { faster_than = 1, state = "walk" },
      { state = "idle" },
    },
    -- The rules leave an entity alone once the game has set its animation.
    override = false,
  },

  -- The most bytes a second that one player is sent.
  -- throttle = { budget = 32000 },

  -- When a player's own movement was predicted wrongly: beyond this distance it snaps, else it fades in this time.
  -- prediction = { snap = 2, fade = 0.1 },
  -- Add what else a player predicts, as in kinds = { grenade = { owned = true }, crate = { within = 10 } }, and
  -- missing_input = "neutral" so that a player whose inputs stop still falls.

  -- How many seconds into the past a shot may be judged.
  -- rewind = { max = 0.5 },
}
