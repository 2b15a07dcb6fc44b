-- Run in a network namespace of its own, this is a client whose interface loses its addresses and gets others. It
-- starts itself again as the host, in a second namespace.
local shell = require("spec.support.shell")
local socket = require("socket")
local tl = require("tidelock")

local KEY, ADDRESSES, PATIENCE_SECONDS = ("k"):rep(32), { "10.0.0.1:4000", "[fd00::1]:4000" }, 8

if arg[1] == "host" then
  local ticks, clock, has_left = 0, nil, false
  local host = tl.host({
    schema = { clock = { ticks = "int" } },
    tick = function(host)
      ticks = ticks + 1
      host:set(clock, { ticks = ticks })
    end,
    leave = function() has_left = true end,
  })
  clock = host:spawn("clock", { id = 1 })
  assert(host:listen({ address = "[::]:4000", public_address = ADDRESSES, key = KEY }))
  print("listening")
  io.stdout:flush()
  while not has_left and ticks < 60 * 4 * PATIENCE_SECONDS do
    tl.run(0.05)
  end
  return
end

local HOST = [[ip link add far type veth peer name near netns $OUTSIDE && ip link set far up &&
  ip address add 10.0.0.1/24 dev far && ip address add fd00::1/64 dev far nodad && exec %s %s host]]
local own_id = io.open("/proc/self/stat"):read("n")
local host = shell.start(("OUTSIDE=%d unshare -n sh -c %s"):format(own_id, shell.quote(HOST:format(shell.LUA, arg[0]))))
assert(host:read_line() == "listening")
shell.output("ip link set near up && ip address add 10.0.0.2/24 dev near")

local client = assert(tl.connect({ token = tl.token({ key = KEY, address = ADDRESSES }) }))

local function run_for(seconds)
  local last = socket.gettime() + seconds
  repeat
    tl.run(0.005)
  until socket.gettime() > last
end

local function ticks() return (client:get(1) or { ticks = 0 }).ticks end

-- Returns whether the host's clock was seen to move on.
local function await_state()
  local began, before = socket.gettime(), ticks()
  while ticks() == before and socket.gettime() < began + PATIENCE_SECONDS do
    tl.run(0.002)
  end
  return ticks() > before
end

assert(await_state(), "the client did not connect")
for _, change in ipairs({
  { "a new IPv4 address", "10.0.0.3/24" },
  { "only IPv6", "fd00::2/64 nodad" },
  { "a new IPv6 address", "fd00::3/64 nodad" },
}) do
  -- For a while every send fails.
  shell.output("ip address flush dev near scope global")
  run_for(0.3)
  shell.output(("ip address add dev near %s"):format(change[2]))
  print(change[1] .. (await_state() and ": plays on" or ": stalls"))
  run_for(0.1)
end
client:close()
host:finish()
