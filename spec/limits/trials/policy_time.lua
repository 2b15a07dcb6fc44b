local trial = require("spec.limits.support.trial")

local WORDS = "the policy runs too long"

-- An empty loop's step is one instruction, and 100,000 are worth a millisecond.
local function spin(seconds) return ("for _ = 1, %d do end "):format(math.floor(seconds * 1e8)) end

trial.each("max_policy_load", 0.1, { 0.001, 0.12 }, function(limit, options)
  trial.policies(options, function(accepts, refuses)
    accepts(spin(limit * 0.98) .. "return {}")
    refuses(spin(limit * 1.01) .. "return {}", WORDS)
  end)
end)

trial.each("max_policy_call", 0.002, { 0.0005, 0.01 }, function(limit, options)
  trial.policies(options, function(accepts, refuses)
    accepts("return { classify = function() " .. spin(limit * 0.98) .. "end }")
    refuses("return { classify = function() " .. spin(limit * 1.01) .. "end }", WORDS)
  end)
end)
