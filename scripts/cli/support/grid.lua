-- Tables of figures, for a terminal.
local portable = require("cli.support.portable")
local unicode = require("cli.support.unicode")

local grid = {}

---@class Grid
---@field labels integer how many of the first columns hold words, and so are set to the left
---@field [integer] string[] rows, the headings first

---Three significant digits, or a whole number with its thousands marked.
---@param value? number
---@return string
function grid.number(value)
  if not value then return "-" end
  if math.abs(value) < 99.95 then return portable.format("%.3g", value) end
  return (portable.format("%.0f", value):reverse():gsub("%d%d%d", "%0,"):reverse():gsub("^(%-?),", "%1"))
end

---@param rows Grid
---@return string
function grid.text(rows)
  local widths, lines = {}, {}
  for _, row in ipairs(rows) do
    for column, cell in ipairs(row) do
      widths[column] = math.max(widths[column] or 0, unicode.length(cell))
    end
  end
  for index, row in ipairs(rows) do
    local cells = {}
    for column, cell in ipairs(row) do
      local text, padding = cell:gsub("%c", " "), (" "):rep(widths[column] - unicode.length(cell))
      cells[column] = column <= rows.labels and text .. padding or padding .. text
    end
    lines[index] = table.concat(cells, "  "):gsub(" +$", "") .. "\n"
  end
  return table.concat(lines)
end

return grid
