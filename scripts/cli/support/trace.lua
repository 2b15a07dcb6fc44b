-- Reads a movement trace: CSV with the columns time, id, x, y, and perhaps z and yaw.

---@class Track
---@field id integer as in the file
---@field rows number[][] time, x, y, z, yaw; in order of time

local COLUMNS = { "time", "x", "y", "z", "yaw" }

---@param path string
---@return Track[] tracks in order of id
return function(path)
  local file = assert(io.open(path))
  local at, tracks, by_id = {}, {}, {}
  for name in file:read("l"):gmatch("[^,]+") do
    at[#at + 1], at[name] = name, #at + 1
  end
  for line in file:lines() do
    local cells, row = {}, {}
    for cell in line:gmatch("[^,]+") do
      cells[#cells + 1] = tonumber(cell)
    end
    for index, name in ipairs(COLUMNS) do
      row[index] = cells[at[name]] or 0
    end
    local id = cells[at.id]
    if not by_id[id] then
      by_id[id] = { id = id, rows = {} }
      tracks[#tracks + 1] = by_id[id]
    end
    table.insert(by_id[id].rows, row)
  end
  return tracks
end
