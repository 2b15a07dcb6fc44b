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

local ranks = {}
for at, folder in files.read("docs/architecture.md"):gmatch("\n()| `([%w/]+)` |") do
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
    local name, section = line:match("^(%a[^%s|]*).*|(%S+)%s*$")
    if name and sources[source] then symbols[#symbols + 1] = { name = name, section = section, source = source } end
  end
  assert(#symbols > 1000, "nm could not read the build's objects")
  return symbols
end

local function is_writable(section)
  return section == "*COM*" or section:find("^%.t?bss") or section:find("^%.t?data") and not section:find("%.rel%.ro")
end

describe("the layout", function()
  local symbols, faults
  setup(function() symbols = read_symbols() end)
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
    local homes = {}
    for _, symbol in ipairs(symbols) do
      if symbol.name:find("^tl_") and symbol.section ~= "*UND*" then homes[symbol.name] = symbol.source end
    end
    for _, symbol in ipairs(symbols) do
      local home = symbol.section == "*UND*" and homes[symbol.name]
      if home and rank_of(symbol.source) < rank_of(home) then blame(symbol.source, "uses", symbol.name, "of", home) end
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
