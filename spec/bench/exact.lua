-- The same rates with no tolerances.
local policy = require("tolerant")
for _, tier in ipairs(policy.tiers) do
  tier.tolerance = nil
end
return policy
