-- Formats figures, and lays out tables of them for a terminal.
local native = require("cli.native")
local portable = require("cli.support.portable")

local text_table = {}

---@class TextTable
---@field labels integer how many of the first columns hold words, and so are set to the left
---@field [integer] string[] rows, the headings first

---Three significant digits, or a whole number with its thousands marked.
---@param value? number
---@return string
function text_table.number(value)
  if not value then return "-" end
  if math.abs(value) < 99.95 then return portable.format("%.3g", value) end
  return (portable.format("%.0f", value):reverse():gsub("%d%d%d", "%0,"):reverse():gsub("^(%-?),", "%1"))
end

---@param text string
---@return integer characters or bytes, if the text is not UTF-8
local function length(text) return native.find_invalid_utf8(text) and #text or #text:gsub("[\128-\191]", "") end

---@param rows TextTable
---@return string
function text_table.text(rows)
  local widths, lines = {}, {}
  for _, row in ipairs(rows) do
    for column, cell in ipairs(row) do
      widths[column] = math.max(widths[column] or 0, length(cell))
    end
  end
  for index, row in ipairs(rows) do
    local cells = {}
    for column, cell in ipairs(row) do
      local text, padding = cell:gsub("%c", " "), (" "):rep(widths[column] - length(cell))
      cells[column] = column <= rows.labels and text .. padding or padding .. text
    end
    lines[index] = table.concat(cells, "  "):gsub(" +$", "") .. "\n"
  end
  return table.concat(lines)
end

return text_table
