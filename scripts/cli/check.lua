-- `tidelock check`: lists a policy's errors and warnings, in the order of their lines.
local attempt = require("cli.support.attempt")
local native = require("cli.native")
local user_script = require("cli.support.user_script")

-- The schema that stands in for the game's when there is no --schema.
local MODEL = { model = { position = "position", animation = "animation" } }

---@class Finding
---@field file string
---@field line integer 0 for the whole file
---@field level "error"|"warning"
---@field text string

---@param message string
---@param policy string
---@return Finding
local function parse(message, policy)
  local first = message:match("[^\n]*")
  -- Only the names of required files are sure to have no colon.
  local head = first:sub(1, #policy) == policy and policy or policy:match("^.*/") or ""
  local file, line, text = first:sub(#head + 1):match("^(.-):(%d+): (.*)$")
  if not file then
    local is_placed = first:sub(1, #policy + 2) == policy .. ": "
    return { file = policy, line = 0, level = "error", text = is_placed and first:sub(#policy + 3) or first }
  end
  local warning = text:match("^warning: (.*)")
  local level = warning and "warning" or "error"
  return { file = head .. file, line = tonumber(line), level = level, text = warning or text }
end

---@param a Finding
---@param b Finding
---@return boolean
local function precedes(a, b)
  if a.file ~= b.file then return a.file < b.file end
  if a.line ~= b.line then return a.line < b.line end
  return a.level .. a.text < b.level .. b.text
end

---@param count integer
---@param noun string
---@return string
local function counted(count, noun)
  return ("%s %s%s"):format(count == 0 and "no" or count, noun, count == 1 and "" or "s")
end

---@param policy string
---@param game_path? string
---@return string[]
local function find_problems(policy, game_path)
  if not game_path then return attempt(native.check_policy, policy, MODEL, true) end
  local has_run, result = pcall(attempt, native.check_policy, policy, user_script.load_game(game_path).schema, false)
  return has_run and result or error(("%s: %s"):format(game_path, result), 0)
end

---@type Command
return {
  summary = "Lists all of a policy's errors and warnings, and fails if it has errors",
  operand = "POLICY",
  needs_operand = true,
  options = {
    { "--schema GAME.lua", "the game script, to check kinds and fields against" },
  },
  run = function(values)
    local findings, counts = {}, { error = 0, warning = 0 }
    local seen = {}
    for _, message in ipairs(find_problems(values.operand, values.schema)) do
      -- An undefined global is found as it is read and again in the source, with other suggestions.
      local key = message:match("[^\n]*"):gsub(" %(did you mean.*", "")
      findings[#findings + 1] = not seen[key] and parse(message, values.operand) or nil
      seen[key] = true
    end
    table.sort(findings, precedes)
    for _, finding in ipairs(findings) do
      local line = finding.line > 0 and ":" .. finding.line or ""
      print(("%s%s: %s: %s"):format(finding.file, line, finding.level, finding.text))
      counts[finding.level] = counts[finding.level] + 1
    end
    local advice = values.schema and "" or " Add --schema GAME.lua to check kinds and fields too."
    print(("Found %s and %s.%s"):format(counted(counts.error, "error"), counted(counts.warning, "warning"), advice))
    return counts.error > 0 and 1 or 0
  end,
}
