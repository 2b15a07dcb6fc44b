-- Reads a file as a trace. It must give tracks that can be played, or an error that names the place.
package.loaded["cli.native"] = { csv_rows = rawget(_G, "csv_rows") }
local read_trace = require("cli.trace.reader")

return function(path)
  local is_read, tracks = pcall(read_trace, path)
  if not is_read then return assert(tostring(tracks):sub(1, #path + 1) == path .. ":", tracks) end
  assert(#tracks > 0)
  for _, track in ipairs(tracks) do
    assert(track.id ~= "" and #track.rows > 0)
    for index, row in ipairs(track.rows) do
      assert(index == 1 or track.rows[index - 1][1] < row[1], "times must rise")
      for column = 1, 5 do
        assert(math.abs(row[column]) <= 1e10, "numbers must be finite and in range")
      end
    end
  end
end
