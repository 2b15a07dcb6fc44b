local Folder = require("spec.support.folder")
local Stage = require("spec.bindings.policy.support.stage")
local tl = require("tidelock")

describe("loading a policy", function()
  local folder
  setup(function() folder = Folder.new() end)
  teardown(function() folder:remove() end)

  -- Returns whether it loaded, and what it said.
  local function load(source)
    local lines = {}
    local host, message = tl.host({
      schema = Stage.SCHEMA,
      policy = folder:write("policy.lua", source),
      log = function(_, line) lines[#lines + 1] = line end,
    })
    if host then host:close() end
    return host ~= nil, ((message or table.concat(lines, "\n")):gsub(folder.path:gsub("%p", "%%%0") .. "/", ""))
  end

  local TEMPLATE = [[
-- A comment with { braces, and rat = 1
return {
  view = { radius = 100 }, --[=[ tiers = {
  ]=]
  tiers = {
    { name = "boss", kind = "boss", rate = 30, within = math.max(1, 2) },
    { name = "near",
      %s },
  },
}]]

  for member, message in pairs({
    ["rat = 60"] = 'unknown key "rat" (did you mean "rate"?)',
    ["Rate = 60"] = 'unknown key "Rate" (did you mean "rate"?)',
    ['rate = "60"'] = 'rate must be a number above 0, not "60"',
    ["rate = 0"] = "rate must be a number above 0, not 0",
    ["rate = 0 / 0"] = "rate must be a number above 0, not NaN",
    ["within = -1"] = "within must be a number, 0 or more, not -1",
    ["60"] = "60 needs a name, as in name = value",
    ['keep = "yes"'] = 'keep must be true, false or "live", not "yes"',
    ['kind = { "boss", "chset" }'] = 'unknown kind "chset" (did you mean "chest"?)',
    ['kind = "dragon"'] = 'unknown kind "dragon" (known: boss, chest, player, score)',
    ["tolerance = { postion = 1 }"] = 'unknown field "postion" (did you mean "position"?)',
    ["tolerance = { angel = 1 }"] = 'unknown field "angel" (did you mean "angle"?)',
    ["tolerance = 1"] = "tolerance must be a table, not 1",
    ["tolerance = { name = 1 }"] = '"name" is of type string, which cannot have a tolerance',
    ['immediate = { "helth" }'] = 'unknown field "helth" (did you mean "health"?)',
    ['when = { stance = "allert" }'] = 'unknown stance "allert" (did you mean "alert"?)',
    ["when = { stealthed = 1 }"] = "stealthed must be true or false, not 1",
    ["when = { health = { min = 5, max = 1 } }"] = "min is above max",
    ["when = { health = {} }"] = "health needs a value, a list of values, or a range such as { min = 1, max = 5 }",
    ["when = { position = 1 }"] = '"position" is of type position, which `when` cannot test',
  }) do
    it(
      "refuses a tier with " .. member,
      function() assert.same({ false, 'policy.lua:8: tier "near": ' .. message }, { load(TEMPLATE:format(member)) }) end
    )
  end

  for source, message in pairs({
    ["return {\n teirs = {} }"] = '2: unknown section "teirs" (did you mean "tiers"?)',
    ["\nreturn 5"] = "2: a policy must return a table, not 5",
    ["return {\n classify = 5 }"] = "2: classify must be a function, not 5",
    ["return { view = { radius = 5,\n box = { 1, 2 } } }"] = "2: view: give a radius or a box, not both",
    ["return { view = { kinds = {\n bos = {} } } }"] = '2: view: unknown kind "bos" (did you mean "boss"?)',
    ['return { tiers = { { name = "a" },\n { name = "a" } } }'] = '2: tier "a": another tier has this name',
    ["return { throttle = {\n budget = 10 } }"] = "2: throttle: budget must be a number from 200 to 1e+12, not 10",
    ["local t = { {},\n { keep = 1 } }\nreturn { tiers = t }"] = '2: tier 2: keep must be true, false or "live", not 1',
    ["local p = {}\np.view = {\n radius = true }\nreturn p"] = "3: view: radius must be a number above 0, not true",
  }) do
    it("says " .. message, function() assert.same({ false, "policy.lua:" .. message }, { load(source) }) end)
  end

  it("reports every mistake at once", function()
    local _, message = load("return {\n view = { radios = 1 },\n tiers = { { rate = false } } }")
    assert.matches("^policy.lua:2: view: unknown key[^\n]*\n%s*policy.lua:3: tier 1: rate must", message)
  end)

  it("takes a long policy, and finds a mistake at its end", function()
    local rows = ('  { item = "sword", damage = 12 }, -- a row of a designer\'s table\n'):rep(5000)
    local source = "local items = {\n" .. rows .. "}\nreturn { classify = function() return items[0] end, %s = {} }"
    assert.same({ true, "" }, { load(source:format("view")) })
    assert.same(
      { false, 'policy.lua:5003: unknown section "veiw" (did you mean "view"?)' },
      { load(source:format("veiw")) }
    )
  end)

  it("names the required file that holds the mistake", function()
    folder:write("bands.lua", "return {\n { rate = 1 },\n { rat = 1 } }")
    local _, message = load('return { tiers = require("bands") }')
    assert.equal('bands.lua:3: tier 2: unknown key "rat" (did you mean "rate"?)', message)
  end)

  for name, ending in pairs({ CRLF = "\r\n", CR = "\r" }) do
    it("takes a byte-order mark and " .. name .. ", and still counts lines", function()
      local function saved(member) return "\xEF\xBB\xBF" .. TEMPLATE:format(member):gsub("\n", ending) end
      assert.same({ true, "" }, { load(saved("rate = 60")) })
      assert.matches('^policy.lua:8: tier "near": unknown key "rat"', (select(2, load(saved("rat = 60")))))
    end)
  end

  for tiers, reason in pairs({
    ["{}, %s }"] = 'tier "tier 1" takes all that it would',
    ["{ within = 50 }, %s within = 20 }"] = 'tier "tier 1" takes all that it would',
    ["{ within = 100 }, %s }"] = 'tier "tier 1" takes all that is in view',
    ["{ when = { team = { min = 1 } } }, %s when = { team = { 2, 3 } } }"] = 'tier "tier 1" takes all that it would',
    ['%s kind = "chest", when = { team = 1 } }'] = "no kind has all the fields that it tests",
    ["{ within = 20 }, %s within = 50 }"] = false,
    ["{}, %s always = true }"] = false,
    ["{ owned = true }, %s }"] = false,
    ["{ when = { team = 1 } }, %s when = { team = { 1, 2 } } }"] = false,
  }) do
    it((reason and "warns of " or "does not warn of ") .. tiers:format("{"), function()
      local source = "return { view = { radius = 100 }, tiers = { " .. tiers:format('\n{ name = "b",') .. " } }"
      local warning = reason and 'policy.lua:2: warning: tier "b": it can never match: ' .. reason or ""
      assert.same({ true, warning }, { load(source) })
    end)
  end
end)
