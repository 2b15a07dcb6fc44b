-- Prints as JSON how an action game feels over the `mobile` link, at 60 and 144 frames a second.
-- From the project's root: LUA_CPATH='build/lua/?.so;;' lua5.4 spec/bench/action/main.lua [SEEDS] [PATTERN]
local json = require("dkjson")

---@class action.Figure
---@field [1] string label
---@field [2] number
---@field [3]? string its relation to the target, if it has one
---@field [4]? number the target

---@class action.Row
---@field [1] string name
---@field [2] fun(options: table): table the trial, which gives numbers and lists of them
---@field [3] table its options, beside `seed` and `rate`
---@field [4] fun(all: table<string, number[]>): action.Figure[] sums up all that the trials gave

local seeds, pattern = tonumber(arg[1] or 100), arg[2] or ""

---Runs a trial for each seed, and joins what it gives.
---@param trial fun(options: table): table
---@param options table
---@return table<string, number[]>
local function gather(trial, options)
  local all = {}
  for seed = 1, seeds do
    options.seed = seed
    for name, value in pairs(trial(options)) do
      all[name] = all[name] or {}
      for _, number in ipairs(type(value) == "table" and value or { value }) do
        table.insert(all[name], number)
      end
    end
  end
  return all
end

local lines = {}
for _, part in ipairs({ "prediction", "platforms" }) do
  for _, row in ipairs(require("spec.bench.action." .. part)) do
    for _, rate in ipairs(row[1]:find(pattern) and { 60, 144 } or {}) do
      row[3].rate = rate
      for _, figure in ipairs(row[4](gather(row[2], row[3]))) do
        figure[1] = ("%s, %d fps: %s"):format(row[1], rate, figure[1])
        lines[#lines + 1] = json.encode(figure)
      end
    end
  end
end
print("[\n" .. table.concat(lines, ",\n") .. "\n]")
