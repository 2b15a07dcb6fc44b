-- Reads a command's arguments, and writes its help.
local portable = require("cli.support.portable")

---@class Option
---@field name string as typed, without the dashes
---@field help string
---@field value? string what the help calls its value; without one the option is a switch
---@field default? any
---@field required? boolean
---@field range? number[] lowest and highest; makes the value a number
---@field whole? boolean
---@field many? boolean it may be given again, and the value is a list

---@class Command
---@field summary string
---@field operand? string what the help calls the one argument that has no dashes
---@field note? string ends the help
---@field needs_operand? boolean
---@field options Option[]
---@field run fun(values: table<string, any>): integer?

local options = {}

---@param format string
local function refuse(format, ...) error(format:format(...), 0) end

---@param option Option
---@param text string
---@return string|number
local function convert(option, text)
  if not option.range then return text end
  local number, low, high =
    (option.whole and portable.integer or portable.number)(text), option.range[1], option.range[2]
  if number and tonumber(number) >= low and tonumber(number) <= high then return number end
  local kind = option.whole and "whole number" or "number"
  error(('--%s takes a %s from %.15g to %.15g, not "%s"'):format(option.name, kind, low, high, text), 0)
end

---@param command Command
---@param arguments string[]
---@return table<string, any>? values by name, with underscores for dashes; nil if help was asked for
function options.parse(command, arguments)
  local known, given, values = {}, {}, {}
  for _, option in ipairs(command.options) do
    known["--" .. option.name] = option
  end
  while arguments[1] do
    local argument = table.remove(arguments, 1)
    local flag, attached = argument:match("^(%-%-[^=]+)=(.*)$")
    local option = known[flag or argument]
    if argument == "--help" or argument == "-h" then
      return nil
    elseif option and option.value then
      local text = attached or table.remove(arguments, 1)
      if not text or known[text] then refuse("--%s needs a value: %s", option.name, option.value) end
      if given[option] and not option.many then refuse("--%s is given twice", option.name) end
      if option.many then
        given[option] = given[option] or {}
        table.insert(given[option], convert(option, text))
      else
        given[option] = convert(option, text)
      end
    elseif option and not attached then
      given[option] = true
    elseif command.operand and not values.operand and argument:sub(1, 1) ~= "-" then
      values.operand = argument
    else
      refuse('unknown argument "%s" (see --help)', argument)
    end
  end
  for _, option in ipairs(command.options) do
    if option.required and not given[option] then refuse("--%s %s is required", option.name, option.value) end
    values[option.name:gsub("-", "_")] = given[option] or option.default
  end
  if command.needs_operand and (values.operand or "") == "" then refuse("%s is required", command.operand) end
  return values
end

---@param name string
---@param command Command
---@return string
function options.help(name, command)
  local operand = command.operand and (command.needs_operand and " %s" or " [%s]"):format(command.operand) or ""
  local lines = { ("usage: tidelock %s%s [OPTIONS]"):format(name, operand), "", command.summary, "" }
  for _, option in ipairs(command.options) do
    local note = option.required and " (required)" or option.default and (" (default %s)"):format(option.default) or ""
    lines[#lines + 1] = ("  --%-23s %s%s"):format(option.name .. " " .. (option.value or ""), option.help, note)
  end
  if command.note then lines[#lines + 1] = "\n" .. command.note end
  return table.concat(lines, "\n") .. "\n"
end

return options
