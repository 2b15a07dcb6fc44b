-- `tidelock token`: prints a connect token, as a login service would issue it.
local attempt = require("cli.support.attempt")
local key = require("cli.support.key")
local tl = require("tidelock")

---@type Command
return {
  summary = "Prints a connect token in base64; it is a secret, and connects once",
  options = {
    { "--key FILE", "the host's key", default = "tidelock.key" },
    {
      "--address ADDRESS",
      "the host's public address; repeat it for several",
      default = "127.0.0.1:4000",
      many = true,
    },
    { "--identity NAME", "who the player is" },
    { "--role ROLE", "what the game may let them do", default = "player" },
    { "--expires-in S", "how long it may wait to be used", default = 30, numbers = { 1, 1e9 } },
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
