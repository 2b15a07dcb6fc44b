-- Splits delimited text into cells, and quotes a cell for writing.
local csv = {}

---@param text string
---@return string
local function trim(text) return text:match("^%s*(.*%S)", text:find("%S") or #text + 1) or "" end

---@param text string
---@param at integer just after the opening quote
---@return string? cell nil if the quote never closes
---@return integer after
local function read_quoted(text, at)
  local close = text:find('"', at, true)
  while close and text:sub(close + 1, close + 1) == '"' do
    close = text:find('"', close + 2, true)
  end
  if not close then return nil, at end
  return text:sub(at, close - 1):gsub('""', '"'), close + 1
end

---Iterates over rows, giving the line on which each starts and its trimmed cells; a row whose quote never closes has no
---cells, and is the last. A space as the delimiter stands for any run of spaces.
---@param text string with plain line feeds
---@param delimiter string
---@return fun(): integer?, string[]?
function csv.rows(text, delimiter)
  local at, line, plain = 1, 1, ("^([^%s\n]*)(.?)()"):format(delimiter)
  return function()
    if at > #text then return nil end
    local first_line, cells = line, {}
    repeat
      at = text:match("^ *()", at)
      local quoted = "" ---@type string?
      if text:sub(at, at) == '"' then
        quoted, at = read_quoted(text, at + 1)
        if not quoted then
          at = #text + 1
          return first_line, nil
        end
        line = line + select(2, quoted:gsub("\n", ""))
      end
      local rest, ending, after = text:match(plain, at)
      cells[#cells + 1], at = trim(quoted .. rest), after
    until ending ~= delimiter
    line = line + 1
    return first_line, cells
  end
end

---@param cell string
---@return string
function csv.quote(cell) return cell:find('[,"\n]') and '"' .. cell:gsub('"', '""') .. '"' or cell end

return csv
