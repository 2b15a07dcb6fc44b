-- `tidelock encode`: turns lines of JSON into lines of hex in a fixed format.
local native = require("cli.native")
local transcode = require("cli.support.transcode")

---@type Command
return {
  summary = "Turns each line of JSON on standard input into a line of hex, in a fixed format",
  operand = "FORMAT",
  note = transcode.formats,
  options = transcode.options(),
  run = function(values) transcode.run(native.encode_line, values, true) end,
}
