-- Parses a file that Lua has already accepted, to learn what its names refer to. It leaves out arithmetic and the flow
-- of control.
local Source = require("policy.source")

---A cursor over the tokens of Lua source.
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

local KEYWORDS = Source.set_of(
  "and break do else elseif end false for function if in local nil not or repeat return then true until while"
)

---@param source string
---@param left integer
---@return Tokens
function Tokens.new(source, left)
  local at = source:find("^\239\187\191") and 4 or 1
  local self =
    setmetatable({ source = source, left = left, at = at, line_at = Source.count_lines(source), text = "" }, Tokens)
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
    local stop, kind, text = Source.scan(source, at)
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

---An expression that is not a literal. A local variable is one node wherever it is used.
---@class SyntaxNode
---@field tag "local"|"global"|"index"|"call"|"compare"|"and"|"or"|"table"|"function"|"item"|"other"
---@field [string] any

---@alias Expression SyntaxNode|string|number|boolean

---What the files of one policy have in common.
---@class Program
---@field files table<string, ParsedFile> by path
---@field written table<string, true> every key, assigned member and string
---@field read table<string, true> every name that follows a dot or a colon
---@field assigned table<string, "at load"|"in a function"> members, of whatever table
---@field assigned_globals table<string, true>
---@field tokens_left integer
---@field required fun(node: SyntaxNode): ParsedFile? the file, if this is a call that requires one

---@class ParsedFile
---@field main SyntaxNode
---@field result any what it returned
---@field functions table<integer, SyntaxNode[]> by their last line
---@field globals SyntaxNode[] those that are read and have no value, with the `locals` in scope
---@field assignments { target: SyntaxNode, value: Expression }[] to members, outside of any block
---@field returns Expression[] of each `return` outside of any function

local GLOBALS_MAX = 1000
local OTHER = { tag = "other" }
local ENDS_BLOCK = { eof = true, ["end"] = true, ["else"] = true, ["elseif"] = true, ["until"] = true }
local IS_UNARY = { ["not"] = true, ["-"] = true, ["#"] = true, ["~"] = true }
local LEVELS = { ["or"] = 1, ["and"] = 2 }
for level, operators in pairs({ [3] = "== ~= < > <= >=", [4] = "| ~ & << >> .. + - * / // % ^" }) do
  for operator in operators:gmatch("%S+") do
    LEVELS[operator] = level
  end
end

---@class Parser
---@field tokens Tokens
---@field program Program
---@field path string
---@field file ParsedFile
---@field globals table<string, any>
---@field current SyntaxNode the function being read. Its `facts` are its reads, comparisons, calls and inner functions.
---@field locals SyntaxNode[] in scope
---@field named table<string, SyntaxNode> the locals in scope, by name
---@field blocks integer how many are open
local Parser = {}
Parser.__index = Parser

---@param node SyntaxNode
---@return SyntaxNode
function Parser:note(node)
  node.file = self.path
  table.insert(self.current.facts, node)
  return node
end

