local binary = require("spec.support.compat").binary
local command = require("spec.support.command")
local lines = require("spec.core.formats.support.lines")
local shell = require("spec.support.shell")
local tl = require("tidelock")

local formats = tl.formats

local function with(value, changes)
  local copy = {}
  for _, source in ipairs({ value, changes }) do
    for key, item in pairs(source) do
      copy[key] = item
    end
  end
  return copy
end

local function refusal(...) return (select(2, pcall(formats.encode, ...))) end
local function cause(format, hex) return (select(2, formats.decode(format, lines.bytes(hex)))) end

local PACKET = { entity_id = 0x0102, state = 7, frame = 3, timestamp = -2, loop = true }
local SYNC = { qx = 1, qy = 2, qz = -3, quadrant_x = 0, quadrant_y = -1, yaw = 90, animation = 5, is_falling = true }
local STATE = { characterId = "otter", position = { x = 0.1, y = 2 }, animation = "", currentState = "swim" }
STATE.lastUpdate = "2030-01-02T03:04:05.50Z"

describe("tl.formats", function()
  it("writes an animation packet from a state's number or its name, and reads one leniently", function()
    local bytes = lines.bytes("0201000000000000 07 0300 feffffffffffffff 01")
    assert.equal(bytes, formats.encode("anim_packet", PACKET))
    local named = { entity_id = "258", state_name = "jump", frame = 3, timestamp = "-2", loop = true }
    assert.equal(bytes, formats.encode("anim_packet", named))
    assert.same(
      with(PACKET, { state = 0, state_name = "idle", loop = false }),
      formats.decode("anim_packet", lines.bytes("0201000000000000 0a 0300 feffffffffffffff 02 ffff"))
    )
  end)

  it("refuses a count or a name that would wrap", function()
    local states, parts = {}, {}
    for index = 1, 65536 do
      states[index], parts[index] = PACKET, { type = "", data = "" }
    end
    local header = { timestamp = 0, entity_id = 1, player_id = 1, priority = 0, sequence = 0, data = "" }
    assert.equal("65536 packets, and the limit is 65535", refusal("anim_batch", with(header, { states = states })))
    assert.matches("^65536 components", refusal("state_update", with(header, { components = parts })))
    assert.matches("^65536 bytes in a name", refusal("input_command", with(header, { input_type = ("n"):rep(65536) })))
    states[65536] = nil
    assert.equal(
      65535,
      #formats.decode("anim_batch", formats.encode("anim_batch", with(header, { states = states }))).states
    )
  end)

  it("allocates nothing for a length that the bytes only claim", function()
    collectgarbage("stop")
    finally(function() collectgarbage("restart") end)
    local before = collectgarbage("count")
    local causes = {
      cause("input_command", ("00"):rep(22) .. "ffffffff 01"),
      cause("state_update", ("00"):rep(21) .. "ffff"),
      cause("anim_batch", "ffff" .. ("00"):rep(8)),
    }
    assert.is_true(collectgarbage("count") - before < 32)
    assert.same({
      "truncated: the data needs 4294967295 bytes, and has 1",
      "truncated: a state update of this count needs 393233 bytes, and has 23",
      "truncated: a batch of this count needs 1310710 bytes, and has 10",
    }, causes)
  end)

  it("saturates velocity, rounds its ties upward, and checks the header", function()
    local body = "0100 0200 fdff 0000 ffff 0000b442 ff7f 0080 feff 0500 01"
    local bytes = lines.bytes("04 0100" .. body)
    assert.equal(bytes, formats.encode("quant_sync", with(SYNC, { velocity = { 4000, -3e38, -0.25 } })))
    assert.equal(bytes, formats.encode("quant_sync", with(SYNC, { velocity_raw = { 32767, -32768, -2 } })))
    assert.equal("wrong header: channel 3 and message 1, not 4 and 1", cause("quant_sync", "03 0100" .. body))
    assert.equal("wrong header: channel 4 and message 4, not 4 and 1", cause("quant_sync", "04 0400" .. body))
    assert.equal("yaw is not finite", cause("quant_sync", "04 0100" .. body:gsub("0000b442", "0000c07f")))
    assert.equal("velocity is not finite", refusal("quant_sync", with(SYNC, { velocity = { 0, 1 / 0, 0 } })))
  end)

  it("quantizes from the quadrant below, and saturates", function()
    local function steps(x, y, z)
      return { binary.unpack("<hhhhh", formats.encode("quant_position", { x = x, y = y, z = z })) }
    end
    assert.same({ 476, 1024, 3, 1, -1, 11 }, steps(150000, -0.5, 250))
    assert.same({ 32767, -32768, -32768, 32767, -32768, 11 }, steps(1e300, -1e300, -1e9))
    assert.equal("y is not finite", refusal("quant_position", { x = 0, y = 0 / 0, z = 0 }))
    assert.matches("more than 32767 steps", refusal("quant_position", { x = 0, y = 0, z = 0 }, { step = 3 }))
  end)

  it("sums a state's canonical JSON", function()
    local canonical = '{"characterId":"otter","position":{"x":0.1,"y":2},"animation":"","currentState":"swim",'
      .. '"lastUpdate":"2030-01-02T03:04:05.5Z","checksum":""}'
    local sum = shell.output(("printf %%s '%s' | sha256sum"):format(canonical))
    assert.equal(sum:sub(1, 64), lines.hex(formats.encode("peer_checksum", STATE)))
    assert.matches("cannot be decoded", cause("peer_checksum", ("00"):rep(32)))
  end)

  it("holds a signed message to the key that it is given", function()
    local secret, key = tl.key_pair()
    local _, other = tl.key_pair()
    local bytes =
      formats.encode("peer_signed", { from = "ann", timestamp = STATE.lastUpdate, state = STATE, key_seed = secret })
    assert.equal("ann", formats.decode("peer_signed", bytes, { key = key }).from)
    assert.matches("WRONG_KEY", select(2, formats.decode("peer_signed", bytes, { key = other })))
    assert.matches(
      "WRONG_KEY",
      lines.answers({ "decode", "peer_signed", "--public-key", other }, { lines.hex(bytes) })[1]
    )
  end)

  it("keeps an actor message's nulls, empty arrays and empty objects", function()
    local text = '{"timestamp":1,"type":"actor:update","updates":[{"actorId":"a","deltaState":'
      .. '{"a":[],"b":null,"keys":{}},"sequence":2}]}'
    assert.equal(text, formats.encode("actor", formats.decode("actor", text)))
    local empty = { type = "actor:update", timestamp = 1, updates = {} }
    assert.equal('{"timestamp":1,"type":"actor:update","updates":[]}', formats.encode("actor", empty))
    empty.updates[1] = empty
    assert.matches("nests more than 32 deep", refusal("actor", empty))
  end)

  for expected, case in pairs({
    ["frame must be a whole number from 0 to 65535"] = { "anim_packet", with(PACKET, { frame = 65536 }) },
    ["state 10 is not from 0 to 9"] = { "anim_packet", with(PACKET, { state = 10 }) },
    ["states[2].entity_id is missing"] = { "anim_batch", { timestamp = 0, states = { PACKET, {} } } },
    ["states must be a list"] = { "anim_batch", { timestamp = 0, states = PACKET } },
    ["dx must be a whole number from -128 to 127"] = { "comp_input", { dx = 0.5, dy = 0 } },
    ["the value must be a table"] = { "comp_team", 7 },
    ["animation is not UTF-8"] = { "peer_checksum", with(STATE, { animation = "\xC0\x80" }) },
    ["a time is not RFC 3339 (BAD_TIME)"] = { "peer_checksum", with(STATE, { lastUpdate = "today" }) },
  }) do
    it("says " .. expected, function() assert.equal(expected, refusal(case[1], case[2])) end)
  end
end)

