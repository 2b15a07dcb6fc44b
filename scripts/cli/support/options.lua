-- Declares the commands and their options to argparse, which reads the command line and writes the help.
local argparse = require("argparse")
local portable = require("cli.support.portable")

---@class Option
---@field [1] string the flag as the help shows it, such as "--seed N", or "--json" for a switch
---@field [2] string the help
---@field default? any
---@field required? boolean
---@field numbers? number[] the lowest and highest; makes the value a number
---@field integers? number[] the lowest and highest; makes the value a whole number
---@field many? boolean it may be given again, and the value is a list

---@class Command
---@field summary string
---@field operand? string what the help calls the one argument that has no dashes
---@field note? string ends the help
---@field needs_operand? boolean
---@field options Option[]
---@field run fun(values: table<string, any>): integer? takes the values by name, with underscores for dashes

local options = {}

---@type table<string, boolean> by flag, such as "--seed"
local takes_value = {}

---Ends the parsing with a text to print. argparse's own help exits at once, so a failed write would go unreported.
---@param text string
local function reply(text) error({ reply = text }) end

---@param parser table argparse's, of the program or of one command
---@param usage string
local function add_help(parser, usage)
  parser:usage("usage: tidelock " .. usage)
  parser:add_help({ description = "print this help", action = function() reply(parser:get_help()) end })
end

---@param flag string
---@param option Option
---@param text string
---@return number
local function to_number(flag, option, text)
  local low, high = portable.unpack(assert(option.integers or option.numbers))
  local number = (option.integers and portable.integer or portable.number)(text)
  if number and tonumber(number) >= low and tonumber(number) <= high then return number end
  local kind = option.integers and "whole number" or "number"
  error(('%s takes a %s from %.15g to %.15g, not "%s"'):format(flag, kind, low, high, text), 0)
end

---@param parser table
---@param option Option
local function add_option(parser, option)
  local flag, value = option[1]:match("^(%S+) ?(.*)")
  local help = option[2] .. (option.required and " (required)" or "")
  if value == "" then return parser:flag(flag, help) end
  takes_value[flag] = true
  local declared = parser:option(flag, help):argname(value):overwrite(false):init(nil)
  declared:count(option.many and "*" or option.required and 1 or "?")
  if option.default then declared:default(tostring(option.default)) end
  if option.numbers or option.integers then
    declared:convert(function(text) return to_number(flag, option, text) end)
  end
end

---@param version string what --version prints
---@return table parser
function options.new_parser(version)
  local parser = argparse("tidelock"):command_target("command"):epilog("Each command has --help.")
  add_help(parser:help_usage_margin(2):help_description_margin(14), "COMMAND [OPTIONS]")
  parser:flag("--version", "print the version"):action(function() reply(version) end)
  function parser.error(_, cause) error(cause:gsub("\nDid you", "; did you"):gsub("%c", " ") .. " (see --help)", 0) end
  return parser
end

---@param parent table from `new_parser`
---@param name string
---@param command Command
function options.add_command(parent, name, command)
  local parser = parent:command(name, command.summary, command.note):help_description_margin(28)
  local operand = command.operand and (command.needs_operand and " %s" or " [%s]"):format(command.operand) or ""
  add_help(parser, name .. operand .. " [OPTIONS]")
  for _, option in ipairs(command.options) do
    add_option(parser, option)
  end
  if command.operand then
    local declared = parser:argument(command.operand):target("operand"):hidden(true)
    declared:args(command.needs_operand and 1 or "?"):convert(function(text)
      if text == "" and command.needs_operand then return nil, command.operand .. " is empty" end
      return text
    end)
  end
  -- argparse's "too many arguments" would not say which.
  local surplus = parser:argument("surplus"):args("*"):hidden(true)
  surplus:convert(function(text) return nil, ("unknown argument '%s'"):format(text) end)
end

---@param parser table from `new_parser`
---@param arguments string[]
---@return table<string, any>? values with the command's name as `command`; nil if help or the version was printed
function options.parse(parser, arguments)
  local words = {}
  for index, word in ipairs(arguments) do
    -- argparse would take a value such as the id in `--viewer -5` for an option.
    if takes_value[words[#words]] and word:find("^%-[^-]") then
      words[#words] = words[#words] .. "=" .. word
    else
      words[#words + 1] = index == 1 and word == "help" and "--help" or word
    end
  end
  local is_parsed, result = pcall(parser.parse, parser, words)
  if is_parsed then return result end
  if type(result) ~= "table" then error(result, 0) end
  print(result.reply)
end

return options
