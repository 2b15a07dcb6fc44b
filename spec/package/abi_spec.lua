-- Programs that were compiled against an earlier release with the same soname must keep working with this one.
local Folder = require("spec.support.folder")
local shell = require("spec.support.shell")

local LIST = "spec/package/abi.txt"

-- These have no `size`, but the library hands each out singly, by pointer.
local MAY_GROW = [[ tl_admission tl_animation tl_animation_buffer_stats tl_client_info tl_client_stats tl_conflict
  tl_event tl_explanation tl_host_stats tl_note tl_peer_counts tl_peer_event tl_recording_info tl_snapshot tl_state ]]

-- A C program that prints the headers as the list has them.
local function printer(headers)
  local code = { '#include <stdio.h>\n#include "tidelock/tidelock.h"\nint main(void) {' }
  local function put(format, values) code[#code + 1] = ('printf("%s", %s);'):format(format, values) end
  for name in headers:gmatch("#define (TL_[%w_]+) %d+\n") do
    put("\\n" .. name .. " %d", name)
  end
  for sort, type_name, body in headers:gmatch("typedef (%a+) (tl_[%w_]+) (%b{})") do
    put("\\n" .. type_name .. " %zu", "sizeof(" .. type_name .. ")")
    for name in body:gmatch("TL_[%w_]+") do
      if sort == "enum" then put(" " .. name .. "=%d", name) end
    end
    -- A union counts as one member, and a callback loses its parameters.
    local members = body:sub(2):gsub("%b{}", ""):gsub("%(%*([%w_]+)%)%b()", "%1"):gsub("%b[]", "")
    for name in (sort == "struct" and members or ""):gmatch("([%w_]+)[,;]") do
      put(
        " " .. name .. "@%zu+%zu",
        ("offsetof(%s, %s), sizeof(((%s *)0)->%s)"):format(type_name, name, type_name, name)
      )
    end
  end
  return table.concat(code, "\n") .. "\n}\n"
end

local function present_lines()
  local headers = shell.output("cc -E -P -dD -Icore/include core/include/tidelock/tidelock.h")
  local folder = Folder.new()
  local source = shell.quote(folder:write("layouts.c", printer(headers)))
  local output = shell.output(("cc -Icore/include %s -o %s.out && %s.out"):format(source, source, source))
  folder:remove()
  local lines = {}
  for line, name in output:gmatch("\n((%S+)[^\n]*)") do
    lines[name] = line
  end
  return lines
end

-- Why a program built on the line `old` would break with `new`, if it would.
local function fault(old, new)
  if not new then return "is gone" end
  local name, old_size, old_members = old:match("^(%S+) (%d+)(.*)")
  local new_size, new_members = new:match("^%S+ (%d+)(.*)")
  if old == new then return nil end
  if (new_members .. " "):sub(1, #old_members + 1) ~= old_members .. " " then return "has changed" end
  local offset = new_members:sub(#old_members + 1):match("@(%d+)")
  if not offset then return new_size ~= old_size and "has changed" or nil end
  if not old_members:find("^ size@0") and not MAY_GROW:find("%s" .. name .. "%s") then return "cannot grow" end
  if tonumber(offset) < tonumber(old_size) then return "has a new member in its old padding" end
end

describe("the public structs, enums and constants", function()
  it("are seen to break", function()
    local old = "tl_options 16 size@0+8 on@8+1"
    assert.is_nil(fault(old, "tl_options 24 size@0+8 on@8+1 more@16+8"))
    assert.matches("padding", fault(old, old .. " more@12+4"))
    assert.matches("changed", fault(old, "tl_options 24 size@0+8 on@8+16"))
    assert.matches("cannot grow", fault("tl_item 4 a@0+4", "tl_item 8 a@0+4 b@4+4"))
    assert.matches("changed", fault("tl_enum 4 A=0 B=1", "tl_enum 4 A=0 C=1 B=2"))
    assert.matches("changed", fault("TL_MAX 8", "TL_MAX 9"))
  end)

  it("are as the list has them, but for growth at the end", function()
    if shell.output("getconf LONG_BIT") ~= "64\n" then return pending("the list is for 64-bit systems") end
    local present, listed, faults = present_lines(), {}, {}
    for line in io.lines(LIST) do
      local name = line:match("^[%w_]+")
      local cause = name and fault(line, present[name])
      if cause then faults[#faults + 1] = ("%s %s, and programs built on it would break"):format(name, cause) end
      listed[line] = true
    end
    for _, line in pairs(present) do
      if not listed[line] then
        faults[#faults + 1] = ("to promise this for good, add it to %s: %s"):format(LIST, line)
      end
    end
    table.sort(faults)
    assert(not faults[1], table.concat(faults, "\n"))
  end)
end)
