-- Holds the sources to the layout in docs/architecture.md, whose table of folders is the order that is checked.
local files = require("spec.support.files")
local shell = require("spec.support.shell")

-- None of these has Lua, a socket, a clock or a thread in it.
local CORE_HEADERS = {}
for name in
  ([[errno float inttypes math stdarg stdatomic stdbool stddef stdint stdio stdlib string jansson sodium
  sanitizer/asan_interface]]):gmatch("%S+")
do
  CORE_HEADERS[name .. ".h"] = true
end

-- All that code outside these two folders may include of them.
local INTERFACES = {
  ["core/server/"] = " server.h sink.h inspect.h animation/animator.h authority/authority.h authority/rewind.h ",
  ["bindings/host/"] = " plugin.h listen/listener.h backlog.h ",
}

local ranks = {}
for at, folder in files.read("docs/architecture.md"):gmatch("\n()| `([%w_/]+)` |") do
  ranks[folder] = at
end

local function rank_of(path)
  local folder = path
  repeat
    folder = assert(folder:match("^(.*)/"), "docs/architecture.md does not list the folder of " .. path)
  until ranks[folder]
  return ranks[folder]
end

local sources = {}
for path in shell.output("find core bindings -name '*.[ch]'"):gmatch("[^\n]+") do
  sources[path] = files.read(path)
end

local function find_header(includer, name)
  for _, folder in ipairs({ includer:match("^.*/"), "core/include/", "core/", "bindings/" }) do
    if sources[folder .. name] then return folder .. name end
  end
end

local function is_core(path) return path:find("^core/") ~= nil end

