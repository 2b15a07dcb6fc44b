-- Counts the lines of a source in place, whatever its line endings.

---@param source string
---@return fun(at: integer): integer line of that byte, which must not come before the last one asked for
return function(source)
  local line, line_end = 0, 0
  return function(at)
    while line_end < at do
      local _, stop = string.find(source, "^[^\r\n]*\r?\n?", line_end + 1)
      line, line_end = line + 1, stop < #source and stop or math.huge
    end
    return line
  end
end
