local pages = require("spec.docs.support.pages")
local shell = require("spec.support.shell")

local function has_heading(path, anchor)
  for heading in ("\n" .. pages.read(path)):gmatch("\n#+ ([^\n]+)") do
    if heading:lower():gsub("[^%w _-]", ""):gsub(" ", "-") == anchor then return true end
  end
  return false
end

describe("the manual", function()
  it("links only to files and headings that exist", function()
    local broken = {}
    for path in pages.paths() do
      for target, anchor in pages.read(path):gsub("```.-```", ""):gmatch("%]%(([^:#)]*)#?([^:)]*)%)") do
        local file = target == "" and path or (path:match(".*/") or "") .. target
        if not shell.succeeds("test -e " .. shell.quote(file)) or anchor ~= "" and not has_heading(file, anchor) then
          broken[#broken + 1] = ("%s: %s#%s"):format(path, target, anchor)
        end
      end
    end
    assert.same({}, broken)
  end)

  it("lists every page in the README", function()
    local readme = pages.read("README.md")
    for path in pages.paths() do
      assert(path == "README.md" or readme:find("](" .. path .. ")", 1, true), path)
    end
  end)
end)
