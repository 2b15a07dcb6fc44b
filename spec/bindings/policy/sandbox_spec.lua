local RUNAWAYS = require("spec.bindings.policy.runaways")
local Scene = require("spec.support.scene")
local compat = require("spec.support.compat")
local tl = require("tidelock")

describe("the sandbox", function()
  local scene, path, id, avatar, client

  before_each(function()
    scene = Scene.new({ policy = "return {}" })
    path = scene.folder.path .. "/policy.lua"
    scene.host:close()
    scene.host = assert(tl.host({ schema = Scene.SCHEMA, policy = path, log = function() end }))
    scene.sim = tl.sim(scene.host, { seed = 1 })
    id = scene.host:spawn("unit", { health = 1 })
    avatar = scene.host:spawn("unit", {})
    client = scene:connect({ avatar = avatar, loss = 0 })
    scene:run(0.5)
  end)

  after_each(function() scene:close() end)

  local function refusal(source)
    scene.folder:write("policy.lua", source)
    local version, message = scene.host:reload()
    assert.is_nil(version)
    return message
  end

  local function assert_has(part, message) assert.matches(part, message, 1, true) end

  -- The text of what `body` returns in a policy, which can only get out as an error.
  local function evaluate(body)
    return refusal(('error("<<" .. tostring((function() %s end)()) .. ">>")'):format(body)):match("<<(.*)>>")
  end

  local function assert_replicating()
    scene.host:set(id, { health = 7 })
    scene:run(0.5)
    assert.equal(7, client:get(id).health)
  end

  -- The message with which a policy is rolled back, whose classify has `body` on line 2.
  local function failure_in_rule(body, preamble)
    scene:reload((preamble or "") .. "return { classify = function()\n" .. body .. "\nend }")
    assert_replicating()
    assert.equal(1, scene.host:policy_version())
    return scene.host:stats().policy_error
  end

  local names = {}
  for name in pairs(RUNAWAYS) do
    names[#names + 1] = name
  end
  table.sort(names)

  for _, name in ipairs(names) do
    local source, words = RUNAWAYS[name][1], RUNAWAYS[name][2] or "the policy runs too long"

    it("stops " .. name .. " while loading", function()
      local message = refusal("\n" .. source .. "\nreturn {}")
      assert_has(path .. ":2: ", message:match("[^\n]*"))
      assert_has(words, message)
      assert.equal(1, scene.host:policy_version())
      assert_replicating()
    end)

    it("stops " .. name .. " in a rule", function()
      local message = failure_in_rule(source)
      assert_has(path .. ":2: ", message:match("[^\n]*"))
      assert_has(words, message)
      assert_has("\n\t" .. path .. ":2: in ", message)
    end)
  end

  it("lets no rule set a global, old or new, or require a new file", function()
    assert_has(':2: a rule may not set the global "seen"', failure_in_rule("seen = true"))
    assert_has(':2: a rule may not set the global "math"', failure_in_rule("_G.math = nil"))
    scene.folder:write("late.lua", "return 1")
    assert_has(':2: a rule may not require "late"', failure_in_rule('require("late")'))
  end)

  -- 4,000 numbers to which LuaJIT gives one place in a table.
  local COLLIDING = [[local function key(i)
    local high = bit.lshift(0x3ff00000 + i, 1)
    return 1 + i / 2 ^ 20 + bit.bxor(high, bit.rol(high, 14)) % 2 ^ 32 / 2 ^ 52
  end
  local t, missing = {}, key(0)
  for i = 1, 4000 do t[key(i)] = true end ]]
  local LOOKUPS = "local t, k, _ = t, missing while true do " .. ("_ = t[k] "):rep(50) .. "end"

  it("falls back on the clock for work that fuel cannot see", function()
    local message = compat.IS_LUAJIT and failure_in_rule(LOOKUPS, COLLIDING)
      or failure_in_rule('local a = ("\\0"):rep(1e5) while a <= a do end')
    assert_has("stopped by the clock", message)
  end)

  it("stops a loop at the same step every time", function()
    local source = "local t = {} for i = 1, 1e9 do\n" .. ('t[i % 9] = { "k" .. i } pairs(t)\n'):rep(500) .. "end"
    local first = refusal(source)
    assert_has("runs too long\n", first)
    for _ = 1, 3 do
      assert.equal(first, refusal(source))
    end
  end)

  it(
    "stops a source that takes too long to parse",
    function() assert_has("runs too long", refusal("local a a = a" .. (" or a"):rep(200000))) end
  )

  it("limits the memory in use, and not the garbage", function()
    local fill = 'local s, t = ("x"):rep(1e4), {} for i = 1, 2000 do t[%s] = s .. i end return {}'
    assert_has(path .. ":1: the policy runs out of memory", refusal(fill:format("i")))
    scene:reload(fill:format("1"))
  end)

  it("says what is withheld, and what is undefined", function()
    for name in ("io os debug package load loadfile dofile collectgarbage rawset"):gmatch("%S+") do
      assert_has(('%s:1: "%s" is not available'):format(path, name), refusal("return " .. name))
    end
    assert_has(path .. ':1: undefined global "unknown"', refusal("return unknown"))
    assert.equal("nil", evaluate("return math.random or math.randomseed or string.dump"))
    assert.equal("3", evaluate("Count = 1 Count = Count + 2 return _G.Count"))
  end)

  it("refuses bytecode", function()
    assert_has("must be text", refusal(string.dump(function() end)))
  end)

  it("traces an error through the script's own calls, and no others", function()
    local expected = "@:2: no\n\t@:2: in function 'inner'\n\t@:4: in the file's main part"
    assert.equal(expected:gsub("@", path), refusal('local function inner()\nerror("no", 0)\nend\ninner()'))
    assert.equal(path .. ":2: unexpected symbol near '='", refusal("\n= 1"))
  end)

  it("keeps the checker out of the script's reach", function()
    assert.equal("false", evaluate('return getmetatable("") or getmetatable(_G)'))
    assert_has("protected", refusal("setmetatable(_G, {})"))
    local vandal = "for _, l in ipairs({ string, table, math }) do for k in pairs(l) do l[k] = error end end\n"
    assert_has('(did you mean "view"?)', refusal(vandal .. "return { veiw = {} }"))
  end)

  it("finds a mistake at the end of the largest policy", function()
    local filler = ("{ 1, 2, 3 }, -- padding\n"):rep(43000)
    assert_has(path .. ":43002: ", refusal("local _ = {\n" .. filler .. "} return { veiw = {} }"))
  end)

  it("goes through tables in the order of their keys", function()
    local t = 'local t, s = { "x", "y", b = 1, a = 1, ab = 1, [-1] = 1, [1.5] = 1, [true] = 1, [false] = 1 }, "" '
    for _, loop in ipairs({ "pairs(t)", "next, t" }) do
      local body = t .. "for k in " .. loop .. ' do s = s .. tostring(k) .. " " t[k], t.ab = nil end return s'
      assert.equal("false true -1 1 1.5 2 a b ", evaluate(body))
    end
    assert_has("its order would be random", refusal("pairs({ [{}] = 1 })"))
  end)

  it("sorts stably", function()
    local body = "local t = { 31, 12, 33, 14, 25, 16, 37 } table.sort(t, %s) return table.concat(t, ' ')"
    assert.equal("12 14 16 25 31 33 37", evaluate(body:format("nil")))
    assert.equal("31 33 37 25 12 14 16", evaluate(body:format("function(a, b) return a - a % 10 > b - b % 10 end")))
  end)

  it("shows no address", function()
    assert.equal("table function", evaluate('return tostring({}) .. (" %s"):format(type)'))
    assert_has("%p is not available", refusal('string.format("%5p", "")'))
    assert_has("no literal form", refusal('string.format("%q", {})'))
  end)

  it("gives what plain Lua gives", function()
    for _, body in ipairs({
      "return select(2, pcall(error, { 4 }))[1] + select(3, pcall(math.modf, 1.5))",
      'return select(2, xpcall(error, string.upper, "no", 0)) .. select(2, xpcall(math.max, error, 1, 5))',
      "local m = { __index = { a = 2 } } local t = setmetatable({}, m) return getmetatable(t) == m and t.a",
      "local s = {} setmetatable(setmetatable({}, {}), { __newindex = s }).a = 3 return s.a",
      'return setmetatable({}, { __tostring = function() return "me" end })',
      'return ("%5.1f%%|%-3s|%q"):format(2, true, "a") .. "10" + 1',
      'local s = "" for k, v in ("a=1, b=2"):gmatch("(%w+)=(%w+)") do s = s .. v .. k end return s',
      "local t = { 1, 2, 3 } table.insert(t, 1, table.remove(t)) return table.concat(table.move(t, 1, 2, 3), ',')",
    }) do
      assert.equal(tostring(assert(load(body))()), evaluate(body))
    end
  end)

  it("has 5.4's functions under either Lua", function()
    assert.equal(
      "3 1 nil",
      evaluate('local t = table.pack(1, nil, 3) return ("%s %s %s"):format(t.n, table.unpack(t, 1, 2))')
    )
    assert.equal("5", evaluate('return rawlen({ 1, 2 }) + rawlen("abc")'))
    assert.equal("true", evaluate("return math.atan(1, -1) == math.pi * 3 / 4 and math.atan(1) == math.pi / 4"))
    assert.equal("7", evaluate("for _, v in ipairs(setmetatable({}, { __index = { 7 } })) do return v end"))
    assert.equal("bc", evaluate('return ("abc"):sub(2, 2 ^ 40)'))
    assert.equal("1000000000000001", evaluate("return 1000000000000001"))
  end)

  it("names the function and the line of a bad argument", function()
    assert_has(path .. ":2: bad argument #1 to 'floor' (number expected, got table)", refusal("\nmath.floor({})"))
    assert_has(path .. ":2: bad argument #1 to 'remove' (table expected, got", refusal("\ntable.remove(1)"))
    assert_has(path .. ":2: bad argument #1 to 'len' (string expected, got table)", refusal("\nstring.len({})"))
    assert_has(path .. ":2: bad argument #1 to ", failure_in_rule("return math.floor({})"))
    assert_has(path .. ":2: no\n", failure_in_rule('return error("no")'))
  end)

  it("takes other bytes than ASCII in strings and comments alone", function()
    local texts = '"é\\"é" .. \'é"\' .. [==[é]]é]==] .. "é\\z\n é" --[=[ ]] é\n]=] -- é 1LL\n'
    assert.equal('é"éé"é]]ééé', evaluate("return " .. texts))
    assert_has(path .. ":4: unexpected symbol near '<\\195>'", refusal("local _ = " .. texts .. "é = 1"))
    assert_has(path .. ":1: unfinished string", refusal('local _ = "a\nlocal _ = "é"'))
    assert_has("a curly quote", refusal("return { tiers = { { name = “all” } } }"))
  end)

  it("has no number that is an FFI object, and skips no first line", function()
    for _, number in ipairs({ "1LL", "0x1ull", "2i", "1.I", "1e+1i" }) do
      assert_has(path .. ":2: malformed number near", refusal("\nreturn " .. number))
    end
    assert_has(path .. ":1: unexpected symbol near '#'", refusal("#'\nreturn 1LL"))
    assert.equal("1", evaluate("local x1i = 1 return x1i"))
  end)

  if compat.IS_LUAJIT then
    it("withholds what only LuaJIT has, but for bit", function()
      for name in ("ffi jit getfenv setfenv newproxy module gcinfo loadstring utf8"):gmatch("%S+") do
        assert_has(('%s:1: "%s" is not available'):format(path, name), refusal("return " .. name))
      end
      for name in ("ffi jit jit.util string.buffer table.new"):gmatch("%S+") do
        assert_has(path .. ":1: cannot require", refusal(("return require(%q)"):format(name)))
      end
      assert.equal("nil", evaluate('return table.foreach or table.maxn or ("").dump'))
      assert.equal("4", evaluate("return bit.band(6, 12)"))
    end)

    it("leaves the game's own state compiling, and without a hook", function()
      failure_in_rule("while true do end")
      tl.run(0)
      assert.is_true((require("jit").status()))
      assert.is_nil(debug.gethook())
    end)

    it("names the line of a stack overflow, whatever room that leaves for the handler", function()
      for locals = 50, 60 do
        local source = "local function f() local " .. ("a, "):rep(locals) .. "b return 1 + f() end f()"
        assert_has(path .. ":1: stack overflow", refusal(source))
      end
    end)

    it("refuses a bound that may have lost digits", function()
      local source = 'return { tiers = { { name = "all", when = { health = 9007199254740993 } } } }'
      assert_has("9007199254740992 may have lost digits", refusal(source))
    end)
  else
    it("has utf8", function()
      local body = 'local s = "" for _, c in utf8.codes("añ") do s = s .. c end return s .. utf8.len("añ")'
      assert.equal("972412ñ", evaluate(body .. " .. utf8.char(241)"))
    end)
  end

  it("matches random patterns as plain Lua does", function()
    local parts = { "a", "b", ".", "%a", "%S", "[ab]", "[^]a]", "[a-c%d]", "*", "+", "-", "?", "^", "$", "()", "%bab" }
    for _ = 1, 20 do
      local calls = {}
      for index = 1, 20 do
        local pattern = math.random(4) == 1 and "%f[a]" or ""
        for _ = 1, math.random(5) do
          pattern = pattern .. parts[math.random(#parts)]
        end
        calls[index] = ('string.gsub("aab 1]bab", %q, "_") .. (string.find("ab-a", %q, -3) or 0)'):format(
          pattern,
          pattern
        )
      end
      local body = "return " .. table.concat(calls, " .. ")
      assert.equal(assert(load(body))(), evaluate(body))
    end
  end)
end)
