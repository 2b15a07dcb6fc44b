local capped = require("spec.limits.support.capped")

-- Each trial takes its limit to just under and just over, at the default and as an option sets it.
describe("under a cap on memory and time, the limit on", function()
  for _, trial in ipairs({
    { "entities", megabytes = 1024 },
    { "clients", megabytes = 1024 },
    { "fields" },
    { "state" },
    { "event" },
    { "policy_source" },
    { "policy_memory" },
    { "policy_time" },
    { "json" },
  }) do
    it(
      trial[1]:gsub("_", " ") .. " holds",
      function() assert(capped(("spec/limits/trials/%s.lua"):format(trial[1]), trial.megabytes or 256)) end
    )
  end
end)

describe("a limit's option", function()
  it("is refused outside its range", function()
    local tl = require("tidelock")
    for name, values in pairs({
      max_entities = { 0, 0x4000000 + 1 },
      max_clients = { 0, 0x100000 + 1 },
      max_fields = { 0, 65 },
      max_state = { 0, 0x10000 + 1 },
      max_event = { 0, 0x100000 + 1 },
      max_json_depth = { 0, 33 },
      max_policy_source = { 0, 0x1000000 + 1 },
      max_policy_memory = { 0x100000 - 1, 0x40000000 + 1 },
      max_policy_load = { 0, 61, 0 / 0 },
      max_policy_call = { 0, 61, 0 / 0 },
    }) do
      for _, value in ipairs(values) do
        assert.error_matches(function() tl.host({ schema = { unit = {} }, [name] = value }) end, name)
      end
    end
  end)

  it("can be set by a game script", function()
    local folder = require("spec.support.folder").new()
    finally(function() folder:remove() end)
    local game = folder:write("game.lua", 'return { schema = { unit = { a = "int", b = "int" } }, max_fields = 1 }')
    local arguments = { "serve", game, "--listen", "127.0.0.1:0", "--key", folder.path .. "/key", "--seconds", 0.1 }
    assert.matches("a kind has at most 1 fields", require("spec.support.command").refusal(arguments))
  end)
end)