-- What the compiled sources define and use. An object may be left from a source that has since moved.
local function read_symbols()
  local symbols, source = {}, nil
  local listing =
    shell.output(("find %s/CMakeFiles -name '*.c.o' -exec nm -f sysv {} +"):format(shell.quote(shell.BUILD)))
  for line in listing:gmatch("[^\n]+") do
    source = line:match("^Symbols from .*%.dir/(.*)%.o:$") or source
    local name, class, section = line:match("^(%a[^%s|]*)%s*|[^|]*|%s*(%a).*|(%S+)%s*$")
    if name and sources[source] then
      symbols[#symbols + 1] = { name = name, section = section, source = source, is_global = class:find("[%ui]") }
    end
  end
  assert(#symbols > 1000, "nm could not read the build's objects")
  return symbols
end

-- For each source, the other sources whose functions or data it uses, each with one such name.
local function read_uses(symbols)
  local homes, uses = {}, {}
  for _, symbol in ipairs(symbols) do
    if symbol.is_global and symbol.section ~= "*UND*" then homes[symbol.name] = symbol.source end
    uses[symbol.source] = {}
  end
  for _, symbol in ipairs(symbols) do
    local home = symbol.section == "*UND*" and homes[symbol.name]
    if home and home ~= symbol.source then uses[symbol.source][home] = symbol.name end
  end
  return uses
end

-- One cycle for each edge that leads back into the path of a depth-first search.
local function find_cycles(uses)
  local cycles, path, places = {}, {}, {}
  local function visit(source)
    path[#path + 1] = source
    places[source] = #path
    for used in pairs(uses[source]) do
      if places[used] == nil then
        visit(used)
      elseif places[used] then
        cycles[#cycles + 1] = table.concat(path, " > ", places[used]) .. " > " .. used
      end
    end
    path[#path], places[source] = nil, false
  end
  for source in pairs(uses) do
    if places[source] == nil then visit(source) end
  end
  return cycles
end

local function without_comments(text) return (text:gsub("/%*.-%*/", "")) end

-- The names of the structs, unions and enums that a source defines, and of its other typedefs.
local function type_names(text)
  local names = {}
  text = without_comments(text)
  for sort, name in text:gmatch("(%l+) ([%w_]+) {") do
    if sort == "struct" or sort == "union" or sort == "enum" then names[name] = true end
  end
  for declaration in text:gsub("%b{}", "{}"):gmatch("\ntypedef ([^;]*);") do
    local is_forward = declaration:find("^struct [%w_]+ [%w_]+$")
    local name = declaration:match("([%w_]+)%)?%b()$") or declaration:match("([%w_]+)%b[]$")
    if not is_forward then names[name or declaration:match("[%w_]+$")] = true end
  end
  return names
end

local function is_writable(section)
  return section == "*COM*" or section:find("^%.t?bss") or section:find("^%.t?data") and not section:find("%.rel%.ro")
end

describe("the layout", function()
  local symbols, uses, faults
  setup(function()
    symbols = read_symbols()
    uses = read_uses(symbols)
  end)
  before_each(function() faults = {} end)

  local function blame(...) faults[#faults + 1] = table.concat({ ... }, " ") end

  it("has no include of a later folder", function()
    for path, text in pairs(sources) do
      for name in text:gmatch('#include ["<](.-)[">]') do
        local header = find_header(path, name)
        if rank_of(path) < rank_of(header or path) then blame(path, "includes", header) end
      end
    end
    assert.same({}, faults)
  end)

  it("has no call into a later folder, which a public header would allow", function()
    for source, used in pairs(uses) do
      for home, name in pairs(used) do
        if rank_of(source) < rank_of(home) then blame(source, "uses", name, "of", home) end
      end
    end
    assert.same({}, faults)
  end)

  it("has no cycle of calls between files", function()
    assert.equal(1, #find_cycles({ a = { b = true }, b = { c = true }, c = { a = true }, d = { a = true } }))
    assert.same({}, find_cycles(uses))
  end)

  it("shows the server and the host to others only through their interfaces", function()
    for path, text in pairs(sources) do
      for name in text:gmatch('#include "(.-)"') do
        local header = find_header(path, name) or ""
        for folder, allowed in pairs(INTERFACES) do
          local part = header:match("^" .. folder .. "(.*)")
          local own_part = path:match("^" .. folder .. "(.*)")
          local is_inside = own_part and not allowed:find(" " .. own_part .. " ", 1, true)
          if part and not is_inside and not allowed:find(" " .. part .. " ", 1, true) then
            blame(path, "includes", header)
          end
        end
      end
    end
    assert.same({}, faults)
  end)

  it("gives each type a name of its own", function()
    local homes = {}
    for path, text in pairs(sources) do
      for name in pairs(type_names(text)) do
        if homes[name] then blame(name, "is in", homes[name], "and", path) end
        homes[name] = path
      end
    end
    assert.truthy(homes.tl_session and homes.tl_id and homes.tl_step)
    assert.same({}, faults)
  end)

  it("opens each header by saying what it is for", function()
    for path, text in pairs(sources) do
      if path:find("%.h$") and not text:find("^/%* %S") then blame(path) end
    end
    assert.same({}, faults)
  end)

  it("keeps what depends on the compiler in one header", function()
    for path, text in pairs(sources) do
      -- The public header must stand alone, so it marks its own exports.
      local is_exempt = path == "core/base/compiler.h" or path == "core/include/tidelock/types.h"
      for _, word in ipairs({ "__builtin", "__attribute__", "__atomic", "_Align", "__GNUC__", "__clang__" }) do
        if not is_exempt and without_comments(text):find(word, 1, true) then blame(path, "has", word) end
      end
    end
    assert.same({}, faults)
  end)

  it("keeps Lua, sockets and clocks out of the core", function()
    for path, text in pairs(sources) do
      for name in text:gmatch('#include ["<](.-)[">]') do
        if is_core(path) and not (CORE_HEADERS[name] or find_header(path, name)) then blame(path, "includes", name) end
      end
    end
    assert.same({}, faults)
  end)

  it("keeps variables that outlive a call out of the core", function()
    for _, symbol in ipairs(symbols) do
      if is_core(symbol.source) and is_writable(symbol.section) then blame(symbol.source, "has", symbol.name) end
    end
    assert.same({}, faults)
  end)
end)
