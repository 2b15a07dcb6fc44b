-- Scripts that would never end, or not in time. Each is one line, with what its message must say if not "too long".
local IS_LUAJIT = require("spec.support.compat").IS_LUAJIT

local LONG = 'local a, b = ("1"):rep(1e5), ("1"):rep(1e5) '
local SPARSE = "local t = {} for i = 61, 0, -1 do t[2 ^ i] = 1 end "
local FALSE_LENGTH = "local t = setmetatable({}, { __len = function() return 2 ^ 40 end }) "
local SPIN = "local function spin() while true do end end "

---@type table<string, { [1]: string, [2]: string? }>
local runaways = {
  ["a loop"] = { "while true do end" },
  ["a goto"] = { "::again:: goto again" },
  ["tail calls"] = { "local function f() return f() end f()" },
  ["a loop in pcall"] = { SPIN .. "while true do pcall(spin) end" },
  ["a loop in pcall that is not retried"] = { SPIN .. "pcall(spin)" },
  ["pcall of pcall"] = { "local function f() pcall(f) pcall(f) end f()" },
  ["a looping xpcall handler"] = { SPIN .. "xpcall(error, spin)" },
  ["a looping handler of a loop"] = { SPIN .. "xpcall(spin, spin)" },
  ["a finalizer"] = { SPIN .. "setmetatable({}, { __gc = spin })", "__gc is not available" },
  ["a finalizer added later"] = { SPIN .. "local m = {} setmetatable({}, m) m.__gc = spin spin()" },
  ["__close"] = { SPIN .. "setmetatable({}, { __close = spin })", "__close is not available" },
  ["a coroutine"] = { SPIN .. "_G.coroutine.wrap(spin)()", '"coroutine" is not available' },
  ["weak tables"] = { 'setmetatable({}, { __mode = "k" })', "__mode is not available" },
  ["a chain of __call"] = { "setmetatable({}, { __call = {} })()", "__call must be a function" },
  ["a chain of __index"] = {
    "local t = {} for _ = 1, 150 do t = setmetatable({}, { __index = t }) end while not t.x do end",
  },
  ["an error with __tostring"] = { SPIN .. "error(setmetatable({}, { __tostring = spin }))", "no message" },
  ["a looping __tostring"] = { SPIN .. 'string.format("%s", setmetatable({}, { __tostring = spin }))' },
  ["insert with a false __len"] = { FALSE_LENGTH .. "table.insert(t, 1, 1)", "not a plain list" },
  ["remove with a false __len"] = { FALSE_LENGTH .. "table.remove(t, 1)", "not a plain list" },
  ["sort with a false __len"] = { FALSE_LENGTH .. "table.sort(t)" },
  ["insert into a sparse list"] = { SPARSE .. "while true do table.insert(t, 1, 1) end" },
  ["insert at the front"] = { "local t = {} while true do table.insert(t, 1, 1) end" },
  ["a huge move"] = { "table.move({}, 1, 2 ^ 52, 2)" },
  ["a huge concat"] = { 'table.concat(setmetatable({}, { __index = type }), "", 1, 2 ^ 60)' },
  ["a huge unpack"] = { "while true do table.unpack({}, 1, 7000) end" },
  ["sorting"] = { "local t = {} for i = 1, 5000 do t[i] = -i end while true do table.sort(t) end" },
  ["a looping comparison"] = { SPIN .. "table.sort({ 1, 2 }, spin)" },
  ["pairs"] = { 'local t = {} for i = 1, 2000 do t["k" .. i] = i end while true do pairs(t) end' },
  ["next on an emptied table"] = {
    "local t = {} for i = 1, 1e4 do t[-i] = 1 end for i = 1, 1e4 do t[-i] = nil end while not next(t) do end",
  },
  ["endless ipairs"] = { "for _ in ipairs(setmetatable({}, { __index = type })) do end" },
  ["a backtracking find"] = { 'local _ = ("a"):rep(40):find(("a*"):rep(40) .. "b")' },
  ["a backtracking match"] = { 'string.match(("a"):rep(40), ("a?"):rep(40) .. ("a"):rep(40))' },
  ["a backtracking gsub"] = { 'string.gsub(("a"):rep(999), ".-.-.-.-b", "")' },
  ["a backtracking gmatch"] = { 'for _ in ("a"):rep(999):gmatch(".*.*.*.*b") do end' },
  ["a huge plain find"] = { LONG .. 'a:find(b:sub(5e4) .. "2", 1, true)' },
  ["a huge balance"] = { 'local _ = ("("):rep(1e5):find("%b()")' },
  ["a huge set"] = { LONG .. 'a:find("[^" .. ("2"):rep(1e4) .. "]*x")' },
  ["a huge replacement"] = { LONG .. 'a:gsub("", ("%0"):rep(1e4))' },
  ["repeating nothing"] = { 'string.rep("", 2 ^ 60)' },
  ["repeating much"] = { 'local _ = ("x"):rep(2 ^ 30, "y")' },
  ["format"] = { 'while true do string.format("%99.99f", 1e308) end' },
  ["upper"] = { LONG .. "while true do a:upper() end" },
  ["large concatenation"] = { LONG .. "while true do local _ = a .. b end" },
  ["doubling a string"] = { 'local s = "x" while true do s = s .. s end', "the policy runs" },
  ["one huge concatenation"] = { 'local s = ("x"):rep(1e5) s = s' .. (" .. s"):rep(180), "out of memory" },
  ["equal long strings"] = { LONG .. "while a == b do end" },
  ["ordered long strings"] = { LONG .. "while a <= b do end" },
  ["ordered strings of zero bytes"] = { 'local a, b = ("\\0"):rep(1e5), ("\\0"):rep(1e5) while a <= b do end' },
  ["a long key"] = { LONG .. "local t = { [a] = 1 } while t[b] do end" },
  ["a huge tonumber"] = { LONG .. "while true do tonumber(a) end" },
  ["arithmetic on a long string"] = { 'local s = (" "):rep(1e5) .. 1 while s + 1 do end' },
  ["many arguments"] = { "local function f(...) return f(...) end f(table.unpack({}, 1, 7000))" },
  ["deep recursion"] = {
    "local function f() return 1 + f() end f()",
    IS_LUAJIT and "stack overflow" or "the policy runs",
  },
  ["deep recursion through C"] = { 'local function f() string.gsub("x", ".", f) end f()', "stack overflow" },
  ["__pairs that is pairs"] = { "pairs(setmetatable({}, { __pairs = pairs }))", "stack overflow" },
  ["__index that is the step of ipairs"] = {
    "local _ = setmetatable({}, { __index = ipairs({}) })[1]",
    "stack overflow",
  },
  ["a tail call to a library"] = { 'do return ("x"):rep(2 ^ 30) end' },
  ["hoarding"] = { "local t = {} while true do t[#t + 1] = {} end", "the policy runs" },
  ["garbage"] = { "while true do local _ = { {}, {} } end" },
}

