-- Finds the line of a table's member in Lua source, since tables themselves remember none.
local each_member = require("policy.members")

---@alias PolicyPath (string|integer)[] The keys from the policy's table down to a member.

---Finds, for each path, the member that ends with the most of it, or failing that its nearest enclosing table.
---@param source string
---@param paths PolicyPath[]
---@return integer[] lines
---@return integer[] scores how well each line fits
return function(source, paths)
  local lines, scores = {}, {}
  each_member(source, function(found, line)
    for p, wanted in ipairs(paths) do
      local score = found[1] == "return" and #found == 1 and 1 or 0
      for length = #wanted, 1, -1 do
        local shared = 0
        while shared < length and found[#found - shared] == tostring(wanted[length - shared]) do
          shared = shared + 1
        end
        -- A bare position in a list says too little.
        if shared > 1 or (shared == 1 and type(wanted[length]) == "string") then
          score = math.max(score, length * 100 + shared)
        end
      end
      if score > (scores[p] or 0) or (score == 1 and scores[p] == 1) then
        lines[p], scores[p] = line, score
      end
    end
  end)
  for p = 1, #paths do
    lines[p], scores[p] = lines[p] or 1, scores[p] or 0
  end
  return lines, scores
end
