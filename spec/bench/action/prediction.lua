-- Grenades, a pushed crate, level cars, and boarding by a predicted input.
local samples = require("spec.bench.action.samples")
local trials = require("spec.core.simulation.support.trials")

local sum, most = samples.sum, samples.most

---@param all table<string, number[]>
---@return action.Figure[]
local function grenades(all)
  local miscounts = 0
  for seed, thrown in ipairs(all.thrown) do
    for _, key in ipairs({ "spawns", "despawns", "sounds", "bursts" }) do
      miscounts = miscounts + math.abs(all[key][seed] - thrown)
    end
  end
  return {
    { "thrown", sum(all.thrown) },
    { "drawn late", sum(all.late), "=", 0 },
    { "spawns and events doubled or lost", miscounts, "=", 0 },
    { "corrections", sum(all.corrections), "=", 0 },
    { "seeds with none, %", samples.within(all.corrections, 0) },
  }
end

---@param key string
---@param label string
---@param bound number metres
---@return fun(all: table<string, number[]>): action.Figure[]
local function bounded(key, label, bound)
  return function(all)
    return {
      { ("worst %s, cm"):format(label), 100 * most(all[key]), "<", 100 * bound },
      { "seeds within that, %", samples.within(all[key], bound) },
    }
  end
end

local leaps = bounded("leap", "jump", 0.01)

---@type action.Row[]
return {
  { "grenades", trials.grenades, { link = "mobile" }, grenades },
  { "crate", trials.crate, { link = "mobile" }, bounded("overlap", "overlap", 0.02) },
  { "cars", trials.cars, { link = "mobile" }, bounded("apart", "gap", 0.5) },
  { "boarding an interpolated ship", trials.boarding, { link = "mobile", prediction = "" }, leaps },
  { "boarding a predicted ship", trials.boarding, { link = "mobile", prediction = "kinds = { ship = true }" }, leaps },
}
