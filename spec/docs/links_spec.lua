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

  it("names only sources that exist, and functions that are in them", function()
    local broken, count = {}, 0
    for path in pages.paths() do
      for folder, rest in pages.read(path):gmatch("`(%l+)(/[%w_/.]+)`") do
        local is_source = folder == "core" or folder == "bindings" or folder == "scripts"
        if is_source and not shell.succeeds("test -e " .. folder .. rest) then broken[#broken + 1] = folder .. rest end
      end
      for name, file in pages.read(path):gmatch("`([%w_]+)` in `([%w_/]+%.[ch])`") do
        count = count + 1
        if not shell.succeeds(("grep -qw %s %s"):format(name, file)) then broken[#broken + 1] = name end
      end
    end
    assert.same({}, broken)
    assert.is_true(count > 0)
  end)

  it("lists every page in the README", function()
    local readme = pages.read("README.md")
    for path in pages.paths() do
      assert(path == "README.md" or readme:find("](" .. path .. ")", 1, true), path)
    end
  end)
end)
