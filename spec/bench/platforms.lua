-- Prints how well riders are drawn and shots are judged on a turning ship, over the `mobile` link.
-- From the project's root: LUA_CPATH='build/lua/?.so;;' lua5.4 spec/bench/platforms.lua [SEEDS]
local voyage = require("spec.support.voyage")

local SEEDS = tonumber(arg[1] or 100)
local NO_LOSS = { link = "mobile", loss = 0 }

---Runs a trial for each seed, and joins its lists and adds up its numbers.
---@param trial fun(options: voyage.Options): table
---@param options table
---@return table
local function gather(trial, options)
  local all = {}
  for seed = 1, SEEDS do
    options.seed = seed
    for name, value in pairs(trial(options)) do
      if type(value) == "number" then
        all[name] = (all[name] or 0) + value
      else
        all[name] = all[name] or {}
        table.move(value, 1, #value, #all[name] + 1, all[name])
      end
    end
  end
  return all
end

---@param lengths number[]
---@param bound number
---@return string
local function summary(lengths, bound)
  table.sort(lengths)
  local within = 0
  while within < #lengths and lengths[within + 1] <= bound do
    within = within + 1
  end
  local function centimetres(share) return 100 * lengths[math.ceil(share * #lengths)] end
  return ("%7.3f%% within %g cm; median %.1f, 99%% %.1f, worst %.1f cm"):format(
    100 * within / #lengths,
    100 * bound,
    centimetres(0.5),
    centimetres(0.99),
    centimetres(1)
  )
end

local function ride(options)
  local all = gather(voyage.ride, options)
  return ("%s; %.0f B/s"):format(summary(all.errors, voyage.TOLERANCE), all.bytes / SEEDS)
end

-- A jump from one side of the truth to the other is two tolerances long.
local function board(options) return summary(gather(voyage.board, options).jumps, 2 * voyage.TOLERANCE) end

local function shoot(options)
  local all = gather(voyage.shoot, options)
  return ("%7.3f%% of %d hit; %d wide shots hit; %.1f%% hit from the present place"):format(
    100 * all.hits / all.shots,
    all.shots,
    all.wide_hits,
    100 * all.naive_hits / all.shots
  )
end

local ROWS = {
  { "rider at 10 m", ride, {} },
  { "the same with no loss", ride, { link = NO_LOSS } },
  { "the same path with no parent", ride, { is_loose = true } },
  { "rider at 100 m, step 0.001", ride, { arm = 100, angle_step = 0.001 } },
  { "the same with no loss", ride, { arm = 100, angle_step = 0.001, link = NO_LOSS } },
  { "walker at 10 m, weaving", ride, { weaves = true, walks = true, angle_step = 0.001 } },
  { "the same with no loss", ride, { weaves = true, walks = true, angle_step = 0.001, link = NO_LOSS } },
  {
    "4 levels over 100 m, no loss",
    ride,
    { arm = 100, levels = 4, weaves = true, angle_step = 0.001, link = NO_LOSS },
  },
  { "boarding and leaving", board, {} },
  { "the same with no loss", board, { link = NO_LOSS } },
  { "the same, weaving", board, { link = NO_LOSS, weaves = true } },
  { "shots from the ground", shoot, {} },
  { "shots from the ship", shoot, { aboard = true } },
  { "the same with no loss", shoot, { aboard = true, link = NO_LOSS } },
  { "walking on the ship", shoot, { aboard = true, walks = true } },
  { "at a shipmate", shoot, { aboard = true, target_aboard = true } },
}

for _, row in ipairs(ROWS) do
  for _, rate in ipairs({ 60, 144 }) do
    row[3].rate = rate
    print(("%-30s %3d fps  %s"):format(row[1], rate, row[2](row[3])))
  end
end
