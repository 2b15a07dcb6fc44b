-- A short trace of people who weave about, each further from the first, as CSV.
return function(seconds)
  local rows = { "time,id,x,y,yaw" }
  for tick = 0, seconds * 20 do
    local time = tick / 20
    for id = 1, 6 do
      local x, y = 8 * id + 3 * math.sin(time * (1 + id / 4)), 2 * math.cos(time * 2.3 + id)
      rows[#rows + 1] = ("%.2f,%d,%.3f,%.3f,%.1f"):format(time, id, x, y, 180 + 120 * math.sin(time * 1.7 + id))
    end
  end
  return table.concat(rows, "\n")
end
