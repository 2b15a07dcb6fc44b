-- Reads what is pinned, and puts today's values in the same form.
local compat = require("spec.support.compat")
local files = require("spec.support.files")
local json = require("dkjson")

local fixtures = { VERSIONS = { "version1", "version2" } }

function fixtures.path(version, name) return ("spec/pinned/%s/%s"):format(version, name) end

function fixtures.lines(version, name)
  local lines = {}
  for line in io.lines(fixtures.path(version, name)) do
    lines[#lines + 1] = assert(json.decode(line))
  end
  return lines
end

function fixtures.key(version) return files.read(fixtures.path(version, "key")):match("%x+") end

-- As JSON can hold it on both Luas: numbers to 12 digits, but integers beyond 2^53 whole, as text.
function fixtures.plain(value)
  if type(value) == "number" then
    return math.abs(value) > 2 ^ 53 and ("%d"):format(value) or tonumber(("%.12g"):format(value))
  end
  if type(value) ~= "table" then return value end
  local copy = {}
  for key, item in pairs(value) do
    copy[key] = fixtures.plain(item)
  end
  return copy
end

-- The states of those of the ids that a host or client has.
function fixtures.states(holder, ids)
  local states = {}
  for _, id in ipairs(ids) do
    states[#states + 1] = fixtures.plain(holder:get(compat.int64(tostring(id))))
  end
  return states
end

-- Adds a client's new events to lists, each of which has an order that does not depend on timing.
function fixtures.sort_events(client, lists)
  for _, event in ipairs(client:events()) do
    local is_life = event.type == "spawn" or event.type == "despawn"
    local name = is_life and "life of " .. event.id or event.name or event.state or event.code or event.type
    -- A change among looping states may be skipped.
    if event.state ~= "idle" and event.state ~= "dash" then
      lists[name] = lists[name] or {}
      event.layer = nil -- which these recordings predate
      table.insert(lists[name], fixtures.plain(event))
    end
  end
  return lists
end

return fixtures
