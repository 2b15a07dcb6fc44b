-- All 64 bits of an integer cross into Lua and back: under LuaJIT, as a decimal string from 2^53 on.
local Scene = require("spec.support.scene")
local compat = require("spec.support.compat")
local tl = require("tidelock")

local SCHEMA = {
  unit = {
    position = "position",
    count = "int",
    mask = "flags",
    friend = "ref",
    name = "string",
    all = { type = "list", of = "int" },
  },
}
local EDGES = {
  "9007199254740991",
  "9007199254740992",
  "9007199254740993",
  "-9007199254740993",
  "9223372036854775807",
  "-9223372036854775808",
}

describe("a 64-bit integer", function()
  local scene, host
  before_each(function()
    scene = Scene.new({ schema = SCHEMA, policy = "return {}", host = { events = { ping = { target = "ref" } } } })
    host = scene.host
  end)
  after_each(function() scene:close() end)

  for _, digits in ipairs(EDGES) do
    local integer = compat.int64(digits)

    it(digits .. " is the same on the host, on a client and in a recording", function()
      local path = scene.folder.path .. "/game.tlr"
      assert(host:record(path))
      local id = host:spawn("unit", { id = integer, mask = integer, count = integer, all = { integer }, name = digits })
      local rider = host:spawn("unit", { parent = id, friend = id })
      assert.equal(integer, id)
      local client = scene:connect({ avatar = id, loss = 0 })
      host:set_viewpoints(client.id, { id })
      scene:run(0.5)
      assert(host:send("ping", { target = id }, { about = id }))
      scene:run(0.5)
      for _, side in ipairs({ host, client }) do
        assert.same({ id, id, digits }, { side:get(id).id, side:get(id).mask, side:get(id).name })
        assert.same({ id, { id } }, { side:get(id).count, side:get(id).all })
        assert.same({ id, id }, { side:get(rider).parent, side:get(rider).friend })
      end
      assert.is_true(client:entities()[1] == id or client:entities()[2] == id)
      assert.equal(id, table.remove(client:events()).fields.target)
      assert.is_true(host:explain(id, client.id).visible)
      local hits = host:overlap({ from = { 0, 0, 0 }, radius = 1 })
      assert.is_true(hits[1].id == id or hits[2].id == id)
      host:stop_recording()
      local recording, noted = assert(tl.recording(path)), {}
      recording:scan(function(note) noted[note.type] = note.entity or noted[note.type] end)
      recording:close()
      assert.equal(id, noted.send)
    end)

    it(digits .. " is the same in a policy", function()
      local source = "return { classify = function(e) if e.id ~= %s or e.mask ~= e.id then return false end end }"
      scene:reload(source:format(type(integer) == "string" and ("%q"):format(digits) or ("0x%x"):format(integer)))
      local id, other = host:spawn("unit", { id = integer, mask = integer }), host:spawn("unit", {})
      local client = scene:connect({ loss = 0 })
      host:set_viewpoints(client.id, { other })
      scene:run(0.5)
      assert.same({ id }, client:entities())
    end)
  end

  it("may be the avatar that join gives, and the subject of a scenario's assertions", function()
    local id = compat.int64(EDGES[3])
    local scenario = tl.scenario({ schema = SCHEMA, join = function(own) return own:spawn("unit", { id = id }) end })
    local client, avatar = scenario:join()
    scenario:run(0.5)
    assert.equal(id, avatar)
    assert.sees(client, id)
    assert.error_matches(function() assert.is_not.sees(client, id) end, "unit " .. EDGES[3])
    scenario.host:close()
  end)

  it("is no string that has another form, or that a number holds", function()
    for _, text in ipairs({
      "5",
      "09007199254740993",
      "+9007199254740993",
      "9007199254740993 ",
      "9007199254740993\0",
      "9223372036854775808",
    }) do
      assert.error_matches(function() host:get(text) end, "id expected, got string")
      assert.error_matches(function() host:spawn("unit", { mask = text }) end, "expected an integer, got a string")
    end
  end)

  if compat.IS_LUAJIT then
    it("is refused as a number that may have been rounded", function()
      local client = scene:connect()
      for _, number in ipairs({ 2 ^ 53, -2 ^ 53, 2 ^ 62 }) do
        for _, call in ipairs({
          { host.get, host, number },
          { host.spawn, host, "unit", { id = number } },
          { host.spawn, host, "unit", { count = number } },
          { host.spawn, host, "unit", { friend = number } },
          { host.spawn, host, "unit", { all = { number } } },
          { host.set_viewpoints, host, client.id, { number } },
          { host.send, host, "ping", {}, { about = number } },
          { tl.sim, host, { seed = number } },
          { tl.formats.tracker().forget, tl.formats.tracker(), number },
        }) do
          assert.error_matches(function() call[1](compat.unpack(call, 2)) end, "give it as a decimal string")
        end
      end
    end)
  end
end)
