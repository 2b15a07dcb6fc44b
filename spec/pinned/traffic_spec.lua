local command = require("spec.support.command")
local compat = require("spec.support.compat")
local ends = require("spec.pinned.support.ends")
local fixtures = require("spec.pinned.support.fixtures")
local mime = require("mime")
local socket = require("socket")
local tl = require("tidelock")
local util = require("luassert.util")

local PATIENCE_SECONDS = 20
-- The address in the tokens. Nothing is sent there.
local PUBLIC_ADDRESS = "127.0.0.1:4000"
local EXPIRY_IN_TOKEN = 30
local CHALLENGE, RESPONSE = 2, 3

local opened

local function keep(thing, cause)
  table.insert(opened, (assert(thing, cause)))
  return thing
end

local function run_until(is_done)
  local deadline = socket.gettime() + PATIENCE_SECONDS
  repeat
    local result = is_done()
    if result then return result end
    tl.run(0.005)
  until socket.gettime() > deadline
end

local function await_same(expected, get)
  run_until(function() return util.deepcompare(expected, get(), true) end)
  assert.same(expected, get())
end

-- The next message, or the next of netcode's that has that type.
local function await_message(from, netcode_type)
  local function take()
    for message in from.receive, from do
      if not netcode_type or message:byte() % 16 == netcode_type then return message end
    end
  end
  return assert(run_until(take), "no message came")
end

local function connect(transport, token, front)
  local options = { token = ends.redirect(token, front.port), transport = transport }
  function options.renew() return false end
  return keep(tl.connect(options))
end

local function play_host(version, transport)
  local steps, front, events = fixtures.lines(version, transport .. "_host.jsonl"), keep(ends.listen(transport)), {}
  local client = connect(transport, steps[1].token, front)
  await_message(front)
  for _, step in ipairs(steps) do
    if step.send then front:send((mime.unb64(step.send))) end
    if step.call then
      repeat
      until not front:receive()
      assert(client[step.call](client, compat.unpack(step.arguments)))
      await_message(front)
    end
    if step.states then await_same(step.states, function() return fixtures.states(client, client:entities()) end) end
    if step.events then await_same(step.events, function() return fixtures.sort_events(client, events) end) end
    if step.reason then await_same(step.reason, function() return client:stats().reason end) end
  end
  assert.same({ 0, 0 }, { client:stats().dropped, client:stats().desyncs })
end

-- A listener takes only tokens that were issued since it was bound. These bear no date, so `token_lifetime` gives them
-- one: just after `listen`, which is called with it. Returns what that returns, once the token is due.
local function listen_in_time(token, listen)
  local expiry, margin = compat.binary.unpack("<I8", mime.unb64(token), EXPIRY_IN_TOKEN), 0.05
  while true do
    local began = socket.gettime()
    local address, stop = listen(expiry - began - margin)
    if socket.gettime() < began + margin then
      run_until(function() return socket.gettime() > began + margin + 0.001 end)
      return address
    end
    margin = 2 * (socket.gettime() - began)
    stop()
  end
end

-- Without the sequence, whose length is the sender's choice.
local function size_of(datagram) return #datagram - math.floor(datagram:byte() / 16) end

local function answer_challenge(token, back)
  local front = keep(ends.listen("udp"))
  connect("udp", token, front)
  await_message(front)
  front:send(await_message(back, CHALLENGE))
  return await_message(front, RESPONSE)
end

local function play_client(version, transport)
  local steps, game = fixtures.lines(version, transport .. "_client.jsonl"), {}
  local options = dofile(fixtures.path(version, "game.lua"))(game)
  options.policy, options.latency_warning = fixtures.path(version, "writes.lua"), 0
  local host
  local address = listen_in_time(steps[1].token, function(lifetime)
    host = keep(tl.host(options))
    local listening = { address = "127.0.0.1:0", public_address = PUBLIC_ADDRESS, transport = transport }
    listening.key, listening.token_lifetime = fixtures.key(version), lifetime
    return assert(host:listen(listening)), function() host:close() end
  end)
  local back = keep(ends.dial(transport, address))
  for _, step in ipairs(steps) do
    if step.answers then
      local answer = answer_challenge(steps[1].token, back)
      assert.equal(size_of((mime.unb64(step.answers))), size_of(answer))
      back:send(answer)
    end
    if step.ticks then
      assert(run_until(function() return host:stats().ticks >= step.ticks and host:stats().packets >= step.packets end))
    end
    if step.send then back:send((mime.unb64(step.send))) end
    if step.game then await_same(step.game, function() return fixtures.plain(game) end) end
    if step.states then await_same(step.states, function() return fixtures.states(host, step.ids) end) end
  end
  local stats = host:stats()
  assert.same({ 0, 0, 0, 0 }, { stats.malformed, stats.forged, stats.dropped, stats.clients })
end

for _, version in ipairs(fixtures.VERSIONS) do
  describe("the traffic of " .. version, function()
    before_each(function() opened = {} end)

    after_each(function()
      for _, thing in ipairs(opened) do
        thing:close()
      end
    end)

    for _, transport in ipairs({ "udp", "tcp" }) do
      it(
        "from a host gives today's client its states and events, by " .. transport,
        function() play_host(version, transport) end
      )
      it(
        "from a client has its effect on today's host, by " .. transport,
        function() play_client(version, transport) end
      )
    end

    it("is admitted by `serve` with its key file", function()
      local steps, host = fixtures.lines(version, "udp_client.jsonl"), nil
      finally(function() host:finish("TERM") end)
      local address = listen_in_time(steps[1].token, function(lifetime)
        host = command.start({
          "serve",
          "--key=" .. fixtures.path(version, "key"),
          "--listen=127.0.0.1:0",
          "--public-address=" .. PUBLIC_ADDRESS,
          ("--token-lifetime=%.3f"):format(lifetime),
          "--crowd=1",
          "--seconds=60",
        })
        return host:read_line():match("127%.0%.0%.1:%d+"), function() host:finish("TERM") end
      end)
      local back = keep(ends.dial("udp", address))
      back:send((mime.unb64(steps[2].send)))
      await_message(back, CHALLENGE)
    end)
  end)
end
