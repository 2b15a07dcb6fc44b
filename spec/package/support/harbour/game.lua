-- Two boats, of which the policy hides one. The other sails to its mooring once a client watches.
local tern

return {
  schema = { boat = { position = { type = "position", dimensions = 2 }, name = "string" } },
  start = function(host)
    tern = host:spawn("boat", { name = "Tern" })
    host:spawn("boat", { name = "Ghost" })
  end,
  tick = function(host)
    local x = host:get(tern).position[1]
    if host:stats().clients > 0 and x < 5 then host:set(tern, { position = { x + 1, 0 } }) end
  end,
}
