local compat = require("spec.support.compat")
local formats = require("tidelock").formats
local json = require("dkjson")
local lines = require("spec.core.formats.support.lines")
local shell = require("spec.support.shell")

local VECTORS = "../shared/formats/vectors/"
local SPECIALS = { NaN = compat.binary.unpack(">d", "\x7F\xF8\0\0\0\0\0\0"), Infinity = 1 / 0, ["-Infinity"] = -1 / 0 }

local function as_lua(format, value, key)
  if format:find("^peer") then return value end
  if type(value) == "table" then
    local copy = {}
    for name, item in pairs(value) do
      copy[name] = as_lua(format, item, name)
    end
    return copy
  end
  if type(value) ~= "string" or key == "type" or key == "input_type" or key == "state_name" then return value end
  return key == "data" and lines.bytes(value) or SPECIALS[value] or compat.int64(value)
end

local function decoded(vector)
  if vector.decoded then return { x = vector.decoded[1], y = vector.decoded[2], z = vector.decoded[3] } end
  local value = json.decode(vector.text)
  value.velocity, value.key_seed = vector.decoded_velocity, nil
  return value
end

local function read_vectors()
  local by_format = {}
  for path in shell.output("ls " .. VECTORS .. "*.jsonl"):gmatch("[^\n]+") do
    for line in io.lines(path) do
      local vector = assert(json.decode(line))
      vector.text = line:match('"value":(.*),"hex":"')
      by_format[vector.format] = by_format[vector.format] or {}
      table.insert(by_format[vector.format], vector)
    end
  end
  return by_format
end

local function column(vectors, name)
  local values = {}
  for index, vector in ipairs(vectors) do
    values[index] = vector[name]
  end
  return values
end

describe("the fixed formats' vectors", function()
  if not shell.succeeds("test -d " .. VECTORS) then return pending("are not here") end

  for format, vectors in pairs(read_vectors()) do
    it("encode as " .. format, function()
      local valid = {}
      for _, vector in ipairs(vectors) do
        if vector.value and not vector.decode_only then
          valid[#valid + 1] = vector
          assert.equal(vector.hex, lines.hex(formats.encode(format, as_lua(format, vector.value))))
        end
      end
      assert.is_true(#valid > 0)
      assert.same(column(valid, "hex"), lines.answers({ "encode", format }, column(valid, "text")))
    end)

    if format ~= "peer_checksum" then
      it("decode as " .. format .. ", or are refused", function()
        local answers = lines.answers({ "decode", format }, column(vectors, "hex"))
        for index, vector in ipairs(vectors) do
          local value, cause = formats.decode(format, lines.bytes(vector.hex))
          if vector.error then
            assert.is_nil(value, vector.why)
            assert.equal("error: " .. cause, answers[index])
          else
            assert.same(lines.exact(as_lua(format, decoded(vector))), lines.exact(value))
            assert.same(lines.exact(decoded(vector)), lines.exact((json.decode(answers[index]))))
          end
        end
      end)
    end
  end
end)
