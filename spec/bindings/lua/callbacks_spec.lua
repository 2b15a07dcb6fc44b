local Fixture = require("spec.bindings.lua.support.fixture")
local Folder = require("spec.support.folder")
local Loopback = require("spec.support.net.loopback")
local Pipe = require("spec.support.net.pipe")
local Raw = require("spec.support.net.raw")
local tl = require("tidelock")

local function step(fixture) fixture.sim:step(3) end

local function move(fixture)
  fixture.host:set(fixture.other, { position = { math.random(1000) * 100, 0, 0 } })
  step(fixture)
end

local function input(fixture)
  fixture.client:input("move", { x = 1 })
  step(fixture)
end

-- What makes each callback run.
local TRIGGERS = {
  tick = step,
  join = function(fixture) fixture.sim:connect():close() end,
  leave = function(fixture)
    fixture.sim:connect():close()
    step(fixture)
  end,
  input = input,
  step = input,
  predict = input,
  event = function(fixture)
    fixture.client:send("note")
    step(fixture)
  end,
  log = function(fixture) fixture.host:reload() end,
  tap = move,
  tap_up = input,
  send = move,
  scan = function(fixture) fixture.recording:scan(fixture.hooked("scan")) end,
  start = function(fixture) tl.host({ schema = Loopback.schema, start = fixture.hooked("start") }):close() end,
}

local NAMES = {}
for name in pairs(TRIGGERS) do
  table.insert(NAMES, name)
end
table.sort(NAMES)

describe("a callback", function()
  local folder
  setup(function() folder = Folder.new() end)
  teardown(function() folder:remove() end)

  -- Runs act(fixture) once inside the callback, and returns how the call that led there ended.
  local function inside(name, act)
    local fixture, has_run
    fixture = Fixture.new(folder.path, function(called)
      if called ~= name or has_run then return end
      has_run = true
      act(fixture)
    end, name == "log")
    local ok, failure = coroutine.wrap(pcall)(TRIGGERS[name], fixture)
    assert(has_run, "the callback did not run")
    fixture:assert_sound()
    fixture:close()
    return ok, failure
  end

  for _, name in ipairs(NAMES) do
    describe("for " .. name, function()
      it("may try every call", function()
        -- Loading a policy for each would be slow.
        local at_once = name == "log" and #Fixture.CALLS or 4
        for first = 1, #Fixture.CALLS, at_once do
          inside(name, function(fixture)
            for index = first, math.min(first + at_once - 1, #Fixture.CALLS) do
              fixture:call(Fixture.CALLS[index])
            end
          end)
        end
      end)

      it("has its error raised by the call that led there", function()
        local raised = { "any value" }
        assert.same({ false, raised }, { inside(name, function() error(raised) end) })
      end)

      it("cannot yield", function()
        local ok, failure = inside(name, coroutine.yield)
        assert.is_false(ok)
        assert.matches("attempt to yield", failure)
      end)
    end)
  end
end)

describe("a callback of a host on loopback", function()
  local net
  before_each(function() net = Loopback.new() end)
  after_each(function() net:close() end)

  -- Each method with no arguments, and then with those that could pull something from under the callback.
  local function meddle(host, client)
    for _, call in ipairs(Fixture.CALLS) do
      local object = call.type == "host" and host or call.type == "client" and client
      if object and call.name ~= "inspect" then pcall(call.action, object) end
    end
    for id = 1, 3 do
      pcall(host.despawn, host, id)
      pcall(host.detach, host, id)
    end
    assert(host:listen({ address = "127.0.0.1:0", key = net.key }))
    assert.is_false(pcall(tl.run, 0))
    collectgarbage()
  end

  for _, transport in ipairs({ "udp", "tcp", "websocket" }) do
    it("may meddle as a client joins, speaks and leaves on " .. transport, function()
      local client, has_left
      net:serve({
        tick_rate = 500,
        events = { note = { text = "string" } },
        join = function(host) meddle(host) end,
        event = function(host) meddle(host, client) end,
        leave = function(host)
          meddle(host, client)
          has_left = true
        end,
      }, { transport = transport })
      client = net:join()
      net:await("the schema", function() return client:send("note") end)
      net:await("the leave", function() return has_left end)
      client = nil
      net:join()
    end)
  end

  it("may meddle and fail in admit", function()
    local host = net:serve({
      admit = function(host)
        meddle(host)
        error("no entry")
      end,
    })
    local mapping = { kinds = { player = { position = "position" } } }
    net.bound = assert(host:listen({ address = "127.0.0.1:0", dialect = "component", mapping = mapping }))
    local raw = Raw.dial(net)
    assert.matches("no entry", select(2, pcall(tl.run, 20)))
    assert.equal("", raw:await_end())
    assert.equal(0, host:stats().clients)
  end)

  it("may meddle and fail in renew", function()
    net:serve({ tick_rate = 500 }, { transport = "tcp" })
    local pipe = Pipe.open(net)
    local function renew(client)
      meddle(net:keep(tl.host({ schema = Loopback.schema })), client)
      error("no token")
    end
    local client = net:join(nil, { renew = renew, address = pipe.address })
    pipe:cut()
    assert.matches("no token", select(2, pcall(net.await, net, "the error", function() end)))
    assert.matches("the client is closed", select(2, pcall(client.stats, client)))
  end)
end)
