local Loopback = require("spec.support.net.loopback")
local command = require("spec.support.command")
local fixtures = require("spec.pinned.support.fixtures")

for _, version in ipairs(fixtures.VERSIONS) do
  describe("the key file of " .. version, function()
    it("lets `serve` admit a token that is made with its key", function()
      local net = Loopback.new()
      local key = "--key=" .. fixtures.path(version, "key")
      local host = command.start({ "serve", key, "--listen=127.0.0.1:0", "--seconds=60" })
      finally(function()
        net:close()
        host:finish("TERM")
      end)
      local address = host:read_line():match("127%.0%.0%.1:%d+")
      assert.equal("connected", net:join({ key = fixtures.key(version), address = address }):stats().connection)
    end)
  end)
end
