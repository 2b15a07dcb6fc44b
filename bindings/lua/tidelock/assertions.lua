-- sees, tier, converged and bandwidth for busted's `assert`. Each failure carries the host's explanation.
local difference = require("tidelock.differences")

local EXPLAINED_MAX = 3

---@type { players: table<tidelock.Client, ScenarioPlayer>, register: fun() }
local assertions = { players = setmetatable({}, { __mode = "k" }) }

---Returns whether the assertion holds, what was expected (after "to" or "not to"), and an explanation. If the first is
---nil, the assertion and its opposite both fail.
---@alias ScenarioCheck fun(client: tidelock.Client, player: ScenarioPlayer, ...): boolean?, string, string

---@param value any
---@param what string
local function need_number(value, what)
  if type(value) ~= "number" then error(("expected %s, not %s"):format(what, tostring(value)), 0) end
end

---@param player ScenarioPlayer
---@param id tidelock.Id
---@return string name
---@return tidelock.Explanation
local function explain(player, id)
  -- Under LuaJIT a large id is a string of digits.
  local digits = type(id) == "string" and _VERSION == "Lua 5.1" and id:match("^%-?%d+$")
  if not digits then need_number(id, "an entity's id after the client") end
  local state = player.host:get(id)
  local name = ("%s %s"):format(state and state.kind or "entity", digits or ("%d"):format(id))
  if state then return name, player.host:explain(id, player.id) end
  return name, { visible = false, text = ("The host has no %s."):format(name) }
end

---@type table<string, ScenarioCheck>
local CHECKS = {}

function CHECKS.sees(client, player, id)
  local name, why = explain(player, id)
  if why.cause ~= "pending" and why.visible == (client:get(id) ~= nil) then
    return why.visible, "see " .. name, why.text
  end
  return nil, "see " .. name, why.text .. "\nThe client has yet to hear of this: let the scenario run for longer."
end

function CHECKS.tier(_, player, id, tier)
  local name, why = explain(player, id)
  local names, is_known = {}, false
  for index, known in ipairs(player.host:stats().tiers) do
    names[index], is_known = known.name, is_known or known.name == tier
  end
  if not is_known then
    error(('the policy has no tier "%s" (there are %s)'):format(tostring(tier), table.concat(names, ", ")), 0)
  end
  local expected = ('have %s in tier "%s"'):format(name, tier)
  if why.cause == "pending" then return nil, expected, why.text end
  return why.tier == tier, expected, why.text
end

function CHECKS.converged(client, player, only)
  local ids, shown, lines, count = player.list_shown(player.host, player.id), {}, {}, 0
  local expected = "have the host's state of " .. (only and explain(player, only) or "all that it sees")
  for _, id in ipairs(ids) do
    shown[id] = true
  end
  if only and not shown[only] then return false, expected, select(2, explain(player, only)).text end
  for _, id in ipairs(client:entities()) do
    if not shown[id] then ids[#ids + 1] = id end
  end
  for _, id in ipairs(only and { only } or ids) do
    local found = difference(client, player, id, shown)
    count = count + (found and 1 or 0)
    if found and count <= EXPLAINED_MAX then
      local name, why = explain(player, id)
      lines[count] = ("%s: %s.\n%s"):format(name, found, why.text)
    end
  end
  if count == 0 then return true, expected, only and select(2, explain(player, only)).text or "Nothing differs." end
  local summary = ("Entities that differ: %d. What moves is never exact, so settle the scenario first."):format(count)
  return false, expected, summary .. "\n\n" .. table.concat(lines, "\n\n")
end

function CHECKS.bandwidth(_, player, limit)
  need_number(limit, "bytes a second after the client")
  local expected = ("receive at most %.14g bytes a second"):format(limit)
  local costs, by_tier, tiers, received = {}, {}, {}, player.bytes_per_second or 0
  for index, id in ipairs((player.list_shown(player.host, player.id))) do
    local why = player.host:explain(id, player.id)
    costs[index], by_tier[why.tier or ""] = why, (by_tier[why.tier] or 0) + why.bytes_per_second
  end
  for _, tier in ipairs(player.host:stats().tiers) do
    tiers[#tiers + 1] = by_tier[tier.name] and ("%s %.0f"):format(tier.name, by_tier[tier.name]) or nil
  end
  table.sort(costs, function(a, b) return a.bytes_per_second > b.bytes_per_second end)
  local lines = { ("It received %.0f, with the packets' headers."):format(received) }
  if costs[1] then lines[1] = ("%s Lately, by tier: %s. The costliest:"):format(lines[1], table.concat(tiers, ", ")) end
  for index = 1, math.min(#costs, EXPLAINED_MAX) do
    lines[index + 1] = costs[index].text
  end
  return received <= limit, expected, table.concat(lines, "\n\n")
end

---@param name string
---@param check ScenarioCheck
---@return function callback for luassert, whose `state.mod` is false under `is_not`
local function as_assertion(name, check)
  return function(state, arguments, level)
    local client = arguments[1]
    local player = assertions.players[client]
    if not player then error(name .. ": expected a client from a scenario's join first", level + 1) end
    local has_run, holds, expected, facts = pcall(check, client, player, arguments[2], arguments[3])
    if not has_run then error(name .. ": " .. tostring(holds), level + 1) end
    -- The host decides relevance at each tick, so its answer is out of date if the world has changed since.
    if not player.bytes_per_second or select(2, player.list_shown(player.host, player.id)) then
      holds, facts = nil, "No time has passed since the last change: run the scenario first."
    end
    if holds ~= state.mod then
      local message = ("Expected client %d %s %s.\n%s"):format(
        player.id,
        state.mod and "to" or "not to",
        expected,
        facts
      )
      local own = rawget(state, "failure_message")
      state.failure_message = own and tostring(own) .. "\n" .. message or message
      return not state.mod
    end
    return state.mod
  end
end

---A scenario also works without busted.
function assertions.register()
  local has_luassert, luassert = pcall(require, "luassert")
  for name, check in pairs(has_luassert and CHECKS or {}) do
    luassert:register("assertion", name, as_assertion(name, check), "tidelock.unsaid", "tidelock.unsaid")
  end
end

return assertions
