-- How well riders are drawn and shots are judged on a turning ship.
local samples = require("spec.bench.action.samples")
local voyage = require("spec.support.voyage")

local NO_LOSS = { link = "mobile", loss = 0 }

---@param all table<string, number[]>
---@return action.Figure[]
local function ridden(all)
  return {
    { "frames within 5 cm, %", samples.within(all.errors, voyage.TOLERANCE) },
    { "worst error, cm", 100 * samples.most(all.errors) },
    { "state bytes a second", samples.sum(all.bytes) / #all.bytes },
  }
end

---@param all table<string, number[]>
---@return action.Figure[]
local function ridden_to_target(all)
  local figures = ridden(all)
  figures[1][3], figures[1][4] = "=", 100
  return figures
end

---A jump from one side of the truth to the other is two tolerances long.
---@param all table<string, number[]>
---@return action.Figure[]
local function boarded(all)
  return {
    { "changes within 10 cm, %", samples.within(all.jumps, 2 * voyage.TOLERANCE), "=", 100 },
    { "worst jump, cm", 100 * samples.most(all.jumps) },
  }
end

---@param all table<string, number[]>
---@return action.Figure[]
local function shot(all)
  local function percent(key) return 100 * samples.sum(all[key]) / samples.sum(all.shots) end
  return {
    { "hits, %", percent("hits"), ">=", 97 },
    { "wide shots that hit, %", percent("wide_hits"), "=", 0 },
    { "hits from the present place, %", percent("naive_hits") },
  }
end

local ride, board, shoot, FINE = voyage.ride, voyage.board, voyage.shoot, 0.001

---@type action.Row[]
return {
  { "rider at 10 m", ride, {}, ridden_to_target },
  { "rider at 10 m, no loss", ride, { link = NO_LOSS }, ridden_to_target },
  { "its path with no parent", ride, { is_loose = true }, ridden },
  { "rider at 100 m", ride, { arm = 100, angle_step = FINE }, ridden },
  { "rider at 100 m, no loss", ride, { arm = 100, angle_step = FINE, link = NO_LOSS }, ridden },
  { "pacing rider", ride, { weaves = true, walks = true, angle_step = FINE }, ridden },
  { "pacing rider, no loss", ride, { weaves = true, walks = true, angle_step = FINE, link = NO_LOSS }, ridden },
  { "four levels, no loss", ride, { arm = 100, levels = 4, weaves = true, angle_step = FINE, link = NO_LOSS }, ridden },
  { "another boards", board, {}, boarded },
  { "another boards, no loss", board, { link = NO_LOSS }, boarded },
  { "the same, weaving", board, { link = NO_LOSS, weaves = true }, boarded },
  { "shots from the ground", shoot, {}, shot },
  { "shots from the ship", shoot, { aboard = true }, shot },
  { "shots from the ship, no loss", shoot, { aboard = true, link = NO_LOSS }, shot },
  { "shots while walking on it", shoot, { aboard = true, walks = true }, shot },
  { "shots at a shipmate", shoot, { aboard = true, target_aboard = true }, shot },
}
