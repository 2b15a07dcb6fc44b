-- A cursor over the tokens of Lua source.
local count_lines = require("policy.lines")
local scan = require("policy.scan")

---@class Tokens
---@field source string
---@field kind string of the token at the cursor: a keyword or symbol itself, "name", "number", "string" or "eof"
---@field text string
---@field line integer
---@field left integer how many more it may read; past that the source seems to end
---@field private at integer
---@field private line_at fun(at: integer): integer
local Tokens = {}
Tokens.__index = Tokens

local KEYWORDS = {}
for word in
  ("and break do else elseif end false for function if in local nil not or repeat return then true until while"):gmatch(
    "%S+"
  )
do
  KEYWORDS[word] = true
end

---@param source string
---@param left integer
---@return Tokens
function Tokens.new(source, left)
  local at = source:find("^\239\187\191") and 4 or 1
  local self = setmetatable({ source = source, left = left, at = at, line_at = count_lines(source), text = "" }, Tokens)
  self:take()
  return self
end

---@param source string
---@param at integer
---@return integer start
---@return integer stop
---@return string kind
---@return string? text
local function find_token(source, at)
  while at <= #source do
    local stop, kind, text = scan(source, at)
    if kind then return at, stop, kind, text end
    at = stop + 1
  end
  return at, at, "eof"
end

---Moves on, and gives the text of the token that was at the cursor.
---@return string
function Tokens:take()
  local taken, start, stop, kind, text = self.text, find_token(self.source, self.at)
  self.at, self.line, self.left, self.text = stop + 1, self.line_at(start), self.left - 1, text or ""
  self.kind = self.left < 0 and "eof" or kind == "name" and KEYWORDS[text] and text or kind
  return taken
end

---Moves past a token of this kind, if there is one.
---@param kind string
---@return boolean
function Tokens:skip(kind)
  if self.kind ~= kind then return false end
  self:take()
  return true
end

---@return string kind of the token after the one at the cursor
function Tokens:peek() return (select(3, find_token(self.source, self.at))) end

return Tokens
