-- What `encode` and `decode` share: each answers a line of standard input with one line.
local attempt = require("cli.support.attempt")
local portable = require("cli.support.portable")
local tl = require("tidelock")

local BYTE_ORDER_MARK = "\xEF\xBB\xBF"

local transcode = {}

transcode.formats = "FORMAT is one of " .. table.concat(tl.formats.names, ", ")

---@param own? Option
---@return Option[]
function transcode.options(own)
  return {
    { "--step UNITS", "of quant_position", default = 100, numbers = { 1e-9, 1e15 } },
    { "--quadrant UNITS", "of quant_position", default = 102400, numbers = { 1e-9, 1e15 } },
    own,
  }
end

---@param name? string
---@return tidelock.Format
local function known_format(name)
  for _, format in ipairs(tl.formats.names) do
    if format == name then return format end
  end
  error(("%s (%s)"):format(name and ('unknown format "%s"'):format(name) or "no format given", transcode.formats), 0)
end

---@param line string
---@param is_first boolean
---@return string
local function trim(line, is_first)
  if is_first and (line:find("^\xFF\xFE") or line:find("^\xFE\xFF")) then
    error("the input is UTF-16: save it as UTF-8", 0)
  end
  if line:sub(1, #BYTE_ORDER_MARK) == BYTE_ORDER_MARK then line = line:sub(#BYTE_ORDER_MARK + 1) end
  local first = line:find("%S")
  return first and line:match("^.*%S", first) or ""
end

---Some readers end a line at these three characters too. They occur only in a JSON string or an error message.
---@param text string
---@return string
local function one_line(text)
  return (text:gsub("\u{85}", "\\u0085"):gsub("\u{2028}", "\\u2028"):gsub("\u{2029}", "\\u2029"))
end

---@param line string
local function print_line(line)
  local written, cause = io.stdout:write(line, "\n")
  if written then
    written, cause = io.stdout:flush()
  end
  if not written then error("cannot write: " .. cause, 0) end
end

---@param convert fun(format: tidelock.Format, line: string, options: tidelock.FormatOptions): string
---@param values table<string, any>
---@param skips_blanks? boolean
function transcode.run(convert, values, skips_blanks)
  local format = known_format(values.operand)
  local options = { step = values.step, quadrant = values.quadrant, key = values.public_key }
  -- A wrong option is the command's failure, not that of every line.
  attempt(tl.formats.encode, "quant_position", { x = 0, y = 0, z = 0 }, options)
  local count, bad, first_bad = 0, 0, nil
  for line in portable.input_lines() do
    count = count + 1
    local text = trim(line, count == 1)
    if text ~= "" or not skips_blanks then
      local succeeded, answer = pcall(convert, format, text, options)
      if not succeeded then
        answer, bad, first_bad = "error: " .. answer:gsub("%c", "?"), bad + 1, first_bad or count
      end
      print_line(one_line(answer))
    end
  end
  if first_bad then error(("%d of %d lines failed, the first being line %d"):format(bad, count, first_bad), 0) end
end

return transcode
