-- For a crowd in which everyone sees everyone.
local policy = require("tolerant")
policy.throttle = { budget = 32000 }
return policy
