-- Reads one token of Lua source.
local find, match, sub = string.find, string.match, string.sub

local LONG_SYMBOLS = {}
for symbol in ("== ~= <= >= << >> // :: .. ..."):gmatch("%S+") do
  LONG_SYMBOLS[symbol] = true
end

---@param source string
---@param at integer
---@return integer stop
local function end_of_number(source, at)
  local digits = match(source, "^[%w.]+", at)
  local has_sign = find(digits, "^0[xX].*[pP]$") or find(digits, "^[%d.]+[eE]$")
  return at + #digits - 1 + (has_sign and #match(source, "^[+-]?%d*", at + #digits) or 0)
end

---@param source string
---@param at integer of the opening quote
---@return integer stop
local function end_of_string(source, at)
  local special, stop = "[\\" .. sub(source, at, at) .. "]", at
  repeat
    stop = find(source, special, stop + 1) or #source
    local is_escape = sub(source, stop, stop) == "\\"
    if is_escape then stop = stop + 1 end
  until not is_escape or stop >= #source
  return stop
end

---@param source string
---@param at integer
---@return integer stop the last byte of the token
---@return string? kind "name", "number", "string", or the symbol itself; nil for space and comments
---@return string? text a string's is as written, with its escapes
return function(source, at)
  local _, stop = find(source, "^%s+", at)
  if stop then return stop end
  local word = match(source, "^[%a_][%w_]*", at)
  if word then return at + #word - 1, "name", word end
  if find(source, "^%.?%d", at) then
    stop = end_of_number(source, at)
    return stop, "number", sub(source, at, stop)
  end
  local first, two = sub(source, at, at), sub(source, at, at + 1)
  if first == '"' or first == "'" then
    stop = end_of_string(source, at)
    return stop, "string", sub(source, at + 1, stop - 1)
  end
  local level = (first == "[" or two == "--") and match(source, "^%[(=*)%[", first == "[" and at or at + 2)
  if level then
    _, stop = find(source, "]" .. level .. "]", at, true)
    if two == "--" or not stop then return stop or #source end
    return stop, "string", sub(source, at + #level + 2, stop - #level - 2)
  end
  if two == "--" then return find(source, "[\r\n]", at) or #source end
  local symbol = LONG_SYMBOLS[two] and (match(source, "^%.%.%.", at) or two) or first
  return at + #symbol - 1, symbol
end
