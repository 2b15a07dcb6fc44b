local shell = require("spec.support.shell")

local function play(scene) return shell.output(("%s/spec/own_transport %s"):format(shell.quote(shell.BUILD), scene)) end

describe("a client on its caller's transport and clock", function()
  it("plays without a token, if its host has attached it", function() assert.equal("x = 3\n", play("attach")) end)

  it(
    "plays with a token, and times out by the caller's clock",
    function() assert.equal("x = 3\nTIMED_OUT after 10 s\n", play("time_out")) end
  )

  it(
    "reconnects with a new token",
    function() assert.equal("x = 3\nTIMED_OUT after 10 s\nx = 3\n1 reconnection, with its id\n", play("reconnect")) end
  )

  it(
    "drops and counts datagrams that are not its host's",
    function() assert.equal("4 dropped\nx = 3\n", play("junk")) end
  )

  it("says goodbye when it is destroyed", function() assert.equal("x = 3\n0 clients\n", play("goodbye")) end)

  it("refuses options that it cannot serve", function()
    local expected = [[
tl_client_open needs send and a clock
tl_client_open takes no loop, transport, address, tls or trusted
renew needs a token
token: not a Tidelock connect token
tl_client_open needs send and a clock
]]
    assert.equal(expected, play("refuse"))
  end)
end)
