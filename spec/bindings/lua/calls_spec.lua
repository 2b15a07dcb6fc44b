local Fixture = require("spec.bindings.lua.support.fixture")
local Folder = require("spec.support.folder")
local compat = require("spec.support.compat")

describe("every function and method", function()
  local folder, fixture
  setup(function() folder = Folder.new() end)
  teardown(function() folder:remove() end)
  before_each(function() fixture = Fixture.new(folder.path) end)
  after_each(function() fixture:close() end)

  local function renew_fixture()
    fixture:assert_sound()
    fixture:close()
    fixture = Fixture.new(folder.path)
  end

  it("works with the fixture's arguments, so that the misuse below gets past the first check", function()
    local refused = {}
    for _, call in ipairs(Fixture.CALLS) do
      if not fixture:call(call) and call.type ~= "world" then table.insert(refused, call.title) end
      renew_fixture()
    end
    -- The fixture's host is simulated, and these need sockets or a game.
    assert.same({ "client.receive", "client.ticket", "host.listen", "tl.connect", "tl.scenario", "tl.sim" }, refused)
  end)

  it("of a closed object raises, but for close", function()
    fixture:close()
    for _, call in ipairs(Fixture.CALLS) do
      if Fixture.is_method(call) and call.type ~= "tracker" then
        local ok, failure = fixture:call(call)
        assert.equal(call.name == "close", ok, call.title)
        if not ok then
          assert.matches(call.type == "world" and "its step returns$" or "is closed$", failure, nil, nil, call.title)
        end
      end
    end
    assert.matches("the host is closed", select(2, pcall(require("tidelock").sim, fixture.host)))
    assert.is_nil(fixture.client.id)
  end)

  it("survives the closing of any other object", function()
    for _, name in ipairs(Fixture.CLOSABLE) do
      fixture[name]:close()
      for _, call in ipairs(Fixture.CALLS) do
        if call.name ~= "close" then fixture:call(call) end
      end
      renew_fixture()
    end
  end)

  it("refuses any other value as its object", function()
    local values = { false, 1, "host", {}, print, io.stdout, coroutine.create(print), require("tidelock").walk() }
    for _, name in ipairs({ "sim", "tracker", compat.unpack(Fixture.CLOSABLE) }) do
      table.insert(values, fixture[name])
    end
    for _, call in ipairs(Fixture.CALLS) do
      local arguments = fixture:arguments(call)
      for index = 0, Fixture.is_method(call) and #values or -1 do
        if values[index] ~= arguments[1] then
          local ok, failure = pcall(call.action, values[index], compat.unpack(arguments, 2))
          assert(not ok and failure:find("expected"), ("%s took %s: %s"):format(call.title, values[index], failure))
        end
      end
    end
    fixture:assert_sound()
  end)

  -- Calls visit(holder, key) for each argument and each member of one.
  local function each_place(holder, visit)
    local keys = {}
    for key in next, holder do
      table.insert(keys, key)
    end
    for _, key in ipairs(keys) do
      visit(holder, key)
      if type(holder[key]) == "table" then each_place(holder[key], visit) end
    end
  end

  it("survives any value in place of each argument, and of each member of one", function()
    local cycle = {}
    cycle[1], cycle.type, cycle.of = cycle, "list", cycle
    local others =
      { true, {}, cycle, { [{}] = 1 }, function() end, io.stdout, require("tidelock").formats.null, fixture.peer }
    local scalars = { 0, -1, 0.5, 0 / 0, -math.huge, compat.MIN_INT64, "", "a\0b", ("x"):rep(70000) }
    local huge = { compat.MAX_INT64, 1e308, 4294967296 }
    -- With these, it would rightly take for ever, or make a file or a socket elsewhere.
    local is_long = { ["sim.step"] = true, ["tl.run"] = true }
    local is_path = { ["host.record"] = true }
    for _, call in ipairs(Fixture.CALLS) do
      local arguments = fixture:arguments(call)
      local count = #arguments
      each_place(arguments, function(holder, key)
        local sound, is_outward = holder[key], is_path[call.title] or key == "address"
        local kinds = is_outward and { others } or { others, scalars, not is_long[call.title] and huge or nil }
        for _, values in ipairs(kinds) do
          for index = is_outward and 1 or 0, #values do
            holder[key] = values[index]
            if call.name ~= "close" then pcall(call.action, compat.unpack(arguments, 1, count)) end
          end
        end
        holder[key] = sound
      end)
      if count > 1 then renew_fixture() end
    end
  end)

  it("survives a table whose metamethods close everything", function()
    local function close_all() pcall(fixture.close, fixture) end
    local trap = { __index = close_all, __len = close_all, __pairs = close_all, __newindex = close_all }
    for _, call in ipairs(Fixture.CALLS) do
      local arguments, is_trapped = fixture:arguments(call), false
      each_place(arguments, function(holder, key)
        if type(holder[key]) == "table" then is_trapped = setmetatable(holder[key], trap) end
      end)
      if is_trapped then
        pcall(call.action, compat.unpack(arguments))
        renew_fixture()
      end
    end
  end)
end)
