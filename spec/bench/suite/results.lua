-- Prints figures beside their targets.
local results = { met = 0, missed = 0 }

local HOLDS = {
  ["<"] = function(value, target) return value < target end,
  ["<="] = function(value, target) return value <= target end,
  ["="] = function(value, target) return value == target end,
  [">="] = function(value, target) return value >= target end,
}

local function show(value) return (math.abs(value) >= 1000 and "%.0f" or "%.4g"):format(value) end

function results.note(label, value) print(("  %-62s %9s"):format(label, show(value))) end

function results.target(label, value, relation, target)
  local outcome = HOLDS[relation](value, target) and "met" or "missed"
  results[outcome] = results[outcome] + 1
  local word = outcome == "met" and outcome or "MISSED"
  print(("  %-62s %9s  %2s %-6s %s"):format(label, show(value), relation, show(target), word))
end

function results.remark(text) print("  " .. text) end

return results
