local flatten = require("policy.flatten")

---Visits the members of a policy's table that stand at a path such as "tiers.*.when", where "*" is any key.
---@param value any
---@param path string
---@param visit fun(value: any, key: any)
---@param key? any that of `value`
local function each_at(value, path, visit, key)
  value = flatten(value)
  if path == "" then return visit(value, key) end
  local step, rest = path:match("^([^.]+)%.?(.*)$")
  for name, member in next, type(value) == "table" and value or {} do
    if step == "*" or step == name then each_at(member, rest, visit, name) end
  end
end

return each_at
