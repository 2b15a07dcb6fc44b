-- Has a peer decide fields by their own strategies.
local function keep_value(held) return { value = held.value } end

local fields = { state = "priority", position = keep_value, stats = keep_value }

return { conflicts = { priorities = { b = 1 }, kinds = { character = { fields = fields } } } }
