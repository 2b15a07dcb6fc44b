local compat = require("spec.support.compat")
local json = require("dkjson")
local formats = require("tidelock").formats

local function choose(...) return (select(math.random(select("#", ...)), ...)) end
local function whole() return choose(0, math.random(0, 999), 9007199254740991) end
local function number() return choose(whole(), -whole(), (math.random() - 0.5) * 10.0 ^ math.random(-30, 30)) end
local function boolean() return choose(true, false) end

local function text()
  local points = {}
  for index = 1, math.random(0, 6) do
    points[index] = choose(math.random(0, 0x7F), 0x22, 0x5C, math.random(0x80, 0xD7FF), math.random(0xE000, 0x10FFFF))
  end
  return compat.utf8.char(compat.unpack(points))
end

local function owner() return choose(text(), formats.null) end
local function bag() return { hp = number(), [text():gsub("%z", "") .. "!"] = { text(), { on = boolean() } } } end

-- A name that ends in ? is optional, and a table with one item is an array of those.
local VEC = { x = number, y = number }
local STATE = { position = VEC, rotation = number, layer = number, name = text, properties = bag }
local INITIAL =
  { position = VEC, rotation = number, layer = number, name = text, properties = bag, shouldReplicate = boolean }
local INPUT = {
  timestamp = number,
  deltaTime = number,
  keys = { pressed = { text }, released = { text } },
  ["mouse?"] = { position = VEC, buttons = whole, ["deltaX?"] = number, ["deltaY?"] = number },
  ["actions?"] = { text },
}
local MESSAGES = {
  {
    "world:snapshot",
    { timestamp = number, actors = { { actorId = text, actorType = text, ownerId = owner, state = STATE } } },
  },
  { "actor:spawn", { timestamp = number, actorId = text, actorType = text, ownerId = owner, initialState = INITIAL } },
  {
    "actor:update",
    {
      timestamp = number,
      updates = {
        { actorId = text, sequence = whole, ["position?"] = VEC, ["rotation?"] = number, ["deltaState?"] = bag },
      },
    },
  },
  { "actor:despawn", { timestamp = number, actorId = text, ["reason?"] = text } },
  { "client:ready", { clientId = text, clientVersion = text } },
  {
    "client:actor:update",
    {
      clientTimestamp = number,
      sequence = whole,
      actorId = text,
      ownerId = owner,
      state = { position = VEC, rotation = number, ["deltaState?"] = bag },
      ["inputs?"] = { keys = { text }, ["mousePosition?"] = VEC },
    },
  },
  {
    "client:input",
    { clientTimestamp = number, sequence = whole, actorId = text, ownerId = owner, inputs = { INPUT } },
  },
  { "request_snapshot", {} },
  { "ack", { ["messageId?"] = text, sequence = whole, ["serverTimestamp?"] = number } },
  { "error", { code = text, message = text, ["relatedMessageId?"] = text } },
}

-- Notes in `members` each named member that it makes, with its path.
local function make(shape, path, members)
  if type(shape) == "function" then return shape() end
  local value, keys = {}, {}
  for index = 1, shape[1] and math.random(0, 3) or 0 do
    value[index] = make(shape[1], ("%s[%d]"):format(path, index - 1), members)
  end
  for key in pairs(shape[1] and {} or shape) do
    table.insert(keys, key)
  end
  table.sort(keys)
  for _, key in ipairs(keys) do
    local name, mark = key:match("^(%a+)(%??)$")
    local inner = path == "" and name or path .. "." .. name
    if mark == "" or boolean() then
      value[name] = make(shape[key], inner, members)
      table.insert(members, { holder = value, name = name, path = inner, is_required = mark == "" })
    end
  end
  return value
end

local function each_message(seeds, body)
  for seed = 1, seeds do
    math.randomseed(seed)
    for _, entry in ipairs(MESSAGES) do
      local members = {}
      local message = make(entry[2], "", members)
      message.type = entry[1]
      body(message, members)
    end
  end
end

local function failure_of(message)
  local is_accepted, cause = pcall(formats.encode, "actor", message)
  assert(not is_accepted, "it was accepted")
  return cause
end

local function refusal(bytes)
  local result, cause = formats.decode("actor", bytes)
  assert(result == nil, "it was accepted")
  return cause
end

describe("the actor protocol's codec", function()
  it("round-trips every type of message, in JSON that another parser reads alike", function()
    each_message(60, function(message)
      local bytes = assert(formats.encode("actor", message))
      assert.same(message, formats.decode("actor", bytes))
      assert.same(message, (json.decode(bytes, 1, formats.null)))
      assert.equal(bytes, formats.encode("actor", bytes))
    end)
  end)

  it("names the member that is missing or of the wrong type", function()
    each_message(8, function(message, members)
      for _, member in ipairs(members) do
        local kept, start = member.holder[member.name], ("%s: %s "):format(message.type, member.path)
        member.holder[member.name] = type(kept) == "boolean" and 1 or true
        assert.matches(start .. "must be ", failure_of(message), 1, true)
        member.holder[member.name] = nil
        setmetatable(member.holder, { __jsontype = "object" }) -- It may now be empty.
        if member.is_required then assert.matches(start .. "is missing", failure_of(message), 1, true) end
        member.holder[member.name] = kept
      end
    end)
  end)

  it("refuses every truncation", function()
    each_message(2, function(message)
      local bytes = assert(formats.encode("actor", message))
      for size = 0, #bytes - 1 do
        refusal(bytes:sub(1, size))
      end
    end)
  end)

  it("writes compactly, and keeps members that it does not know", function()
    local given = ' { "type": "ack", "sequence": 1.0, "x": [0.1, 100000000000000000000, "\\u00e9\\u0001"] } '
    assert.equal(
      '{"type":"ack","sequence":1,"x":[0.1,100000000000000000000,"é\\u0001"]}',
      formats.encode("actor", given)
    )
  end)

  it("refuses bad text", function()
    local function with(value) return '{"type":"request_snapshot","x":' .. value .. "}" end
    for bytes, cause in pairs({
      [with('"\255"')] = "not UTF%-8",
      [with('"\237\160\128"')] = "not UTF%-8",
      [with('"\\ud800"')] = "not JSON",
      [with("1e999")] = "not JSON",
      [with('1,"x":2')] = "duplicate",
      ['{"type":"ack\\u0000","sequence":1}'] = "not known",
      ['{"type":"ack","sequence":-1}'] = "whole number",
      ['{"type":"ack","sequence":1.5}'] = "whole number",
    }) do
      assert.matches(cause, refusal(bytes))
    end
  end)
end)
