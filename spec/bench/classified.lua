-- Adds a rule that reads two discrete fields, one of which changes about every two seconds in every entity.
local policy = require("tolerant")
function policy.classify(entity, viewer)
  if entity.animation == "idle" and entity.health < 30 and entity.health < viewer.health then return false end
end
return policy
