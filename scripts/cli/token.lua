-- `tidelock token`: prints a connect token, as a login service would issue it.
local attempt = require("cli.support.attempt")
local key = require("cli.support.key")
local tl = require("tidelock")

---@type Command
return {
  summary = "Prints a connect token in base64; it is a secret, and connects once",
  options = {
    { name = "key", value = "FILE", help = "the host's key", default = "tidelock.key" },
    {
      name = "address",
      value = "ADDRESS",
      help = "the host's public address; repeat it for several",
      default = "127.0.0.1:4000",
      many = true,
    },
    { name = "identity", value = "NAME", help = "who the player is" },
    { name = "role", value = "ROLE", help = "what the game may let them do", default = "player" },
    { name = "expires-in", value = "S", help = "how long it may wait to be used", default = 30, range = { 1, 1e9 } },
  },
  run = function(values)
    print(attempt(tl.token, {
      key = key.read(values.key),
      address = values.address,
      identity = values.identity,
      role = values.role,
      expires_in = values.expires_in,
    }))
  end,
}
