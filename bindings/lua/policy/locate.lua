-- Finds the line of a table's member in Lua source, since tables themselves remember none.

---@alias PolicyPath (string|integer)[] The keys from the policy's table down to a member.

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
---@param visit fun(path: string[], line: integer)
local function each_member(source, visit)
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
      visit(path, line)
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
      if text == "return" or source:find("^%s*=[^=]", stop + 1) then visit({ text }, line) end
    end
    if kind ~= "name" then line = line + select(2, source:sub(at, stop):gsub("\n", "")) end
    at = stop + 1
  end
end

---Finds, for each path, the member that ends with the most of it, or failing that its nearest enclosing table.
---@param source string
---@param paths PolicyPath[]
---@return integer[] lines
---@return integer[] scores how well each line fits
return function(source, paths)
  local lines, scores = {}, {}
  each_member(source:gsub("\r\n?", "\n"), function(found, line)
    for p, wanted in ipairs(paths) do
      local score = found[1] == "return" and #found == 1 and 1 or 0
      for length = #wanted, 1, -1 do
        local shared = 0
        while shared < length and found[#found - shared] == tostring(wanted[length - shared]) do
          shared = shared + 1
        end
        -- A bare position in a list says too little.
        if shared > 1 or (shared == 1 and type(wanted[length]) == "string") then
          score = math.max(score, length * 100 + shared)
        end
      end
      if score > (scores[p] or 0) or (score == 1 and scores[p] == 1) then
        lines[p], scores[p] = line, score
      end
    end
  end)
  for p = 1, #paths do
    lines[p], scores[p] = lines[p] or 1, scores[p] or 0
  end
  return lines, scores
end
