-- Closes what a spec opened, however the spec ends. A file that calls `later` gives `now` to after_each.
local closing, open = {}, {}

-- Returns its arguments.
function closing.later(object, ...)
  open[#open + 1] = assert(object, ...)
  return object, ...
end

function closing.now()
  while open[1] do
    table.remove(open):close()
  end
end

return closing
