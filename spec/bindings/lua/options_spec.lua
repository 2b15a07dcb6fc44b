local Fixture = require("spec.bindings.lua.support.fixture")
local Folder = require("spec.support.folder")
local command = require("spec.support.command")
local compat = require("spec.support.compat")
local files = require("spec.support.files")
local shell = require("spec.support.shell")
local tl = require("tidelock")

local KEY = ("k"):rep(32)

local function mapping()
  return {
    kinds = { player = { position = "position" } },
    inputs = { move = { ["input.dx"] = "x" } },
    events = {},
  }
end
local function schema()
  return {
    player = {
      position = { type = "position", dimensions = 2 },
      moods = { type = "list", of = { type = "enum", values = { "calm" } } },
      side = { type = "enum", values = { "red" } },
    },
  }
end

-- Arguments with the tables that the fixture's lack.
local function more_arguments(fixture)
  local listen = { address = "127.0.0.1:0", transport = "websocket", key = KEY, origins = { "*" } }
  local peer = fixture:arguments({ type = "tl", name = "peer" })[1]
  peer.manual, peer.listen, peer.discovery = nil, "127.0.0.1:0", { listen = "127.0.0.1:0" }
  return {
    ["tl.host"] = { { schema = schema(), events = { note = { text = { type = "string" } } } } },
    ["tl.peer"] = { peer },
    ["tl.scenario"] = { { game = { schema = schema(), dialects = { component = mapping() } }, seed = 1 } },
    ["host.listen"] = { fixture.host, listen },
    ["formats.encode"] = { "quant_position", { x = 0, y = 0, z = 0 }, { step = 100 } },
    ["formats.decode"] = { "quant_position", ("\0"):rep(10), { step = 100 } },
  }
end

-- Tables that hold no options: a format's value, which may have other members, and one that is given to be filled.
local UNCHECKED =
  { ["formats.encode 2"] = true, ["animation_buffer.pop 3"] = true, ["animation_buffer.current 3"] = true }

-- Calls visit(table, path) for each table within `holder`.
local function each_table(holder, path, visit)
  for key, member in pairs(holder) do
    local place = ("%s %s"):format(path, key)
    if type(member) == "table" and not UNCHECKED[place] then
      visit(member, place)
      each_table(member, place, visit)
    end
  end
end

-- Each stray key is tried in each table among the arguments. `tried` gets the tables' places, and lists the faults.
local function try(title, action, arguments, tried)
  each_table(arguments, title, function(holder, place)
    tried[place] = true
    for _, key in ipairs({ "zzz", 77 }) do
      holder[key] = true
      local ok, failure = pcall(action, compat.unpack(arguments))
      holder[key] = nil
      -- A list with a gap is a map, and is refused as one. A character's stats may have any names.
      local is_named = not ok and (failure:find(key, 1, true) or key == 77 and failure:find("got a map"))
      if not is_named and (ok or not place:find("stats$")) then
        table.insert(tried, ("%s with [%s]: %s"):format(place, key, ok and "taken" or failure))
      end
    end
  end)
end

-- The places of the parameters that the type definitions call `options`.
local function declared_options()
  local places, definitions = {}, shell.output("cat bindings/lua/types/*.d.lua")
  for owner, separator, name, before in definitions:gmatch("\nfunction (%w+)([.:])([%w_]+)%(([^)]-)options%)") do
    local position = select(2, before:gsub(",", "")) + (separator == ":" and 2 or 1)
    table.insert(places, ("%s.%s %d"):format(owner:lower(), name, position))
  end
  return places
end

local function failure(action, ...)
  local ok, message = pcall(action, ...)
  assert.is_false(ok)
  return message
end

describe("a table of options", function()
  local folder, fixture
  setup(function() folder = Folder.new() end)
  teardown(function() folder:remove() end)
  before_each(function() fixture = Fixture.new(folder.path) end)
  after_each(function() fixture:close() end)

  it("refuses and names an unknown key or a stray item, in every function and at any depth", function()
    local tried, more = {}, more_arguments(fixture)
    for _, call in ipairs(Fixture.CALLS) do
      -- A world works only within a step, where spec/core/simulation/world_spec.lua tries its options.
      if call.type ~= "world" then try(call.title, call.action, fixture:arguments(call), tried) end
      try(call.title, call.action, more[call.title] or {}, tried)
    end
    local scenario = tl.scenario({ schema = schema() })
    local player = { avatar = scenario.host:spawn("player"), at = { 1, 2 } }
    try("scenario.join", scenario.join, { io.stdout, player }, tried)
    scenario.host:close()
    assert.equal("", table.concat(tried, "\n"))
    for _, place in ipairs(declared_options()) do
      assert(tried[place] or place:find("^world%."), "the fixture gives no options for " .. place)
    end
    assert.is_true(#declared_options() > 10)
  end)

  it("offers the name that was meant", function()
    local host, id = fixture.host, fixture.client_id
    local misspelt = failure(host.set_viewpoints, host, id, { { 0, 0, 0, layr = 2 } })
    assert.matches('viewpoint: unknown option "layr" (did you mean "layer"?)', misspelt, 1, true)
    assert.matches('"width" (known: seed)', failure(tl.sim, host, { width = 1 }), 1, true)
    assert.matches(
      '"postion" (did you mean "position"?)',
      failure(tl.host, { schema = { a = { b = "postion" } } }),
      1,
      true
    )
    assert.matches(
      '"typ" (did you mean "type"?)',
      failure(tl.host, { schema = { a = { b = { typ = "int" } } } }),
      1,
      true
    )
  end)

  it("refuses what it would otherwise pass over", function()
    for message, options in pairs({
      ['only a list or a map has "of"'] = { schema = { a = { b = { type = "int", of = "float" } } } },
      ['unknown option "tick_rate'] = { schema = schema(), ["tick_rate\0"] = 1 },
      ['unknown option "seed"'] = { game = { schema = schema(), seed = 1 } },
      ["a game script returns a table, not boolean"] = { game = false, schema = schema() },
      ["tick: expected a function, got boolean"] = { schema = schema(), tick = false },
      ["join: expected a function, got table"] = { schema = schema(), join = {} },
    }) do
      assert.matches(message, failure(tl.scenario, options), 1, true)
    end
  end)

  it("is what admit is given, so that a misspelt role does not let a player in", function()
    local host = tl.host({
      schema = schema(),
      log = function() end,
      admit = function(_, client)
        client.rol = "spectator"
        return true
      end,
    })
    finally(function() host:close() end)
    local dialect = { dialect = "component", mapping = { kinds = mapping().kinds }, address = "127.0.0.1:0" }
    local socket = assert(require("socket").connect(assert(host:listen(dialect)):match("(.*):(%d+)")))
    assert.matches('unknown option "rol" (did you mean "role"?)', failure(tl.run, 20), 1, true)
    socket:close()
    assert.equal(0, host:stats().clients)
  end)

  it("is checked in a game script, whichever dialects are served", function()
    local function check(members)
      local game = files.write(folder.path .. "/game.lua", "return { schema = { a = {} }, " .. members .. " }")
      return { "check", files.write(folder.path .. "/policy.lua", "return {}"), "--schema", game }
    end
    assert.matches('"actr" (did you mean "actor"?)', command.refusal(check("dialects = { actr = {} }")), 1, true)
    assert.matches('unknown option "kind"', command.refusal(check("dialects = { actor = { kind = {} } }")), 1, true)
    assert.equal(0, command.run(check("history = false")).status)
  end)
end)
