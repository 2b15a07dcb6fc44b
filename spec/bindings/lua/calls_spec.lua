local Cast = require("spec.bindings.lua.support.cast")
local Folder = require("spec.support.folder")
local compat = require("spec.support.compat")

describe("every function and method", function()
  local folder, cast
  setup(function() folder = Folder.new() end)
  teardown(function() folder:remove() end)
  before_each(function() cast = Cast.new(folder.path) end)
  after_each(function() cast:close() end)

  local function recast()
    cast:assert_sound()
    cast:close()
    cast = Cast.new(folder.path)
  end

  it("works with the cast's arguments, so that the misuse below gets past the first check", function()
    local refused = {}
    for _, call in ipairs(Cast.CALLS) do
      if not cast:call(call) then table.insert(refused, call.title) end
      recast()
    end
    -- The cast's host is simulated, and these need sockets or a game.
    assert.same({ "client.receive", "host.listen", "tl.connect", "tl.scenario", "tl.sim" }, refused)
  end)

  it("of a closed object raises, but for close", function()
    cast:close()
    for _, call in ipairs(Cast.CALLS) do
      if Cast.is_method(call) and call.type ~= "tracker" then
        local ok, failure = cast:call(call)
        assert.equal(call.name == "close", ok, call.title)
        if not ok then assert.matches("is closed$", failure, nil, nil, call.title) end
      end
    end
    assert.matches("the host is closed", select(2, pcall(require("tidelock").sim, cast.host)))
    assert.is_nil(cast.client.id)
  end)

  it("survives the closing of any other object", function()
    for _, name in ipairs(Cast.CLOSABLE) do
      cast[name]:close()
      for _, call in ipairs(Cast.CALLS) do
        if call.name ~= "close" then cast:call(call) end
      end
      recast()
    end
  end)

  it("refuses any other value as its object", function()
    local values = { false, 1, "host", {}, print, io.stdout, coroutine.create(print), require("tidelock").walk() }
    for _, name in ipairs({ "sim", "tracker", compat.unpack(Cast.CLOSABLE) }) do
      table.insert(values, cast[name])
    end
    for _, call in ipairs(Cast.CALLS) do
      local arguments = cast:arguments(call)
      for index = 0, Cast.is_method(call) and #values or -1 do
        if values[index] ~= arguments[1] then
          local ok, failure = pcall(call.action, values[index], compat.unpack(arguments, 2))
          assert(not ok and failure:find("expected"), ("%s took %s: %s"):format(call.title, values[index], failure))
        end
      end
    end
    cast:assert_sound()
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
      { true, {}, cycle, { [{}] = 1 }, function() end, io.stdout, require("tidelock").formats.null, cast.peer }
    local scalars = { 0, -1, 0.5, 0 / 0, -math.huge, compat.MIN_INT64, "", "a\0b", ("x"):rep(70000) }
    local huge = { compat.MAX_INT64, 1e308, 4294967296 }
    -- With these, it would rightly take for ever, or make a file or a socket elsewhere.
    local is_long = { ["sim.step"] = true, ["tl.run"] = true }
    local is_path = { ["host.record"] = true }
    for _, call in ipairs(Cast.CALLS) do
      local arguments = cast:arguments(call)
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
      if count > 1 then recast() end
    end
  end)

  it("survives a table whose metamethods close everything", function()
    local function close_all() pcall(cast.close, cast) end
    local trap = { __index = close_all, __len = close_all, __pairs = close_all, __newindex = close_all }
    for _, call in ipairs(Cast.CALLS) do
      local arguments, is_trapped = cast:arguments(call), false
      each_place(arguments, function(holder, key)
        if type(holder[key]) == "table" then is_trapped = setmetatable(holder[key], trap) end
      end)
      if is_trapped then
        pcall(call.action, compat.unpack(arguments))
        recast()
      end
    end
  end)
end)
