-- Reads Lua source without running it: its tokens, and the line of each member of its tables.
local find, match, sub = string.find, string.match, string.sub

local Source = {}

---@alias PolicyPath (string|integer)[] The keys from the policy's table down to a member.

---@param words string separated by spaces
---@return table<string, true>
function Source.set_of(words)
  local set = {}
  for word in words:gmatch("%S+") do
    set[word] = true
  end
  return set
end

local LONG_SYMBOLS = Source.set_of("== ~= <= >= << >> // :: .. ...")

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

---Reads the token that starts at `at`.
---@param source string
---@param at integer
---@return integer stop the last byte of the token
---@return string? kind "name", "number", "string", or the symbol itself; nil for space and comments
---@return string? text a string's is as written, with its escapes
function Source.scan(source, at)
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

---Counts lines as a scan moves on, whatever the line endings.
---@param source string
---@return fun(at: integer): integer line of that byte, which must not come before the last one asked for
function Source.count_lines(source)
  local line, line_end = 0, 0
  return function(at)
    while line_end < at do
      local _, stop = find(source, "^[^\r\n]*\r?\n?", line_end + 1)
      line, line_end = line + 1, stop < #source and stop or math.huge
    end
    return line
  end
end

---Calls `visit` with the path and line of each member of each table constructor. A constructor that is assigned to a
---name has that name at the head of its paths.
---@param source string
---@param visit fun(path: string[], line: integer, at: integer) `at` is where the member starts
function Source.each_member(source, visit)
  local path, counts, nesting = { "" }, {}, {}
  local at, last_text, starts_member, line_at = 1, "", false, Source.count_lines(source)
  while at <= #source do
    local stop, kind, text = Source.scan(source, at)
    local depth = #counts
    if kind and starts_member and kind ~= "}" then
      starts_member = false
      local key = source:match("^([%a_][%w_]*)%s*=[^=]", at) or source:match("^%[%s*[\"']([^\"'\r\n]*)", at)
      if not key then counts[depth] = counts[depth] + 1 end
      path[depth + 1] = key or tostring(counts[depth])
      visit(path, line_at(at), at)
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
      if text == "return" or source:find("^%s*=[^=]", stop + 1) then visit({ text }, line_at(at), at) end
    end
    at = stop + 1
  end
end

---How well a member's path fits the wanted one: by how much of the wanted path it ends with, or else of an enclosing
---table's path. A `return` fits any path a little.
---@param found string[]
---@param wanted PolicyPath
---@return integer
local function score_path(found, wanted)
  for length = #wanted, 1, -1 do
    local shared = 0
    while shared < length and found[#found - shared] == tostring(wanted[length - shared]) do
      shared = shared + 1
    end
    -- A bare position in a list says too little.
    if shared > 1 or (shared == 1 and type(wanted[length]) == "string") then return length * 100 + shared end
  end
  return found[1] == "return" and #found == 1 and 1 or 0
end

---Finds where members of the policy's table are written, as tables themselves remember no lines.
---@param sources PolicySources
---@param members table<integer, { path: PolicyPath }>
---@return table<integer, string> places as "file:line", at the same indexes
function Source.locate(sources, members)
  local places, scores, files = {}, {}, {}
  for index in pairs(members) do
    places[index], scores[index] = sources[1].file .. ":1", 0
  end
  for _, file in ipairs(next(members) and sources or {}) do
    Source.each_member(file.source, function(found, line)
      for index, member in pairs(members) do
        local score = score_path(found, member.path)
        -- Of one file's `return`s, the last fits best.
        if score > scores[index] or (score == 1 and scores[index] == 1 and files[index] == file) then
          places[index], scores[index], files[index] = file.file .. ":" .. line, score, file
        end
      end
    end)
  end
  return places
end

return Source
