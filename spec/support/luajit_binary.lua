-- string.pack and string.unpack for LuaJIT, with 8-byte integers as the module has them.
local narrow = require("compat53.string")
local word = require("spec.support.word")

local binary = { packsize = narrow.packsize }

local function as_is(bytes) return bytes end

-- The format with each such integer as plain bytes, and by the value's place, what puts those lowest first.
local function split(format)
  local orders, order, count = {}, as_is, 0
  local plain = format:gsub("%S%d*", function(option)
    if option:find("^[<=>]") then order = option == ">" and string.reverse or as_is end
    if option:find("^[<=>!xX]") then return option end
    count = count + 1
    orders[count] = (option:lower() == "i8" or option:lower() == "j") and order or nil
    return orders[count] and "c8" or option
  end)
  return plain, orders
end

function binary.pack(format, ...)
  local values, plain, orders = { ... }, split(format)
  for place, order in pairs(orders) do
    values[place] = order(word.to_bytes(word.of(values[place])))
  end
  return narrow.pack(plain, unpack(values))
end

function binary.unpack(format, bytes, at)
  local plain, orders = split(format)
  local values = { narrow.unpack(plain, bytes, at) }
  for place, order in pairs(orders) do
    values[place] = word.value(word.from_bytes(order(values[place])))
  end
  return unpack(values)
end

return binary
