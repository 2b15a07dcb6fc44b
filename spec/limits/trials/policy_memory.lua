local trial = require("spec.limits.support.trial")

local PIECE = 0x4000
-- A state starts with the libraries and the checker.
local OVERHEAD = 0x80000

local function holding(bytes)
  local source = 'Held = {} local s = ("x"):rep(%d) for i = 1, %d do Held[i] = s .. i end return {}'
  return source:format(PIECE, math.floor(bytes / PIECE))
end

trial.each("max_policy_memory", 0x1000000, { 0x100000, 0x1800000 }, function(limit, options)
  local words = ("the policy runs out of memory (it may use %d MiB)"):format(math.floor(limit / 0x100000))
  trial.policies(options, function(accepts, refuses)
    accepts(holding(limit - OVERHEAD))
    refuses(holding(limit), words)
  end)
end)
