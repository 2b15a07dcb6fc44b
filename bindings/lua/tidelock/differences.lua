-- Says how a client's state of an entity differs from the host's.

---@param value any
---@return string
local function show(value)
  if type(value) == "string" then return ("%q"):format(value) end
  if type(value) ~= "table" then return value == nil and "nothing" or tostring(value) end
  local parts = {}
  for key, member in pairs(value) do
    parts[#parts + 1] = (type(key) == "string" and key .. " = " or "") .. show(member)
  end
  if value[1] == nil then table.sort(parts) end
  return "{ " .. table.concat(parts, ", ") .. " }"
end

---@param on_host any
---@param on_client any
---@param is_hidden? fun(id: any): boolean for refs, which read as nothing where their target is hidden
---@return boolean
local function agree(on_host, on_client, is_hidden)
  if type(on_host) ~= "table" or type(on_client) ~= "table" then
    return on_host == on_client or (not on_client and is_hidden ~= nil and is_hidden(on_host))
  end
  for key in pairs(on_client) do
    if on_host[key] == nil then return false end
  end
  for key, member in pairs(on_host) do
    if not agree(member, on_client[key], is_hidden) then return false end
  end
  return true
end

---@param field any as a schema gives it
---@return string?
local function innermost_type(field)
  if type(field) == "table" then return innermost_type(field.of or field.type) end
  return field
end

---@param client tidelock.Client
---@param player ScenarioPlayer
---@param id tidelock.Id
---@param shown table<integer, true>
---@return string? difference
return function(client, player, id, shown)
  local on_host, on_client = shown[id] and player.host:get(id), client:get(id)
  if not on_host then return on_client and "the client still has it" end
  if not on_client then return "it has not reached the client" end
  local function is_hidden(target) return not shown[target] end
  local fields = { owner = "int", parent = "ref" } ---@type table<string, any>
  local parts = {}
  for name, field in pairs(player.schema[on_host.kind]) do
    local is_private = type(field) == "table" and (field.to or "all") ~= "all"
    if on_client[name] ~= nil or not is_private then fields[name] = field end
  end
  for name, field in pairs(fields) do
    if not agree(on_host[name], on_client[name], innermost_type(field) == "ref" and is_hidden or nil) then
      parts[#parts + 1] = ("%s is %s on the client and %s on the host"):format(
        name,
        show(on_client[name]),
        show(on_host[name])
      )
    end
  end
  table.sort(parts)
  return parts[1] and table.concat(parts, "; ")
end
