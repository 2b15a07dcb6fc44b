-- A host whose clients write, for the specs of authority.
local Scene = require("spec.support.scene")
local game = require("spec.support.game")

local writers = {}

local SCHEMA = {
  unit = { position = "position", health = "int", gold = "int", name = "string", pet = "ref" },
  door = { open = "bool", points = "int", label = "string" },
  bolt = { position = "position" },
}

function writers.each_seed(policy, body) Scene.each_seed({ schema = SCHEMA, policy = policy, seeds = 3 }, body) end

writers.join = game.join

-- The codes of the client's error events.
function writers.refusals(client)
  local codes = {}
  for index, event in ipairs(game.events_of(client, "error")) do
    codes[index] = event.code
  end
  return codes
end

return writers
