-- Prints figures beside their targets.
local sheet = { met = 0, missed = 0 }

local HOLDS = {
  ["<"] = function(value, target) return value < target end,
  ["<="] = function(value, target) return value <= target end,
  ["="] = function(value, target) return value == target end,
  [">="] = function(value, target) return value >= target end,
}

local function show(value) return (math.abs(value) >= 1000 and "%.0f" or "%.4g"):format(value) end

function sheet.note(label, value) print(("  %-62s %9s"):format(label, show(value))) end

function sheet.target(label, value, relation, target)
  local verdict = HOLDS[relation](value, target) and "met" or "missed"
  sheet[verdict] = sheet[verdict] + 1
  local word = verdict == "met" and verdict or "MISSED"
  print(("  %-62s %9s  %2s %-6s %s"):format(label, show(value), relation, show(target), word))
end

function sheet.remark(text) print("  " .. text) end

return sheet
