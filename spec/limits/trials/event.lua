local trial = require("spec.limits.support.trial")

local PROTOCOL_LIMIT = 0x100000

trial.each("max_event", PROTOCOL_LIMIT, { 100 }, function(limit, options)
  local heard = {}
  options.events = { note = { text = "bytes" } }
  options.event = function(_, _, _, fields) heard[#heard + 1] = fields.text end
  local host, sim, client = trial.game(options)
  -- Packed, an event also has its type and the text's length.
  local text = ("x"):rep(limit - (limit == PROTOCOL_LIMIT and 5 or 2))
  local over = ("%d bytes is over the limit of %d"):format(limit + 1, limit)

  trial.refused(over, host.send, host, "note", { text = text .. "x" })
  if limit == PROTOCOL_LIMIT then
    trial.refused(over, client.send, client, "note", { text = text .. "x" })
  else
    client:send("note", { text = text .. "x" })
    sim:step(30)
    trial.assert.equal("INVALID_EVENT", client:events()[1].code)
  end

  host:send("note", { text = text })
  client:send("note", { text = text })
  sim:step(300)
  local events = client:events()
  assert(#heard == 1 and heard[1] == text and #events == 1 and events[1].fields.text == text)
  host:close()
end)