local ONLY_IN_5_4 = {
  ["__close added later"] = {
    SPIN .. "local m = {} local t = setmetatable({}, m) m.__close = spin local x <close> = t",
    "non-closable",
  },
  ["utf8.len"] = { LONG .. "while true do utf8.len(a) end" },
}

-- Each would have LuaJIT do other work than the sandbox has charged for.
local ONLY_IN_LUAJIT = {
  ["a pattern that a zero byte cuts short"] = {
    'string.find(("a"):rep(40) .. "$\\0", ("a*"):rep(40) .. "$\\0")',
    "write %z",
  },
  ["a gmatch from a position"] = { 'string.gmatch(("a"):rep(999), ".*.*.*.*b", 999)()', "takes no position" },
  ["a count that is 1 in 32 bits"] = { 'string.gsub(("a"):rep(999), ".-.-.-.-b", "", 1 - 2 ^ 32) while true do end' },
  ["a position that is 1 in 32 bits"] = { 'string.find(("a"):rep(999), ".-.-.-.-b", 1 + 2 ^ 32) while true do end' },
  ["__len that is sort"] = { "table.sort(setmetatable({}, { __len = table.sort }))", "stack overflow" },
  ["insert far below the front"] = { "table.insert({}, -2 ^ 31, 1)", "position out of bounds" },
  ["making one long string again"] = { 'local s = ("x"):rep(1e5) while true do s:sub(2) end' },
  ["recursion with large frames"] = {
    "local function f() local " .. ("a, "):rep(190) .. "b return 1 + f() end f()",
    "stack overflow",
  },
}

for name, runaway in pairs(IS_LUAJIT and ONLY_IN_LUAJIT or ONLY_IN_5_4) do
  runaways[name] = runaway
end

return runaways
