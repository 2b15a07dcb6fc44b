local Fixture = require("spec.bindings.lua.support.fixture")
local shell = require("spec.support.shell")
local tl = require("tidelock")

-- Only a table's first column counts, so that a name in passing does not.
local function assert_listed(names, page)
  local cells, missing = {}, {}
  for line in io.lines(page) do
    cells[#cells + 1] = line:match("^| (.-) |")
  end
  local text = table.concat(cells, "\n")
  for _, name in ipairs(names) do
    if not text:find("`" .. name:gsub("%p", "%%%0") .. "[`({]") then missing[#missing + 1] = name end
  end
  assert(#names > 50, "too few names were read")
  assert.same({}, missing)
end

describe("the reference", function()
  it("for C has every exported function", function()
    local names = {}
    for name in shell.output("cat spec/package/symbols.txt"):gmatch("\n%a+ ([%w_]+)") do
      names[#names + 1] = name
    end
    assert_listed(names, "docs/c-api.md")
  end)

  it("for Lua has every function and method", function()
    local prefixes, names = { tl = "tl.", formats = "tl.formats.", animation_buffer = "buffer:" }, {}
    for _, call in ipairs(Fixture.CALLS) do
      names[#names + 1] = (prefixes[call.type] or call.type .. ":") .. call.name
    end
    local scenario = tl.scenario({ schema = { dot = { position = "position" } } })
    for name, member in pairs(scenario) do
      names[#names + 1] = (type(member) == "function" and "scenario:" or "scenario.") .. name
    end
    scenario.host:close()
    assert_listed(names, "docs/lua-api.md")
  end)
end)
