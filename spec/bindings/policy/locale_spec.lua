local Folder = require("spec.support.folder")
local shell = require("spec.support.shell")

-- One byte a letter, so that the classes of bytes differ too.
local LOCALE = "de_DE.ISO-8859-1"

local POLICY = [[
local function answers()
  local keys, sorted = {}, { "b", "A", "a", "Z" }
  for key in pairs({ b = 1, A = 1, a = 1, Z = 1 }) do keys[#keys + 1] = key end
  table.sort(sorted)
  return table.concat({
    table.concat(keys), table.concat(sorted), (next({ a = 1, Z = 1 })), tostring("Z" < "a"),
    tostring(0.5), 0.5 .. "", ("%.1f"):format(0.5), 0.5, tostring(tonumber("0.5")), tostring(tonumber("0,5")),
    tostring(("\228"):find("%a")), ("\228"):upper():byte(), ("\196"):lower():byte(),
  }, " ")
end
local at_load = answers()
return {
  view = { radius = 10.5 },
  classify = function() error("<" .. at_load .. "><" .. answers() .. ">") end,
}]]

local GAME = [[
package.cpath = arg[1] .. "/lua/?.so"
local tl, folder = require("tidelock"), arg[2]
assert(os.setlocale(arg[3]))
local function month() return os.date("!%B", 0) end
local function log(_, line) print(line:match("<.*>"), month()) end
local schema = { unit = { position = "position" } }
local host = assert(tl.host({ schema = schema, policy = folder .. "/policy.lua", log = log }))
local sim = tl.sim(host)
sim:connect({ avatar = host:spawn("unit", {}) })
for _ = 1, 30 do sim:step() end
host:close()
print((select(2, tl.host({ schema = schema, policy = folder .. "/wrong.lua" })):gsub("[^\t]*:1: ", "")), month())]]

describe("a policy in a program that has set a German locale", function()
  it("gives the same answers and messages, and leaves the program its locale", function()
    local folder = Folder.new()
    finally(function() folder:remove() end)
    local path = shell.quote(folder.path)
    shell.output(("localedef -i de_DE -f ISO-8859-1 %s/%s"):format(path, LOCALE))
    folder:write("policy.lua", POLICY)
    folder:write("wrong.lua", "return { rewind = { max = 5.5, a = 1, Z = 1 } }")
    folder:write("game.lua", GAME)
    local line = "LOCPATH=%s %s %s/game.lua %s %s %s"
    local output = shell.output(line:format(path, shell.LUA, path, shell.quote(shell.BUILD), path, LOCALE))
    local answers = "<AZab AZab Z true 0.5 0.5 0.5 0.5 0.5 nil nil 228 196>"
    assert.equal(
      table.concat({
        answers .. answers .. "\tJanuar",
        'rewind: unknown key "Z" (known: max)',
        '\trewind: unknown key "a" (known: max)',
        "\trewind: max must be a number from 0 to 5, not 5.5\tJanuar\n",
      }, "\n"),
      output
    )
  end)
end)
