-- Walks the members of the tables in Lua source.

---@param source string
---@param at integer
---@return integer stop the last byte of the token
---@return string? kind "name", "string", or the symbol itself; nil for space and comments
---@return string? text
local function scan(source, at)
  local _, stop = source:find("^%s+", at)
  if stop then return stop end
  local comment = source:match("^%-%-", at) or ""
  local level = source:match("^%[(=*)%[", at + #comment)
  if level then
    _, stop = source:find("]" .. level .. "]", at, true)
    return stop or #source, comment == "" and "string" or nil, ""
  end
  if comment ~= "" then return source:find("\n", at, true) or #source end
  local word = source:match("^[%w_]+", at)
  if word then return at + #word - 1, "name", word end
  local quote = source:match("^[\"']", at)
  if not quote then
    local symbol = source:match("^[=~<>]=", at) or source:sub(at, at)
    return at + #symbol - 1, symbol
  end
  stop = at
  repeat
    stop = source:find("[\\" .. quote .. "]", stop + 1) or #source
    local is_escape = source:sub(stop, stop) == "\\"
    if is_escape then stop = stop + 1 end
  until not is_escape or stop >= #source
  return stop, "string", source:sub(at + 1, stop - 1)
end

---Calls `visit` with the path and line of each member of each table constructor. A constructor that is assigned to a
---name has that name at the head of its paths.
---@param source string
---@param visit fun(path: string[], line: integer, at: integer) `at` is where the member starts
return function(source, visit)
  local path, counts, nesting = { "" }, {}, {}
  local at, line, last_text, starts_member = 1, 1, "", false
  while at <= #source do
    local stop, kind, text = scan(source, at)
    local depth = #counts
    if kind and starts_member and kind ~= "}" then
      starts_member = false
      local key = source:match("^([%a_][%w_]*)%s*=[^=]", at) or source:match("^%[%s*[\"']([^\"'\n]*)", at)
      if not key then counts[depth] = counts[depth] + 1 end
      path[depth + 1] = key or tostring(counts[depth])
      visit(path, line, at)
    end
    if kind == "{" then
      if depth == 0 then path[1] = last_text end
      counts[depth + 1], nesting[depth + 1], starts_member = 0, 0, true
    elseif kind == "}" and depth > 0 then
      counts[depth], path[depth + 1], starts_member = nil, nil, false
    elseif depth > 0 then
      local word = kind == "name" and text or kind
      if word == "(" or word == "function" or word == "if" or word == "do" then nesting[depth] = nesting[depth] + 1 end
      if word == ")" or word == "end" then nesting[depth] = nesting[depth] - 1 end
      starts_member = starts_member or ((kind == "," or kind == ";") and nesting[depth] == 0)
    elseif kind == "name" and text then
      last_text = text
      if text == "return" or source:find("^%s*=[^=]", stop + 1) then visit({ text }, line, at) end
    end
    if kind ~= "name" then line = line + select(2, source:sub(at, stop):gsub("\n", "")) end
    at = stop + 1
  end
end
