-- A policy that reloads, on a thread of its own, when its file is saved.
local files = require("spec.support.files")
local hunger = require("spec.allocation.support.hunger")
local stage = require("spec.allocation.support.stage")

local path, is_told = ... .. "/policy.lua", false
hunger.finish()
local host =
  stage.host({ policy = files.write(path, "return {}"), tick_rate = 500, log = function() is_told = true end })
hunger.begin()
files.write(... .. "/reach.lua", "return 100")
files.write(path, 'return { view = { radius = require("reach") } }')
stage.await("word of the reload", function() return is_told or hunger.errors > 0 end)
hunger.finish()
assert(host:policy_version() >= 2 or hunger.has_struck())
assert(host:reload())
