local shell = require("spec.support.shell")

local TRANSPORTS = { [0] = "UDP", "TCP", "WebSocket" }

describe("on UDP, TCP and WebSocket", function()
  for scene, behaviour in pairs({
    closing_host = "destroying a host first delivers its events",
    closing_on_a_loop = "destroying a host on the caller's loop does too, and one more turn empties the loop",
    closing_client = "destroying a client first delivers its events",
    draining = "a host drains without blocking",
    loading = "a thread keeps a client connected through a load, and no event is lost",
    oversleeping = "a client that was not driven for its timeout knows on its next frame",
  }) do
    it(behaviour, function()
      local jobs = {}
      for number, name in pairs(TRANSPORTS) do
        jobs[name] = shell.start(("%s/spec/endings %s %d 2>&1"):format(shell.BUILD, scene, number))
      end
      local outputs = {}
      for name, job in pairs(jobs) do
        outputs[name] = job:finish()
      end
      assert.same({ UDP = "played\n", TCP = "played\n", WebSocket = "played\n" }, outputs)
    end)
  end
end)
