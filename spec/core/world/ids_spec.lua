local Folder = require("spec.support.folder")
local Loopback = require("spec.support.net.loopback")
local Scene = require("spec.support.scene")
local command = require("spec.support.command")
local shell = require("spec.support.shell")
local tl = require("tidelock")

local function draw(bits, key, public, count)
  local ids = {}
  local line = ("%s/spec/id_source %d %d %d %d"):format(shell.quote(shell.BUILD), bits, key, public, count)
  for id in shell.output(line):gmatch("%d+") do
    ids[#ids + 1] = tonumber(id)
  end
  return ids
end

local function spawn_some(host)
  return { host:spawn("player", {}), host:spawn("player", {}), (host:spawn("player", {})) }
end

local function assert_all_differ(first, second)
  assert.is_true(#first > 0 and #first == #second)
  for i = 1, #first do
    assert.not_equal(first[i], second[i])
  end
end

describe("a source of ids", function()
  it("gives all of one width, each once, before any of the next, whenever it becomes secret", function()
    for _, public in ipairs({ 0, 1, 100, 127, 128, 300, 1000 }) do
      local ids, seen = draw(7, public, public, 128 + 256 + 512), {}
      for place, id in ipairs(ids) do
        local least = place <= 128 and 128 or place <= 384 and 256 or 512
        assert(not seen[id] and id >= least and id < 2 * least, ("id %d is %d"):format(place, id))
        seen[id] = true
      end
      assert.equal(896, #ids)
    end
  end)

  it("gives secret ids whose bits are even, and do not follow the last id or another key's", function()
    local COUNT = 10000
    local ids, others = draw(31, 1, 0, COUNT), draw(31, 2, 0, COUNT)
    for bit = 0, 30 do
      local function is_set(id) return math.floor(id / 2 ^ bit) % 2 end
      local ones, flips, differences = 0, 0, 0
      for i = 2, COUNT do
        ones = ones + is_set(ids[i])
        flips = flips + (is_set(ids[i]) + is_set(ids[i - 1])) % 2
        differences = differences + (is_set(ids[i]) + is_set(others[i])) % 2
      end
      for _, count in ipairs({ ones, flips, differences }) do
        Scene.assert_between(0.48, 0.52, count / COUNT, "the share of bit " .. bit)
      end
    end
  end)
end)

describe("the ids that a host chooses", function()
  local net

  before_each(function() net = Loopback.new() end)
  after_each(function() net:close() end)

  local function create(options)
    options.schema = Loopback.schema
    return net:keep(assert(tl.host(options)))
  end

  it("are the same in each simulation, even those from before it began", function()
    local function simulate()
      local host = create({})
      local before, sim = spawn_some(host), tl.sim(host)
      return { before, spawn_some(host), { sim:connect().id, sim:connect().id } }
    end
    local run = simulate()
    assert.same(run, simulate())
    for _, id in ipairs({ run[1][1], run[2][3] }) do
      Scene.assert_between(2 ^ 31, 2 ^ 32 - 1, id, "an entity's id")
    end
    Scene.assert_between(2 ^ 27, 2 ^ 28 - 1, run[3][2], "a client's id")
  end)

  it("pass over one that the game has chosen", function()
    local ids, host = spawn_some(create({})), create({})
    host:spawn("player", { id = ids[1] })
    assert.equal(ids[2], host:spawn("player", {}))
  end)

  for name, open in pairs({
    listens = function()
      local host = net:serve()
      return host, net:join().id
    end,
    ["has attached a client"] = function()
      local host = create({})
      return host, host:attach({ send = function() end })
    end,
  }) do
    it("differ from run to run once it " .. name, function()
      local function run()
        local host, client = open()
        local ids = spawn_some(host)
        table.insert(ids, client)
        return ids
      end
      assert_all_differ(run(), run())
    end)
  end

  it("differ from the start with secret_ids", function()
    local function run() return spawn_some(create({ secret_ids = true })) end
    assert_all_differ(run(), run())
  end)

  it("differ from the start under `serve`", function()
    local folder = Folder.new()
    finally(function() folder:remove() end)
    local game = folder:write(
      "game.lua",
      [[return { schema = { rock = {} }, start = function(host) print("rock " .. host:spawn("rock", {})) end }]]
    )
    local function run()
      local arguments = { "serve", game, "--listen=127.0.0.1:0", "--seconds=0", "--key=" .. folder.path .. "/key" }
      return { command.output(arguments):match("rock (%d+)") }
    end
    assert_all_differ(run(), run())
  end)
end)
