-- Peers over TCP on loopback: encrypted, or with the argument "plain".
local hunger = require("spec.allocation.support.hunger")
local stage = require("spec.allocation.support.stage")
local tl = hunger.tl

local plain = select(2, ...) == "plain"
local ann_secret, ann_key = tl.key_pair()
local bob_secret, bob_key = tl.key_pair()
local ann = assert(tl.peer({
  name = "ann",
  secret = ann_secret,
  peers = { bob = { key = bob_key } },
  listen = "127.0.0.1:0",
  interval = 1,
  plain = plain,
}))
local others = { ann = { key = ann_key, address = ann:stats().address } }
local bob = assert(tl.peer({ name = "bob", secret = bob_secret, peers = others, interval = 1, plain = plain }))
ann:set("cat", { state = "asleep" })
bob:set("dog", { state = "awake" })
stage.await("the exchange", function() return ann:get("dog") and bob:get("cat") end)