describe("tidelock encode and decode", function()
  it("go on past a bad line, and past a blank one among values", function()
    local result = lines.run({ "encode", "comp_input" }, '{"dx":1,"dy":-1}\n{"dx":1}\n\n{"dx":0,"dy":2}')
    assert.equal("01ff\nerror: dy is missing\n0002\n", result.stdout)
    assert.same({ 1, "tidelock: 1 of 4 lines failed, the first being line 2\n" }, { result.status, result.stderr })
  end)

  it("keep the point of a whole float, on either Lua", function()
    local hex = "000000000000f03f0000000000000000"
    assert.same({ '{"x":1.0,"y":0.0}' }, lines.answers({ "decode", "comp_position" }, { hex }))
  end)

  it(
    "take a zero byte for a part of its line",
    function()
      assert.equal("0002", lines.answers({ "encode", "comp_input" }, { '{"dx":1,\0"dy":1}', '{"dx":0,"dy":2}' })[2])
    end
  )

  it("take a byte order mark, CRLF, padding and upper-case hex", function()
    assert.same({ "01ff" }, lines.answers({ "encode", "comp_input" }, { '\xEF\xBB\xBF {"dx":1, "dy":-1}\r' }))
    assert.same({ '{"dx":1,"dy":-1}' }, lines.answers({ "decode", "comp_input" }, { "\xEF\xBB\xBF 01FF \r" }))
    assert.matches("UTF%-16", lines.run({ "decode", "comp_input" }, "\xFF\xFE0\0001\0").stderr)
  end)

  it("keep what JSON has no type for", function()
    local text, hex =
      '{"attack":-0.0,"defense":"NaN","magic_power":"-Infinity"}', "0000000000000080000000000000f87f000000000000f0ff"
    assert.same({ hex, hex }, lines.answers({ "encode", "comp_stats" }, { text, (text:gsub("%.0", "")) }))
    assert.same({ text }, lines.answers({ "decode", "comp_stats" }, { hex }))
    assert.same(
      {
        '{"data":"","input_type":"\\u0000\\u2028","player_id":"18446744073709551615","sequence":0,"timestamp":"0"}',
        "error: a string is not UTF-8, so JSON cannot hold it",
        "error: the line has an odd number of hex digits",
        "error: the line is not hex at character 2",
      },
      lines.answers({ "decode", "input_command" }, {
        ("ff"):rep(8) .. ("00"):rep(12) .. "040000e280a800000000",
        ("00"):rep(20) .. "0100ff00000000",
        "abc",
        "0x00",
      })
    )
  end)

  it("name what is wrong with a line", function()
    local range = "error: item_id must be a whole number from 0 to 18446744073709551615"
    local inputs, expected = {}, {}
    for input, answer in pairs({
      ['{"item_id":7}'] = "0700000000000000",
      ['{"item_id":9007199254740993}'] = "error: item_id may have lost digits as a number: give it as a decimal string",
      ['{"item_id":"18446744073709551616"}'] = range,
      ['{"item_id":"-1"}'] = range,
      ['{"item_id":-1}'] = range,
      ['{"item_id":null}'] = range,
      ['{"item_id":"\xFF"}'] = "error: the line is not UTF-8 at byte 12",
      ["[]"] = "error: the value must be an object",
      [("["):rep(100000)] = "error: the line nests more than 16 deep",
    }) do
      inputs[#inputs + 1], expected[#inputs + 1] = input, answer
    end
    assert.same(expected, lines.answers({ "encode", "comp_item" }, inputs))
  end)

  it("take a grid, and refuse a wrong one or a wrong format at once", function()
    local arguments = { "encode", "quant_position", "--step", 1, "--quadrant", 256 }
    assert.same({ "0100ff0002000100ffff" }, lines.answers(arguments, { '{"x":257,"y":-1,"z":2}' }))
    assert.matches("more than 32767 steps", command.refusal({ "encode", "quant_position", "--step", 1 }))
    assert.matches('^unknown format "anim" .*anim_packet', command.refusal({ "decode", "anim" }))
  end)
end)
