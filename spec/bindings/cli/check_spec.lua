local Folder = require("spec.support.folder")
local command = require("spec.support.command")

local GAME = [[
return { schema = {
  player = { position = "position", animation = "animation", level = "int", class = "string", stealthed = "bool",
    stats = { type = "map", of = "int" }, target = "ref", stance = { type = "enum", values = { "calm", "alert" } } },
  chest = { position = "position", gold = "int" },
} }]]

describe("tidelock check", function()
  local folder, game
  setup(function()
    folder = Folder.new()
    game = folder:write("game.lua", GAME)
  end)
  teardown(function() folder:remove() end)

  -- The findings without the policy's path, and the status.
  local function check(source, schema)
    local path, lines = folder:write("my 'policy':1: .lua", source), {}
    local result = command.run({ "check", path, schema and "--schema", schema })
    assert.equal("", result.stderr)
    for line in result.stdout:gmatch("[^\n]+") do
      lines[#lines + 1] = line:sub(1, #path) == path and line:sub(#path + 2) or line
    end
    assert.matches("^Found ", table.remove(lines))
    return lines, result.status
  end

  local function classify(body)
    return 'return { tiers = { { name = "near" } },\nclassify = function(entity, viewer, client)\n' .. body .. "\nend }"
  end

  it("lists hundreds of errors and the warnings with them, in the order of their lines", function()
    local rows = ('{ state = "wlak" },\n'):rep(300)
    local lines, status =
      check("return { tiers = { {},\n{} }, animation = { states = { walk = {} }, rules = {\n" .. rows .. "} } }", game)
    assert.equal(1, status)
    assert.equal(301, #lines)
    assert.equal('2: warning: tier 2: it can never match: tier "tier 1" takes all that it would', lines[1])
    assert.equal('302: error: animation: unknown state "wlak" (did you mean "walk"?)', lines[301])
  end)

  it("does not warn of what follows from an error", function()
    local lines = check("return { tiers = { { withn = 5 }, {} } }", game)
    assert.same({ '1: error: tier 1: unknown key "withn" (did you mean "within"?)' }, lines)
  end)

  for rules, shadowed in pairs({
    ['{ state = "idle" },\n{ faster_than = 1, state = "walk" }'] = true,
    ['{ faster_than = 1, state = "walk" },\n{ faster_than = 5, state = "run" }'] = true,
    ['{ when = { level = { max = 9 } }, state = "walk" },\n{ when = { level = 0 }, state = "death" }'] = true,
    ['{ faster_than = 5, state = "run" },\n{ faster_than = 1, state = "walk" }'] = false,
    ['{ faster_than = 0, state = "walk" },\n{ state = "idle" }'] = false,
    ['{ when = { stealthed = true }, state = "crouch" },\n{ faster_than = 5, state = "run" }'] = false,
  }) do
    it((shadowed and "warns" or "does not warn") .. " of the animation rules " .. rules:gsub("\n", " "), function()
      local warning = "2: warning: animation: rule 2 can never match: rule 1 takes all that it would"
      local source = "return { animation = { rules = { " .. rules .. " } } }"
      assert.same({ shadowed and warning or nil }, (check(source, game)))
      assert.same({ shadowed and warning or nil }, (check(source)))
    end)
  end

  it("passes with warnings alone", function() assert.equal(0, select(2, check("return { tiers = { {}, {} } }"))) end)

  it("takes any kind and field without a schema, and checks the rest", function()
    local source = [[return { view = { kinds = { dragon = { radius = -1 } } },
      tiers = { { kind = { "orc" }, when = { mood = "sad", hp = { min = 2, max = 1 } }, immediate = "hp" },
        { tolerance = { wings = 1, tail = "x" } } },
      animation = { kinds = { orc = { rules = { { when = { wet = true }, state = "swim" } } } } },
      writes = { cart = { fields = { "load" }, max_speed = 1, bounds = { load = { max = 1 } } } },
      conflicts = { kinds = { door = { fields = { open = "newest" } } } } }]]
    assert.same({
      "1: error: view: radius must be a number above 0, not -1",
      "2: error: tier 1: min is above max",
      '3: error: tier 2: tail must be a number, 0 or more, not "x"',
      '6: error: conflicts: unknown strategy "newest" (known: timestamp, priority, last_write)',
    }, (check(source)))
  end)

  for _, case in ipairs({
    {
      "if entity.stealthd then return false end",
      '3: error: it reads "stealthd", which no kind has (did you mean "stealthed"?)',
    },
    { 'if client.rol == "x" then return false end', '3: error: a client has no "rol" (did you mean "role"?)' },
    {
      'if client.role == "admin" and entity.level == 70 then\nreturn "nera" end',
      '4: error: classify: unknown tier "nera" (did you mean "near"?)',
    },
    {
      "if entity.level == 3 then return true end",
      "3: error: classify must return a tier's name, false or nil, not true",
    },
    {
      "if entity.level > 3 then return false end",
      '3: error: attempt to compare number with nil: kind "chest" has no "level"',
    },
    { "while true do end", "3: error: the policy runs too long" },
  }) do
    it("finds on samples: " .. case[2], function() assert.same({ case[2] }, (check(classify(case[1]), game))) end)
  end

  it(
    "lists each undefined global once, with the other problems",
    function()
      assert.same(
        {
          '1: error: undefined global "l00"',
          '2: error: undefined global "two"',
          '3: error: unknown section "veiw" (did you mean "view"?)',
          '4: error: undefined global "flase"',
        },
        (
          check(
            "return { view = { radius = l00 },\ntiers = { { rate = two } },\nveiw = 1,\n"
              .. "classify = function() return flase end }"
          )
        )
      )
    end
  )

  it("finds on samples a field that the source alone does not show", function()
    local lines = check(classify("for _, e in ipairs({ entity }) do if e.stealthd then return false end end"), game)
    assert.same({ '3: error: it reads "stealthd", which no kind has (did you mean "stealthed"?)' }, lines)
  end)

  it("finds an unknown tier without a schema", function()
    local lines = check(classify('if entity.kind == "orc" and entity.rage > 9 then return "nera" end'))
    assert.same({ '3: error: classify: unknown tier "nera" (did you mean "near"?)' }, lines)
  end)

  it("tries the other functions too", function()
    local source = [[return { throttle = function(link) if link.rtt > 0.5 then return { budgt = 500 } end end,
      animation = { states = { run = {} }, rules = function(entity) return entity.speed > 2 and "rnu" or nil end },
      writes = { chest = function(_, changes) return changes.glod == nil end },
      conflicts = { default = function(held, incoming) return held.tiem and held or incoming end } }]]
    assert.same({
      '1: error: throttle: unknown key "budgt" (did you mean "budget"?)',
      '2: error: animation: unknown state "rnu" (did you mean "run"?)',
      '3: error: it reads "glod", which no kind has (did you mean "gold"?)',
      '4: error: a contender has no "tiem" (did you mean "time"?)',
    }, (check(source, game)))
  end)

  for _, body in ipairs({
    "if viewer.level > 3 then return false end",
    'if entity.kind == "player" and entity.stats.luck > 3 then return false end',
    'if entity.kind == "player" then return entity.class end',
    'if entity.level then return ({ "near" })[entity.level]:lower() end',
    'if entity.gold then return "band" .. entity.gold end',
    "if ({ player = 1 })[client.role] > 1 then return false end",
    'if entity[client.role] or entity["slot" .. entity.layer] then return false end',
    "for _ = 1, (entity.level or 0) * 1e9 do end",
  }) do
    it("does not blame a policy for its samples: " .. body, function()
      assert.same({ {}, 0 }, { check(classify(body), game) })
      assert.same({ {}, 0 }, { check(classify(body)) })
    end)
  end

  for source, finding in pairs({
    ["\xFF\xFEr\0e\0"] = "^1: error: the file is saved as UTF%-16 .*save it as UTF%-8",
    ["\0r\0e"] = "^1: error: the file is saved as UTF%-16",
    ["\xEF\xBB\xBFreturn {\r\n tiers = { { name = “a” } } }"] = "^2: error: .*this line has a curly quote",
    ["return {\r tiers = { { name = \x93a\x94 } } }"] = "^2: error: .*this line has a curly quote",
    ["– note\nreturn {}"] = "^1: error: .*this line has a long dash",
    ["return\u{A0}{}"] = "^1: error: .*this line has a special space",
    ["return {\n view = {}\n tiers = {} }"] = "^3: error: '}' expected",
    ["\nlocal x = nil + 1"] = "^2: error: attempt to perform arithmetic",
  }) do
    it("says " .. finding, function()
      local lines, status = check(source)
      assert.same({ 1, 1 }, { #lines, status })
      assert.matches(finding, lines[1])
    end)
  end

  it("finds nothing in the stock policies and the arena's", function()
    for _, name in ipairs({ "default", "mmo", "shooter", "slow_link", "viewport" }) do
      assert.matches(
        "^Found no errors and no warnings",
        command.output({ "check", "scripts/policies/" .. name .. ".lua" })
      )
    end
    local arena = command.output({ "check", "examples/arena/policy.lua", "--schema", "examples/arena/game.lua" })
    assert.equal("Found no errors and no warnings.\n", arena)
  end)

  it("names a missing policy, and a game whose schema is wrong", function()
    assert.equal("missing argument 'POLICY' (see --help)", command.refusal({ "check" }))
    local result = command.run({ "check", "absent.lua" })
    assert.same({ 1, "absent.lua: error: No such file or directory" }, { result.status, result.stdout:match("[^\n]*") })
    local bad = folder:write("bad.lua", 'return { schema = { a = { b = "nit" } } }')
    assert.equal(
      bad .. ': schema: a.b: unknown type "nit" (did you mean "int"?)',
      command.refusal({ "check", "p.lua", "--schema", bad })
    )
  end)
end)
