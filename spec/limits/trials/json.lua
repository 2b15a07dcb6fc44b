local Attached = require("spec.bindings.dialects.support.attached")
local formats = require("tidelock").formats
local trial = require("spec.limits.support.trial")

local function with(value) return '{"type":"client:ready","clientId":"a","clientVersion":"1","x":' .. value .. "}" end
local function nested(depth) return with(("["):rep(depth - 1) .. ("]"):rep(depth - 1)) end
local function sized(size) return with('"' .. ("["):rep(size - #with('""')) .. '"') end

assert(formats.decode("actor", sized(0x100000)))
trial.refused("over the limit of 1048576", formats.decode, "actor", sized(0x100000 + 1))
assert(formats.decode("actor", nested(32)))
trial.refused("more than 32 deep", formats.decode, "actor", nested(33))
trial.refused("more than 32 deep", formats.decode, "actor", nested(500000))

trial.each("max_json_depth", 32, { 4 }, function(limit, options)
  options.schema, options.log = { player = { position = "position" } }, function() end
  local scene = Attached.new(options)
  local client = scene:attach("actor", { kinds = { player = { position = "position" } } }, tostring)
  local function answer(text)
    client.say(text)
    return table.concat(client.take(3))
  end
  trial.refused("over the limit of 65536", scene.host.receive, scene.host, client.id, sized(65537))
  trial.assert.matches(("more than %d deep"):format(limit), answer(nested(limit + 1)))
  trial.assert.matches("snapshot", answer(nested(limit)))
  scene:close()
end)
