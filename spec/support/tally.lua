-- A busted helper that notes each result as it comes, so that scripts/test.sh can count them even after a crash.
local busted = require("busted")

local tally = assert(io.open(assert(os.getenv("TIDELOCK_TALLY")), "a"))
tally:setvbuf("line")

-- A file that has nothing to run here must say so with `pending`.
local results
busted.subscribe({ "file", "start" }, function()
  results = 0
  return nil, true
end)
busted.subscribe({ "file", "end" }, function(file)
  if results == 0 and os.getenv("TIDELOCK_WHOLE_FILES") then
    print(file.name .. " has no spec, and none pending")
    tally:write("failed\n")
    os.exit(1)
  end
  return nil, true
end)

busted.subscribe({ "test", "end" }, function(_, _, status)
  results = results + 1
  if status ~= "pending" then tally:write(status == "success" and "passed\n" or "failed\n") end
  return nil, true
end)

for _, event in ipairs({ "failure", "error" }) do
  busted.subscribe({ event }, function(element)
    if element.descriptor ~= "it" then tally:write("failed\n") end
    return nil, true
  end)
end
