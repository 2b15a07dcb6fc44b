local shell = require("spec.support.shell")

-- The rates that are warned of when a host of 200 Hz is ticked at each rate for its seconds.
local function warnings(schedule)
  local rates = {}
  for line in shell.output(shell.BUILD .. "/spec/tick_rate " .. schedule):gmatch("[^\n]+") do
    rates[#rates + 1] = tonumber((assert(line:match("ticked ([%d.]+) times a second, but its tick_rate is 200"))))
  end
  return rates
end

describe("two hosts on one loop that cannot keep their rate", function()
  it("let the loop go on", function()
    local tl, hosts, ticks = require("tidelock"), {}, 0
    local function tick()
      ticks = ticks + 1
      if ticks < 200 then require("socket").sleep(0.02) end
    end
    for index = 1, 2 do
      hosts[index] = tl.host({ schema = { rock = {} }, tick = tick, log = function() end })
    end
    tl.run(0.05)
    hosts[1]:close()
    hosts[2]:close()
    assert.is_true(ticks < 200)
  end)
end)

describe("a host that is ticked", function()
  for behaviour, case in pairs({
    ["too slowly says so within three seconds"] = { "100 3", { 100 } },
    ["too fast says so"] = { "220 3", { 220 } },
    ["at the wrong rate for long says so once"] = { "100 200", { 100 } },
    ["wrongly, then rightly for a minute, and then wrongly says so twice"] = { "100 5 200 70 400 9", { 100, 400 } },
    ["almost at its rate says nothing"] = { "194 20 206 20", {} },
    ["after a stall says nothing"] = { "200 2 0.2 5 200 5", {} },
    ["faster to make up for a stall says nothing"] = { "200 2 0.2 5 400 5 200 5", {} },
    ["as fast as a spec can, and does not listen, says nothing"] = { "5000 4", {} },
  }) do
    it(behaviour, function() assert.same(case[2], warnings(case[1])) end)
  end
end)
