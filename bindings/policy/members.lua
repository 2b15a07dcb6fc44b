-- Walks the members of the tables in Lua source.
local count_lines = require("policy.lines")
local scan = require("policy.scan")

---Calls `visit` with the path and line of each member of each table constructor. A constructor that is assigned to a
---name has that name at the head of its paths.
---@param source string
---@param visit fun(path: string[], line: integer, at: integer) `at` is where the member starts
return function(source, visit)
  local path, counts, nesting = { "" }, {}, {}
  local at, last_text, starts_member, line_at = 1, "", false, count_lines(source)
  while at <= #source do
    local stop, kind, text = scan(source, at)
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
