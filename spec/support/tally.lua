-- A busted helper that notes each result as it comes, so that scripts/test.sh can count them even after a crash.
local busted = require("busted")

local tally = assert(io.open(assert(os.getenv("TIDELOCK_TALLY")), "a"))
tally:setvbuf("line")

busted.subscribe({ "test", "end" }, function(_, _, status)
  if status ~= "pending" then tally:write(status == "success" and "passed\n" or "failed\n") end
  return nil, true
end)

for _, event in ipairs({ "failure", "error" }) do
  busted.subscribe({ event }, function(element)
    if element.descriptor ~= "it" then tally:write("failed\n") end
    return nil, true
  end)
end
