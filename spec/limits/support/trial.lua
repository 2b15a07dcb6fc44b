-- What the trials share. A trial is a script that raises if its limit does not hold.
local Folder = require("spec.support.folder")
local tl = require("tidelock")

local trial = { assert = require("luassert") }

-- Runs `body` with the default, then with each other value as that option. It gets the limit and a host's options.
function trial.each(option, default, others, body)
  body(default, {})
  for _, value in ipairs(others) do
    collectgarbage()
    body(value, { [option] = value })
  end
end

-- Whether it is raised or returned, the refusal must have these words.
function trial.refused(words, call, ...)
  local has_returned, result, message = pcall(call, ...)
  assert(not (has_returned and result), "not refused: " .. words)
  trial.assert.matches(words, tostring(has_returned and message or result), 1, true)
end

-- A host with one entity, and a client that has it.
function trial.game(options)
  options.schema = options.schema or { unit = { health = "int" } }
  local host = assert(tl.host(options))
  local sim, id = tl.sim(host), host:spawn("unit", {})
  local client = sim:connect({})
  sim:step(30)
  client:events()
  return host, sim, client, id
end

-- Calls `body` with two checks of a policy's source. After a refusal the last version must still be at work.
function trial.policies(options, body)
  local folder = Folder.new()
  options.policy, options.log = folder:write("policy.lua", "return {}"), function() end
  local host, sim, client, id = trial.game(options)
  local function attempt(source)
    local version, health = host:policy_version(), host:get(id).health + 1
    folder:write("policy.lua", source)
    local _, message = host:reload()
    host:set(id, { health = health })
    sim:step(30)
    trial.assert.equal(health, client:get(id).health)
    return host:policy_version() ~= version or nil, message or host:stats().policy_error
  end
  body(
    function(source) assert(attempt(source)) end,
    function(source, words) trial.refused(words, attempt, source) end,
    folder
  )
  host:close()
  folder:remove()
end

return trial