---@param name string
---@param value? Expression
---@return SyntaxNode
function Parser:declare(name, value)
  local variable = { tag = "local", name = name, value = value, depth = self.current.depth, hides = self.named[name] }
  self.locals[#self.locals + 1], self.named[name] = variable, variable
  return variable
end

---@param count integer of the locals that stay in scope
function Parser:forget(count)
  while #self.locals > count do
    local variable = table.remove(self.locals)
    self.named[variable.name] = variable.hides
  end
end

---A function goes by the name that it is first given.
---@param value Expression?
---@param name any
local function name_function(value, name)
  if type(value) == "table" and value.tag == "function" then value.name = name end
end

---Notes the members in a condition, which may well be absent.
---@param node Expression
---@return Expression
local function tested(node)
  local last = node
  while type(last) == "table" and (last.tag == "and" or last.tag == "or") do
    last = last.right
  end
  if type(last) == "table" and last.tag == "index" then last.is_tested = true end
  return node
end

---@return SyntaxNode
function Parser:variable()
  local line, name = self.tokens.line, self.tokens:take()
  if self.named[name] or self.named._ENV or name == "_ENV" then return self.named[name] or OTHER end
  local global = { tag = "global", name = name, file = self.path, line = line }
  if rawget(self.globals, name) == nil and #self.file.globals < GLOBALS_MAX then
    global.locals = table.move(self.locals, 1, #self.locals, 1, {})
    table.insert(self.file.globals, global)
  end
  return global
end

---@param base Expression
---@return SyntaxNode
function Parser:member(base)
  local line, key = self.tokens.line, self.tokens:take()
  self.program.read[key] = true
  return self:note({ tag = "index", base = base, key = key, line = line })
end

---@param line integer of its keyword
---@param is_method? boolean
---@return SyntaxNode
function Parser:body(line, is_method)
  local tokens, outer, count = self.tokens, self.current, #self.locals
  local node = self:note({ tag = "function", facts = {}, parameters = {}, depth = outer.depth + 1 })
  node.lines, self.current = { [line] = true, [tokens.line] = true }, node
  node.parameters[1] = is_method and self:declare("self") or nil
  repeat
    tokens:take()
    if tokens.kind == "name" then table.insert(node.parameters, self:declare(tokens:take())) end
    tokens:skip("...")
  until tokens.kind ~= ","
  tokens:take()
  self:block()
  self.file.functions[tokens.line] = self.file.functions[tokens.line] or {}
  table.insert(self.file.functions[tokens.line], node)
  tokens:take()
  self:forget(count)
  self.current = outer
  return node
end

---@return SyntaxNode
function Parser:constructor()
  local tokens, node, count = self.tokens, { tag = "table", members = {}, file = self.path }, 0
  repeat
    tokens:take()
    if tokens.kind == "}" then break end
    local line, key = tokens.line, nil
    if tokens:skip("[") then
      key = self:expression()
      tokens:take()
    elseif tokens.kind == "name" and tokens:peek() == "=" then
      key = tokens:take()
      self.program.written[key] = true
    else
      count = count + 1
    end
    local is_named = tokens:skip("=")
    local value, earlier = self:expression(), node.members[key]
    name_function(value, key)
    if type(value) == "table" and value.tag == "table" then value.siblings = node.members end
    if earlier ~= nil and earlier ~= OTHER and value ~= OTHER then node.repeated = { key = key, line = line } end
    if type(key) ~= "table" then node.members[not is_named and count or key] = value end
  until tokens.kind ~= "," and tokens.kind ~= ";"
  tokens:take()
  return node
end

---@param list? Expression[]
---@return Expression[]
function Parser:expressions(list)
  list = list or {}
  repeat
    list[#list + 1] = self:expression()
  until not self.tokens:skip(",")
  return list
end

---@param callee Expression
---@param arguments Expression[]
---@return SyntaxNode
function Parser:call(callee, arguments)
  if self.tokens:skip("(") then
    if self.tokens.kind ~= ")" then self:expressions(arguments) end
    self.tokens:take()
  else
    arguments[#arguments + 1] = self:operand()
  end
  return self:note({ tag = "call", callee = callee, arguments = arguments })
end

---A name or an expression in parentheses, with any indexes and calls that follow it.
---@return Expression
function Parser:suffixed()
  local tokens = self.tokens
  local node
  if tokens:skip("(") then
    node = self:expression()
    tokens:take()
  else
    node = self:variable()
  end
  while true do
    if tokens:skip(".") then
      node = self:member(node)
    elseif tokens:skip("[") then
      local line = tokens.line
      node = self:note({ tag = "index", base = node, key = self:expression(), line = line })
      tokens:take()
    elseif tokens:skip(":") then
      node = self:call(self:member(node), { node })
    elseif tokens.kind == "(" or tokens.kind == "{" or tokens.kind == "string" then
      node = self:call(node, {})
    else
      return node
    end
  end
end

---@return Expression
function Parser:operand()
  local tokens, kind, line = self.tokens, self.tokens.kind, self.tokens.line
  if kind == "name" or kind == "(" then return self:suffixed() end
  if kind == "{" then return self:constructor() end
  local text = tokens:take()
  if kind == "function" then return self:body(line) end
  if kind == "true" or kind == "false" then return kind == "true" end
  if kind == "not" then
    tested(self:operand())
  elseif IS_UNARY[kind] then
    self:operand()
  end
  if kind ~= "string" or string.find(text, "[\\\r\n]") then return kind == "number" and tonumber(text) or OTHER end
  self.program.written[text] = true
  return text
end

---@param above? integer the level of the operator that it follows
---@return Expression
function Parser:expression(above)
  local tokens, left = self.tokens, self:operand()
  while (LEVELS[tokens.kind] or 0) > (above or 0) do
    local operator, line = tokens.kind, tokens.line
    tokens:take()
    local is_nil = tokens.kind == "nil"
    local right = self:expression(LEVELS[operator])
    if operator == "==" or operator == "~=" then
      self:note({ tag = "compare", left = is_nil and tested(left) or left, right = right, line = line })
    elseif operator == "and" or operator == "or" then
      tested(left)
    end
    if operator == "or" and type(left) == "table" and left.tag == "index" then left.fallback = right end
    left = (operator == "and" or operator == "or") and { tag = operator, left = left, right = right } or OTHER
  end
  return left
end

---@param target Expression
---@param value Expression?
function Parser:assign(target, value)
  if type(target) ~= "table" or target == OTHER then return end
  local program, key = self.program, target.key
  name_function(value, target.name or key)
  if target.tag == "local" then
    target.is_reassigned, target.changes_later = true, target.changes_later or self.current.depth > target.depth
  elseif target.tag == "global" then
    program.assigned_globals[target.name] = true
  elseif type(key) == "string" then
    program.written[key] = true
    program.assigned[key] = self.current.depth > 0 and "in a function" or program.assigned[key] or "at load"
    if self.blocks == 1 and value ~= nil then
      table.insert(self.file.assignments, { target = target, value = value })
    end
  elseif type(key) == "table" and type(target.base) == "table" and target.base.tag == "local" then
    target.base.gains_keys = true
  end
end

---@return string[]
function Parser:names()
  local tokens, names = self.tokens, {}
  repeat
    names[#names + 1] = tokens:take()
    if tokens:skip("<") then
      tokens:take()
      tokens:take()
    end
  until not tokens:skip(",")
  return names
end

---The readers of statements, by their first token, which has been taken. `break` and `;` have nothing more to read.
---@type table<string, fun(self: Parser, line: integer)>
local STATEMENTS = {}

STATEMENTS["do"] = function(self)
  self:block()
  self.tokens:take()
end

STATEMENTS["while"] = function(self)
  tested(self:expression())
  self:statement()
end

STATEMENTS["if"] = function(self)
  repeat
    tested(self:expression())
    self.tokens:take()
    self:block()
  until not self.tokens:skip("elseif")
  if self.tokens:skip("else") then self:block() end
  self.tokens:take()
end

STATEMENTS["repeat"] = function(self) self:block(true) end

STATEMENTS["for"] = function(self)
  local names, count = self:names(), #self.locals
  self.tokens:take()
  local first = self:expressions()[1]
  local callee = type(first) == "table" and first.callee
  local is_walk = type(callee) == "table" and (callee.name == "pairs" or callee.name == "ipairs")
  for index, name in ipairs(names) do
    self:declare(name, is_walk and { tag = "item", of = first.arguments[1], is_key = index == 1 } or nil)
  end
  self:statement()
  self:forget(count)
end

STATEMENTS["function"] = function(self, line)
  local target, is_method = self:variable(), false
  while self.tokens.kind == "." or self.tokens.kind == ":" do
    is_method = self.tokens.kind == ":"
    self.tokens:take()
    target = self:member(target)
  end
  self:assign(target, self:body(line, is_method))
end

STATEMENTS["local"] = function(self, line)
  if self.tokens:skip("function") then
    local variable = self:declare(self.tokens:take())
    variable.value = self:body(line)
    return name_function(variable.value, variable.name)
  end
  local names = self:names()
  local values = self.tokens:skip("=") and self:expressions() or {}
  for index, name in ipairs(names) do
    name_function(self:declare(name, values[index]).value, name)
  end
end

STATEMENTS["return"] = function(self)
  if ENDS_BLOCK[self.tokens.kind] or self.tokens.kind == ";" then return end
  local values = self:expressions()
  if self.current.depth == 0 then table.insert(self.file.returns, values[1]) end
end

STATEMENTS["::"] = function(self)
  self.tokens:take()
  self.tokens:take()
end

function Parser:statement()
  local tokens, kind, line = self.tokens, self.tokens.kind, self.tokens.line
  if kind ~= "name" and kind ~= "(" then
    tokens:take()
    return STATEMENTS[kind] and STATEMENTS[kind](self, line)
  end
  -- LuaJIT also takes `goto` as a name.
  if tokens.text == "goto" and tokens:peek() == "name" then return tokens:take(), tokens:take() end
  local targets = {}
  repeat
    targets[#targets + 1] = self:suffixed()
  until not tokens:skip(",")
  if not tokens:skip("=") then return end
  local values = self:expressions()
  for index, target in ipairs(targets) do
    self:assign(target, values[index])
  end
end

---@param has_until? boolean whose condition sees the block's locals
function Parser:block(has_until)
  local count = #self.locals
  self.blocks = self.blocks + 1
  while not ENDS_BLOCK[self.tokens.kind] do
    self:statement()
  end
  if has_until and self.tokens:skip("until") then self:expression() end
  self.blocks = self.blocks - 1
  self:forget(count)
end

---Adds a file to the program, unless that has too few tokens left for it.
---@param program Program
---@param source PolicyFile
---@param globals table<string, any>
return function(program, source, globals)
  local main = { tag = "function", facts = {}, parameters = {}, depth = 0 }
  local file = { main = main, functions = {}, globals = {}, assignments = {}, returns = {}, result = source.result }
  local tokens = Tokens.new(source.source, program.tokens_left)
  local parser = { tokens = tokens, program = program, path = source.file, file = file, globals = globals }
  parser.current, parser.locals, parser.named, parser.blocks = main, {}, {}, 0
  setmetatable(parser, Parser):block()
  program.tokens_left = tokens.left
  program.files[source.file] = tokens.left >= 0 and file or nil
end
