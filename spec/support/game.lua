-- A small game with inputs and events, over the worst link that they are promised on.
local Scene = require("spec.support.scene")

local game = {}

game.LINK = { latency = 0.05, jitter = 0.02, loss = 0.1, duplicate = 0.1 }

-- Scene options whose host notes each input and event in `heard`; `extra` adds to what tl.host is given.
function game.options(heard, extra)
  local function note(host, client, name, fields)
    heard[#heard + 1] = { client = client.id, name = name, fields = fields, tick = host:stats().ticks }
  end
  local host = {
    inputs = {
      move = { x = { type = "float", min = -1, max = 1 }, y = "float" },
      count = { n = "int", text = "string" },
    },
    events = { note = { n = "int", text = "string", list = { type = "list", of = "vec2" } } },
    input = note,
    event = note,
    start = function()
      for i = #heard, 1, -1 do
        heard[i] = nil
      end
    end,
  }
  for key, value in pairs(extra or {}) do
    host[key] = value
  end
  local schema =
    { unit = { position = "position", velocity = "vec3", health = "int", name = "string", hidden = "bool" } }
  return { schema = schema, host = host, seeds = 3 }
end

-- A connected client, and its avatar.
function game.join(scene, link)
  local options = { avatar = scene.host:spawn("unit", { name = "player" }) }
  for _, source in ipairs({ game.LINK, link or {} }) do
    for key, value in pairs(source) do
      options[key] = value
    end
  end
  local client = scene:connect(options)
  scene:run(1 + 8 * options.latency)
  client:events()
  return client, options.avatar
end

function game.events_of(client, type)
  local found = {}
  for _, event in ipairs(client:events()) do
    found[#found + 1] = event.type == type and event or nil
  end
  return found
end

-- Every message's `n`, which must count from 1 to `count`.
function game.assert_in_order(count, messages)
  for index, message in ipairs(messages) do
    Scene.assert_between(index, index, message.fields.n, "message " .. index)
  end
  Scene.assert_between(count, count, #messages, "the number of messages")
end

return game
