local Folder = require("spec.support.folder")
local command = require("spec.support.command")
local compat = require("spec.support.compat")

local PLAIN = "time,id,x,y,z,yaw\n0,1,0,5,0,90\n0,2,1.5,-2,0,0\n2,1,2.5,5,0,100\n2,2,1.5,-2,0,0\n"

local function utf16(text, format)
  return (
    text:gsub(
      "[^\128-\191][\128-\191]*",
      function(character) return compat.binary.pack(format, compat.utf8.codepoint(character)) end
    )
  )
end

describe("tidelock sim", function()
  local folder
  before_each(function() folder = Folder.new() end)
  after_each(function() folder:remove() end)

  local function drawn(trace, ...)
    command.output({ "sim", "--trace", folder:write("trace.csv", trace), "--dump", folder.path .. "/dump.csv", ... })
    return folder:read("dump.csv")
  end

  it("dumps what the client drew", function()
    local dump, rows = drawn(PLAIN), 0
    assert.matches("^now,time,id,x,y,z,yaw\n", dump)
    for time, x, y in dump:gmatch("\n[^,]+,([%d.]+),1,([^,]+),([^,]+)") do
      assert.near(1.25 * time, tonumber(x), 0.02)
      assert.equal(5, tonumber(y))
      rows = rows + 1
    end
    assert.near(115, rows, 6)
  end)

  it("draws the same for the same seed only", function()
    local function lossy(seed) return drawn(PLAIN, "--latency", 0.05, "--loss", 0.2, "--seed", seed) end
    assert.equal(lossy(7), lossy(7))
    assert.not_equal(lossy(7), lossy(8))
  end)

  it("takes names as ids, sees from one, and quotes them where needed", function()
    local trace = 'time,id,x,y\n0,"Lee, ""Ace""",0,0\n1,"Lee, ""Ace""",1,0\n0,Far,500,0\n1,Far,500,0\n'
    local dump = drawn(trace, "--viewer", 'Lee, "Ace"', "--policy", "scripts/policies/default.lua")
    assert.matches(',"Lee, ""Ace""",0.', dump, 1, true)
    assert.is_nil(dump:find("Far"))
  end)

  it(
    "takes an id that starts with a dash",
    function() assert.matches(",%-5,0%.", drawn("time,id,x,y\n0,-5,0,0\n1,-5,1,0\n", "--viewer", -5)) end
  )

  it("rounds a tie to even, on either Lua", function()
    local trace = folder:write("trace.csv", "time,id,x,y\n0,1,0,0\n10.24,1,0,0\n")
    assert.equal(10.25, command.figures({ "sim", "--trace", trace, "--json" }).seconds)
    assert.matches("^trace.csv: 10.2 s ", command.output({ "sim", "--trace", trace }))
  end)

  it("refuses an unknown viewer, a missing trace, and a dump over its input", function()
    local trace = folder:write("trace.csv", PLAIN)
    assert.equal('--viewer: the trace has no id "9"', command.refusal({ "sim", "--trace", trace, "--viewer", 9 }))
    assert.matches("No such file", command.refusal({ "sim", "--trace", trace .. ".absent" }))
    assert.matches("would overwrite an input", command.refusal({ "sim", "--trace", trace, "--dump", trace }))
    assert.equal(PLAIN, folder:read("trace.csv"))
  end)

  for form, trace in pairs({
    ["columns in any order and case, an extra one, and no z"] = "Yaw,note,Y,X,ID,Time (s)\n"
      .. "90,a,5,0,1,0\n0,,-2,1.5,2,0\n100,,5,2.5,1,2\n0,b,-2,1.5,2,2",
    ["unsorted and repeated rows"] = "time,id,x,y,yaw\n"
      .. "2,2,1.5,-2,0\n2,1,2.5,5,100\n0,2,1.5,-2,0\n0,1,0,5,90\n0,1,0,5,90",
    ["a byte order mark and CRLF"] = "\u{FEFF}" .. PLAIN:gsub("\n", "\r\n"),
    ["tabs"] = PLAIN:gsub(",", "\t"),
    ["runs of spaces"] = PLAIN:gsub(",", "   "):gsub("\n", " \n  "),
    ["misplaced quotes in another column"] = PLAIN:gsub("\n", ',"Ace" Lee,5" nail\n'),
    ["semicolons and decimal commas"] = PLAIN:gsub(",", ";"):gsub("%.", ","),
    ["a row of units"] = PLAIN:gsub("\n", "\n[s],,m,m,m,deg\n", 1),
    ["an empty z"] = PLAIN:gsub(",0,(%d+)\n", ",,%1\n"),
    ["quotes and spaces"] = PLAIN:gsub("[^,\n]+", ' "%0" '),
    ["a title and blank rows"] = 'Match 3, 5" pitch\n\n' .. PLAIN:gsub("\n", "\n\n,,,,,\n"),
  }) do
    it("reads a trace with " .. form, function() assert.equal(drawn(PLAIN), drawn(trace)) end)
  end

  it("says how to save a trace that is in UTF-16, and dumps nothing over it", function()
    for _, text in ipairs({ utf16("\u{FEFF}" .. PLAIN, "<I2"), utf16(PLAIN, "<I2"), utf16(PLAIN, ">I2") }) do
      local path = folder:write("wide.csv", text)
      assert.matches(
        "wide.csv: the file is UTF%-16 .*save it as CSV in UTF%-8",
        command.refusal({ "sim", "--trace", path })
      )
      local dump = { "sim", "--trace", folder:write("trace.csv", PLAIN), "--dump", path }
      assert.matches("which is not a dump", command.refusal(dump))
    end
  end)

  for cause, trace in pairs({
    ["1: no header"] = "",
    ['2: the header has no column "y"'] = "Title\ntime,id,x\n0,1,2\n",
    ['1: columns 3 and 5 are both "x"'] = "time,id,x,y,X\n",
    ['1: column "time (ms)" must be in seconds'] = "time (ms),id,x,y\n",
    ['2: column 1 ("time"): the unit must be seconds, not "ms"'] = "time,id,x,y\nms,,m,m\n0,1,0,0\n",
    ['2: column 5 ("z"): the value is missing'] = "time,id,x,y,z\n0,1,0,0,\n1,1,0,0,2\n",
    ["1: there are no rows"] = "time,id,x,y\n",
    ['3: column 4 ("y"): the value is missing'] = "time,id,x,y\n\n0,1,2\n",
    ['4: column 3 ("x"): "NaN" is not a plain number'] = 'time,id,x,y\n0,"a\nb",0,0\n0,1,NaN,0\n',
    ['2: column 3 ("x"): 1e300 is out of range'] = "time,id,x,y\n0,1,1e300,0\n",
    ["2: the row has 5 cells, but the header has 4"] = "time,id,x,y\n0,1,2,5,3\n",
    ["2: a quote is never closed"] = 'time,id,x,y\n0,"a,0,0\n',
    ['2: column 3 ("x"): "1,234" could be a fraction or thousands'] = 'time,id,x,y\n0,1,"1,234",0\n',
    ['2: column 3 ("x"): "1,5" has a comma, but "1.234" on line 3'] = "time;id;x;y\n0;1;1,5;0\n1;1;1.234;0\n",
    ['3: column 4 ("y"): id "1" has another value at this time, on line 2'] = "time,id,x,y\n0,1,0,0\n0,1,0,9\n",
    ['2: column 1 ("time"): nothing happens for 999999 seconds after line 3'] = "time,id,x,y\n1e6,1,0,0\n1,1,0,0\n",
  }) do
    it("refuses a trace, saying " .. cause, function()
      local path = folder:write("trace.csv", trace)
      assert.matches(path .. ":" .. cause, command.refusal({ "sim", "--trace", path }), 1, true)
    end)
  end
end)
