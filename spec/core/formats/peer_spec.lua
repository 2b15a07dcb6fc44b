local Folder = require("spec.support.folder")
local json = require("dkjson")
local shell = require("spec.support.shell")

local PROGRAM = shell.BUILD .. "/spec/peer_format"
local VECTORS = "../shared/formats/vectors/"
local SEED, OTHER_SEED = ("a1"):rep(32), ("b2"):rep(32)

local function ask(operation, lines, seed)
  local folder = Folder.new()
  local input = folder:write("input", table.concat(lines, "\n") .. "\n")
  local output, status = shell.run(("'%s' %s %s <'%s'"):format(PROGRAM, operation, seed or SEED, input))
  local answers = {}
  for line in output:gmatch("([^\n]*)\n") do
    answers[#answers + 1] = line
  end
  folder:remove()
  assert(status == 0 and #answers == #lines, "peer_format failed")
  return answers
end

-- Each case is a line and its answer.
local function expect(operation, cases, seed)
  local lines, answers = {}, {}
  for index, case in ipairs(cases) do
    lines[index], answers[index] = case[1], case[2]
  end
  assert.is_true(#cases > 0)
  assert.same(answers, ask(operation, lines, seed))
end

local function replace(text, old, new)
  local first, last = assert(text:find(old, 1, true))
  return text:sub(1, first - 1) .. new .. text:sub(last + 1)
end

local function unhex(hex)
  return (hex:gsub("..", function(pair) return string.char(tonumber(pair, 16)) end))
end

describe("the peer format's vectors", function()
  local check = shell.succeeds("test -d " .. VECTORS) and it or pending

  check("give every checksum", function()
    local cases = {}
    for line in io.lines(VECTORS .. "peer_checksum.jsonl") do
      cases[#cases + 1] = { line, json.decode(line).hex }
    end
    expect("checksum", cases)
  end)

  check("are signed and read byte for byte, or refused with their cause", function()
    local causes = {
      ["signature bit flipped"] = "BAD_SIGNATURE",
      ["63-byte signature"] = "BAD_SIGNATURE",
      ["null signature"] = "UNSIGNED",
      ["31-byte key"] = "BAD_KEY_SIZE",
      ["another key"] = "WRONG_KEY",
      ["sender altered after signing"] = "BAD_SIGNATURE",
      ["timestamp altered after signing"] = "BAD_SIGNATURE",
      ["valid signature, stale checksum"] = "BAD_CHECKSUM",
      ["valid signature, upper-case checksum"] = "BAD_CHECKSUM",
      ["valid signature, payload is not JSON"] = "BAD_JSON",
      ["valid signature, not a state_sync"] = "WRONG_TYPE",
      ["empty characterId"] = "EMPTY_ID",
      ["empty currentState"] = "EMPTY_STATE",
      ["truncated JSON"] = "BAD_JSON",
      ["bad base64"] = "BAD_BASE64",
      ["empty"] = "BAD_JSON",
    }
    local written, read, seed = {}, {}, nil
    for _, name in ipairs({ "peer_signed.jsonl", "strict.jsonl" }) do
      for line in io.lines(VECTORS .. name) do
        local vector = json.decode(line)
        if vector.format == "peer_signed" then
          local bytes = unhex(vector.hex)
          read[#read + 1] = { bytes, vector.error and assert(causes[vector.why], vector.why) or bytes }
          if vector.value then
            written[#written + 1], seed = { line, bytes }, vector.value.key_seed
          end
        end
      end
    end
    expect("sign", written, seed)
    expect("reopen", read, seed)
  end)
end)

describe("the peer format", function()
  local STATE = '{"characterId":"otter","position":{"x":7.038531e-26,"y":-0},"animation":"<a\\u0000\\u2028/é>",'
    .. '"currentState":"swim","gameStats":{"z":1e21,"a":0.5},"lastUpdate":"2024-02-29T23:59:59.250-03:30"}'

  local function request(kind, field)
    return ('{"value":{"type":"%s","from":"ann","to":"","timestamp":"2024-03-01T00:00:00Z",%s}}'):format(kind, field)
  end
  local function with_state(state) return request("state_sync", '"state":' .. state) end
  local function signed(seed) return ask("sign", { with_state(STATE) }, seed)[1] end
  local function sign_text(kind, text) return ask("sign", { request(kind, '"payload":' .. json.encode(text)) })[1] end

  it("writes a state canonically, and reads it back whole", function()
    local line = signed()
    assert.equal(
      '{"characterId":"otter","position":{"x":7.038531e-26,"y":-0},"animation":"\\u003ca\\u0000\\u2028/é\\u003e",'
        .. '"currentState":"swim","gameStats":{"a":0.5,"z":1e+21},"lastUpdate":"2024-02-29T23:59:59.25-03:30",'
        .. ('"checksum":"%s"}'):format(ask("checksum", { '{"value":' .. STATE .. "}" })[1]),
      ask("payload", { line })[1]
    )
    expect("reopen", { { line, line }, { replace(line, '"from":"ann"', ' "from" : "\\u0061nn" '), line } })
  end)

  it("signs any payload under any type", function()
    local hello = sign_text("hello", "not JSON")
    expect("payload", { { hello, "not JSON" }, { sign_text("hello", ""), "" } })
    expect("reopen", { { hello, "WRONG_TYPE" } })
  end)

  it("names what is wrong with a message", function()
    local line = signed()
    local payload = ask("payload", { line })[1]
    local stats = {}
    for index = 1, 64 do
      stats[index] = ('"s%d":1,'):format(index)
    end
    local function altered(old, new) return sign_text("state_sync", replace(payload, old, new)) end
    expect("reopen", {
      { replace(line, '"ann"', '"bob"'), "BAD_SIGNATURE" },
      { replace(line, '"ann"', '"ann","to":"bob"'), "BAD_SIGNATURE" },
      { line:match('^{"message":(%b{})'), "UNSIGNED" },
      { line:match('^{"message":%b{}') .. "}", "UNSIGNED" },
      { signed(OTHER_SEED), "WRONG_KEY" },
      { signed(OTHER_SEED):match('^.*"publicKey"') .. line:match('"publicKey"(.*)'), "BAD_SIGNATURE" },
      { replace(line, '"publicKey":"', '"publicKey":"AAAA'), "BAD_KEY_SIZE" },
      { replace(line, '"payload":"', '"payload":"éé'), "BAD_BASE64" },
      { replace(line, '"ann"', '"ann","from":"ann"'), "BAD_JSON" },
      { replace(line, '"ann"', "7"), "BAD_FIELD" },
      { replace(line, '"ann"', '"\xC0\x80"'), "BAD_TEXT" },
      { replace(line, "ann", ("n"):rep(256)), "TOO_LARGE" },
      { replace(line, "2024-03-01", "2023-02-29"), "BAD_TIME" },
      { line .. (" "):rep(65536), "TOO_LARGE" },
      { ("["):rep(5000), "TOO_DEEP" },
      { "[]", "BAD_FIELD" },
      { altered("0.5", "0.6"), "BAD_CHECKSUM" },
      { altered("0.5", "1e999"), "BAD_NUMBER" },
      { altered('"y":-0', '"y":1e39'), "BAD_NUMBER" },
      { altered('"a":', '"\\u0000":'), "BAD_TEXT" },
      { altered('"a":', table.concat(stats) .. '"a":'), "TOO_LARGE" },
      { altered("otter", ""), "EMPTY_ID" },
      { altered("swim", ""), "EMPTY_STATE" },
    })
  end)

  it("refuses a message that is cut short or has a byte changed, wherever that is", function()
    local line, damaged = signed(), {}
    for at = 1, #line do
      damaged[#damaged + 1] = line:sub(1, at - 1)
      damaged[#damaged + 1] = line:sub(1, at - 1)
        .. string.char((line:byte(at) + 2 ^ (at % 8)) % 256)
        .. line:sub(at + 1)
    end
    for index, text in ipairs(damaged) do
      damaged[index] = text:gsub("\n", "?")
    end
    for index, answer in ipairs(ask("reopen", damaged)) do
      assert(answer:match("^[%u%d_]+$"), damaged[index])
    end
  end)

  it("writes the shortest number at each width", function()
    expect("f64", {
      { "0", "0" },
      { "-0", "-0" },
      { "0.30000000000000004", "0.30000000000000004" },
      { "1e-6", "0.000001" },
      { "9.999999999999997e-7", "9.999999999999997e-7" },
      { "999999999999999868928", "999999999999999900000" },
      { "-1e21", "-1e+21" },
      { "1e23", "1e+23" },
      { "0x1p-44", "5.684341886080802e-14" },
      { "0x1p-1074", "5e-324" },
      { "0x1.fffffffffffffp1023", "1.7976931348623157e+308" },
      { "nan", "BAD_NUMBER" },
      { "-inf", "BAD_NUMBER" },
    })
    expect("f32", {
      { "0.1", "0.1" },
      { "1e-6", "0.000001" },
      { "1e-7", "1e-7" },
      { "16777217", "16777216" },
      { "1e21", "1e+21" },
      { "0x1p-149", "1e-45" },
      { "0x1.fffffep127", "3.4028235e+38" },
    })
  end)

  it(
    "keeps a time's nanoseconds and offset",
    function()
      expect("time", {
        { "1970-01-01T05:30:00.000000001+05:30", "1 1970-01-01T05:30:00.000000001+05:30" },
        { "1969-12-31T23:59:59.50-00:00", "-500000000 1969-12-31T23:59:59.5Z" },
        { "2000-02-29T00:00:00.000Z", "951782400000000000 2000-02-29T00:00:00Z" },
        { "0000-01-01T00:00:00Z", "-9223372036854775808 0000-01-01T00:00:00Z" },
        { "9999-12-31T23:59:59-23:59", "9223372036854775807 9999-12-31T23:59:59-23:59" },
        { "1900-02-29T00:00:00Z", "BAD_TIME" },
        { "2000-01-01T24:00:00Z", "BAD_TIME" },
        { "2000-01-01T00:00:00.Z", "BAD_TIME" },
        { "2000-01-01T00:00:00", "BAD_TIME" },
      })
    end
  )

  it("reads and writes a discovery payload", function()
    local payload = '{"networkId":"dds-default","peerId":"ann","tcpPort":4100}'
    expect("discovery", {
      { payload, payload },
      { replace(payload, "}", ',"capabilities":["chat"],"version":"1.0"}'), payload },
      { replace(payload, "4100", "65536"), "BAD_NUMBER" },
      { replace(payload, "peerId", "id"), "BAD_FIELD" },
    })
  end)
end)
