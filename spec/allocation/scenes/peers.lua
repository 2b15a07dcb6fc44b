-- Peers in virtual time, with encrypted messages and a conflict.
local equal = require("spec.support.equal")
local files = require("spec.support.files")
local hunger = require("spec.allocation.support.hunger")
local tl = hunger.tl

local EPOCH = 1700000000
local folder = ...
local POLICY = [[return {
  conflicts = { kinds = { character = {
    default = function(a, b) return a.value.state > b.value.state and a or b end,
    fields = { position = function(a, b) return { value = { a.value[1], b.value[2] } } end },
  } } },
}]]
local policy = files.write(folder .. "/policy.lua", POLICY)
local secrets, keys, peers = {}, {}, {}
for _, name in ipairs({ "ann", "bob" }) do
  secrets[name], keys[name] = tl.key_pair(name:rep(11):sub(1, 32))
end
for _, pair in ipairs({ { "ann", "bob" }, { "bob", "ann" } }) do
  local name, other = pair[1], pair[2]
  local options = { name = name, secret = secrets[name], peers = { [other] = { key = keys[other] } } }
  options.manual, options.interval, options.log_decisions = true, 1, true
  options.policy = policy
  peers[name] = assert(tl.peer(options))
end

local time = EPOCH
local function exchange(seconds)
  time = time + seconds
  for _, name in ipairs({ "ann", "bob" }) do
    for _, packet in ipairs(peers[name]:advance(time)) do
      peers[packet.to]:receive(packet.message)
    end
  end
end

for _, peer in pairs(peers) do
  peer:advance(time)
end
peers.ann:set("cat", { state = "asleep", stats = { hunger = 1, joy = 2 }, romance = { dog = 0.5 } })
exchange(0.1)
peers.ann:set("dog", { state = "sitting", position = { 3, 4 } })
peers.bob:set("dog", { state = "running", position = { 1, 2 } })
exchange(0.1)
exchange(0.1)
peers.bob:get("cat")
peers.bob:characters()
peers.bob:events()
peers.ann:stats()

hunger.finish()
exchange(2)
exchange(2)
for _, id in ipairs({ "cat", "dog" }) do
  local a, b = assert(peers.ann:get(id)), assert(peers.bob:get(id))
  a.version, b.version = nil, nil
  assert(equal(a, b), "the peers disagree on " .. id)
end
