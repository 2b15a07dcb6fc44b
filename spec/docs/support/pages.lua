-- Reads the manual's pages.
local shell = require("spec.support.shell")

local pages = {}

function pages.read(path) return shell.output("cat " .. shell.quote(path)) end

function pages.paths() return shell.output("ls README.md docs/*.md"):gmatch("[^\n]+") end

-- Each has its `language`, `text` and `line`.
function pages.samples(path)
  local samples, open, number = {}, nil, 0
  for line in pages.read(path):gmatch("([^\n]*)\n") do
    number = number + 1
    local language = line:match("^```(%w*)$")
    if language and not open then
      open = { language = language, text = "", line = number }
    elseif language then
      samples[#samples + 1], open = open, nil
    elseif open then
      open.text = open.text .. line .. "\n"
    end
  end
  return samples
end

return pages
