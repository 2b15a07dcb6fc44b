-- `tidelock decode`: turns lines of hex in a fixed format into lines of JSON.
local native = require("cli.native")
local transcode = require("cli.support.transcode")

---@type Command
return {
  summary = "Turns each line of hex on standard input, in a fixed format, into a line of JSON",
  operand = "FORMAT",
  note = transcode.formats,
  options = transcode.options({ "--public-key HEX", "the key that peer_signed must carry" }),
  run = function(values) transcode.run(native.decode_line, values) end,
}
