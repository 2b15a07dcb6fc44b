-- Gives a policy's source other rates and tolerances, changing as little of it as possible.
local each_member = require("policy.source").each_member
local sorted_pairs = require("cli.tune.policy_source").sorted_pairs

---@alias Edit { from: integer, to: integer, text: string } replaces the bytes from `from` up to but not at `to`

---@param value number
---@return string
local function literal(value) return value == math.huge and "math.huge" or ("%.14g"):format(value) end

---@param tolerance table<string, number>
---@return string
local function table_literal(tolerance)
  local parts = {}
  for name, value in sorted_pairs(tolerance) do
    local is_plain = name:find("^[%a_][%w_]*$") and load(name .. " = 0")
    parts[#parts + 1] = ("%s = %s"):format(is_plain and name or ("[%q]"):format(name), literal(value))
  end
  return "{ " .. table.concat(parts, ", ") .. " }"
end

---@param source string
---@return table<string, integer> starts of the tiers' members, by paths such as "2/tolerance/yaw"
---@return integer? last_return
local function index_members(source)
  local starts, last_return = {}, nil
  each_member(source, function(path, _, at)
    if #path == 1 and path[1] == "return" then last_return = at end
    local below = ("/" .. table.concat(path, "/")):match("/tiers/(.+)$")
    if below then starts[below] = at end
  end)
  return starts, last_return
end

---Where a member's value stands, if that is all that the pattern matches.
---@param source string
---@param start integer?
---@param pattern string
---@return integer? from
---@return integer to
local function find_value(source, start, pattern)
  local from, to = source:match("^[^=,{}]*=%s*()" .. pattern .. "()", start or #source + 1)
  return from and (source:find("^%s*[,;}]", to) or source:find("^%s*%-%-", to)) and from or nil, to
end

---Changes the plain numbers, and adds after a tier's name what it lacks.
---@param policy PolicySource
---@param wanted TierValues[]
---@return string
local function edit_in_place(policy, wanted)
  local source, edits = policy.source, {} ---@type string, Edit[]
  local starts = index_members(source)
  local function change(path, old, new)
    local from, to = find_value(source, starts[path], "[%d.]+[eE]?%-?%d*")
    if from and old ~= new then edits[#edits + 1] = { from = from, to = to, text = literal(new) } end
  end
  for index, old in ipairs(policy.tiers) do
    local new, added = wanted[index], ""
    change(index .. "/rate", old.rate, new.rate)
    for name, value in pairs(old.tolerance) do
      change(index .. "/tolerance/" .. name, value, new.tolerance[name])
    end
    if new.rate and not old.rate and not starts[index .. "/rate"] then added = ", rate = " .. literal(new.rate) end
    if next(new.tolerance) and not starts[index .. "/tolerance"] then
      added = added .. ", tolerance = " .. table_literal(new.tolerance)
    end
    local from, to = find_value(source, starts[index .. "/name"], "[\"'][^\"'\n]*[\"']")
    if from then edits[#edits + 1] = { from = to, to = to, text = added } end
  end
  table.sort(edits, function(a, b) return a.from > b.from end)
  for _, edit in ipairs(edits) do
    source = source:sub(1, edit.from - 1) .. edit.text .. source:sub(edit.to)
  end
  return source
end

---The statements that turn some tiers into the wanted ones.
---@param found TierValues[]
---@param wanted TierValues[]
---@return string[] lines
---@return string[] subjects what they set, in words
local function corrections(found, wanted)
  local lines, subjects = {}, {}
  if #found == 0 and wanted[1] then
    lines[1], subjects[1] = ('tuned.tiers = { { name = "%s" } }'):format(wanted[1].name), "a tier for everything"
  end
  for index, new in ipairs(wanted) do
    local old, name = found[index] or { tolerance = {} }, new.name or ("tier " .. index)
    local function set(key, text)
      lines[#lines + 1] = ("tuned.tiers[%d].%s = %s -- %s"):format(index, key, text, name)
      subjects[#subjects + 1] = found[index] and ('the %s of "%s"'):format(key, name) or nil
    end
    if new.rate and literal(new.rate) ~= literal(old.rate or 0) then set("rate", literal(new.rate)) end
    local tolerance = table_literal(new.tolerance)
    if tolerance ~= table_literal(old.tolerance) then set("tolerance", tolerance) end
  end
  return lines, subjects
end

---@param policy PolicySource
---@param wanted TierValues[]
---@return string source
---@return string[] subjects that could not be edited in place, and are set at the end
return function(policy, wanted)
  -- The source is run after each change, so that nothing rests on having read it rightly.
  for _, source in ipairs({ edit_in_place(policy, wanted), policy.source }) do
    local found = policy:evaluate(source)
    if found and #found == #policy.tiers then
      local lines, subjects = corrections(found, wanted)
      if #lines == 0 then return source, subjects end
      local ending = "\n\n-- Tuned values that have no plain number above. These win.\n%s\nreturn tuned\n"
      local _, at = index_members(source)
      for _, body in ipairs({
        at and source:sub(1, at - 1) .. "local tuned =" .. source:sub(at + #"return") or source,
        "local tuned = (function()\n" .. source .. "\nend)()",
      }) do
        local whole = body:gsub("\n+$", "") .. ending:format(table.concat(lines, "\n"))
        local result = policy:evaluate(whole)
        if result and #corrections(result, wanted) == 0 then return whole, subjects end
      end
    end
  end
  error(policy.path .. ": its rates and tolerances cannot be changed", 0)
end
