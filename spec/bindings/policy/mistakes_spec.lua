local Folder = require("spec.support.folder")
local Scene = require("spec.support.scene")
local Stage = require("spec.bindings.policy.support.stage")
local closing = require("spec.support.closing")
local compat = require("spec.support.compat")
local tl = require("tidelock")

local SCHEMA = {
  player = {
    position = "position",
    pose = "animation",
    hiding = "bool",
    title = "string",
    stance = { type = "enum", values = { "calm", "alert" } },
    status = { type = "flags", values = { "wet", "burning" } },
    stats = { type = "map", of = "int" },
    mood = { type = "enum", values = { "glad" } },
  },
  wolf = { position = "position", stance = { type = "enum", values = { "hunting" } }, mood = "string" },
  chest = { gold = "int" },
}

-- The body is on line 2.
local function classify(body, preamble)
  return (preamble or "") .. " return { classify = function(entity, viewer, client)\n" .. body .. "\nend }"
end

describe("a typing mistake", function()
  local folder
  setup(function()
    folder = Folder.new()
    folder:write("ranges.lua", "return { near = 20, far = 90 }")
    folder:write(
      "rules.lua",
      "local M = {}\nfunction M.hides(e) return e.hidng end\nfunction M.id(e) return e.id end return M"
    )
    folder:write("rare.lua", "return function(x)\nif x then return flase end end")
    folder:write("broken.lua", "return { = undefined }")
  end)
  teardown(function() folder:remove() end)

  -- Why the host does not start, if it does not.
  local function refusal(source)
    local host, message = tl.host({ schema = SCHEMA, policy = folder:write("policy.lua", source) })
    if host then host:close() end
    return message and (message:match("[^\n]*"):gsub(folder.path:gsub("%p", "%%%0") .. "/", ""))
  end

  local HIDNG = 'it reads "hidng", which no kind has (did you mean "hiding"?)'
  local WLOF = 'unknown kind "wlof" (did you mean "wolf"?)'
  local IS_NIL = " is nil, as the table that it comes from has no "

  -- Each is on line 2 of the policy, unless another file is named.
  for _, case in ipairs({
    { "return { view = {\nradius = l00 } }", 'undefined global "l00"' },
    { "local FAST = 2 return { tiers = {\n{ rate = FSAT } } }", 'undefined global "FSAT" (did you mean "FAST"?)' },
    { "Limit = 2 return { view = {\nradius = limit } }", 'undefined global "limit" (did you mean "Limit"?)' },
    { "return { view = { radius = true and 5\nor l00 } }", 'undefined global "l00"' },
    { classify("if false then return entiy.id end"), 'undefined global "entiy" (did you mean "entity"?)' },
    { classify("do local own = 1 end return own"), 'undefined global "own"' },
    { classify("return os.time()"), '"os" is not available in a policy' },
    { 'return { classify = require("rare") }', 'undefined global "flase"', "rare" },

    { classify("if entity.hidng then return false end"), HIDNG },
    { classify('if entity.id == 77 and viewer["hidng"] then return false end'), HIDNG },
    { classify("local e = entity return e.hidng"), HIDNG },
    { classify("return entity[FIELD]", 'local FIELD = "hidng"'), HIDNG },
    { classify('for _, f in ipairs({ "hidng" }) do if entity[f] then return false end end'), HIDNG },
    { classify("local function hides(e) return e.hidng end return hides(viewer)"), HIDNG },
    { "local function make() return function(e)\nreturn e.hidng end end return { classify = make() }", HIDNG },
    { "local p = {} function p.classify(e)\nreturn e.hidng end return p", HIDNG },
    { classify("return rules.hides(entity)", 'local rules = require("rules")'), HIDNG, "rules" },
    { "\nreturn { throttle = function(e) return e.rtt and {} end, classify = function(e) return e.hidng end }", HIDNG },
    { classify("return entity.speed"), 'it reads "speed", which no kind has' },
    { classify("return client.rol"), 'a client has no "rol" (did you mean "role"?)' },
    { classify("return entity.status.burnng"), 'status has no flag "burnng" (did you mean "burning"?)' },
    { classify("return (entity.status or {}).wte"), 'status has no flag "wte" (did you mean "wet"?)' },
    { classify("return entity.position.x == 0"), 'position has no "x": its parts are numbered, from [1]' },
    { "return { throttle = function(link)\nreturn link.rrt end }", 'a link has no "rrt" (did you mean "rtt"?)' },
    {
      "return { throttle = function(_, c)\nreturn c.avatar end }",
      'a client has no "avatar" (known: id, identity, role)',
    },
    { "return { animation = { rules = function(e)\nreturn e.hidng end } }", HIDNG },
    { "return { animation = { kinds = { player = { rules = function(e)\nreturn e.hidng end } } } }", HIDNG },
    { "return { writes = { player = function(_, changes)\nreturn not changes.hidng end } }", HIDNG },
    { "return { writes = { player = { check = function(e)\nreturn e and e.hidng end } } }", HIDNG },
    { "return { conflicts = { default = function(a)\nreturn a.tiem end } }", 'a contender has no "tiem"' },
    {
      "return { conflicts = { kinds = { chest = { fields = { gold = function(_, b)\nreturn b.vaule end } } } } }",
      "vaule",
    },

    { classify('return entity.kind == "wlof"'), WLOF },
    { classify('return "wlof" ~= viewer.kind'), WLOF },
    { classify("local kind = entity.kind return kind == K.wolf", 'local K = { wolf = "wlof" }'), WLOF },
    {
      classify('return is(entity, "wolf") or is(entity, "wlof")', "\nlocal function is(e, k) return e.kind == k end"),
      WLOF,
    },
    { classify("return HIDDEN[entity.kind]", "local HIDDEN = { wlof = true }"), WLOF },
    { classify('for _, k in ipairs({ "wlof" }) do if entity.kind == k then return false end end'), WLOF },
    { classify('return entity.stance == "angry"'), 'unknown stance "angry" (known: calm, alert, hunting)' },
    { classify("return entity.stance == 1"), "unknown stance 1" },
    { classify('return entity.pose == "crouhc"'), 'unknown pose "crouhc" (did you mean "crouch"?)' },

    { 'local R = require("ranges") return { view = {\nradius = R.fra } }', "radius" .. IS_NIL .. '"fra"' },
    { "local C = { radus = 9 } return { view = {\nradius = C.radius } }", '"radius" (did you mean "radus"?)' },
    { "local T = {} return { tiers = { { tolerance = {\nangle = T.angle } } } }", "angle" .. IS_NIL .. '"angle"' },
    { "local M = { hide = print } local p = {}\np.classify = M.conceal return p", "classify" .. IS_NIL .. '"conceal"' },
    { 'local K = { a = "wolf" } return { tiers = { { kind = { K.a,\nK.b } } } }', "item 2" .. IS_NIL .. '"b"' },
    { "return { view = {\nradius = math.hueg } }", '"hueg"' },
    {
      "local function tier(d) return { within = d } end local R = { near = 1 }\nreturn { tiers = { tier(R.naer) } }",
      "naer",
    },
    { "local B = { guest = 900 } return { throttle = function()\nreturn { budget = B.geust } end }", "geust" },
    { classify("if ON.stelth then return false end", "local ON = { stealth = true }"), "stelth" },
    { classify("return entity.kind == K.wolf or entity.kind == K.wlof", 'local K = { wolf = "wolf" }'), "wlof" },
    { classify("return entity.position.x or 0"), 'position has no "x"' },
    { "return { view = { radius = 5 },\nview = { margin = 1 } }", '"view" is given twice' },
    { "return {\ntiers = { {}, nil, {} } }", "tiers must be a list with no names and no gaps" },
  }) do
    it("stops the load: " .. case[1]:gsub("\n", " "), function()
      local message = assert(refusal(case[1]), "it loaded")
      assert.equal((case[3] or "policy") .. ".lua:2:", message:match("^%S+"))
      Stage.assert_contains(case[2], message)
    end)
  end

  for _, source in ipairs({
    classify("return entity.gold and viewer.hiding and entity.stats.anything and entity.status.wet and nil"),
    classify(
      'return entity.stance == "hunting" or entity.mood == "sad" or entity.title == "wlof" or entity.pose == 40'
    ),
    classify('return entity.kind:sub(1, 2) == "wo" or entity.kind .. "s" == "wolfs" or not entity.kind == "x"'),
    classify("entity = { hidng = 1 } return entity.hidng"),
    classify("for _, entity in ipairs({}) do return entity.hidng end local viewer = {} return viewer.hidng"),
    classify("return (function(entity) return entity.hidng end)({})"),
    classify('-- entity.hidng\nreturn "entity.hidng" .. [[ l00 ]] .. 1e-3 .. 0x1p+2 --[==[ ]] l00 ]==]'),
    classify("repeat local done = true until done goto out ::out::"),
    classify("return rules.id(entity)", 'local rules = require("rules")'),
    classify("return name(entity) == name(client)", "local function name(x) return x.id == 0 and x.role or x.id end"),
    classify('return is(entity, "calm")', "local function is(e, v) return e.kind == v or e.stance == v end"),
    classify("local same = entity.kind == last last = entity.kind return same", 'local last = "none"'),
    classify("local same = entity.kind == S.last S.last = entity.kind return same", 'local S = { last = "none" }'),
    classify("return T[entity.kind] or T.default", "local T = { wolf = 1, dragon = 2, default = 3 }"),
    classify("return T.tier2", 'local T = { tier1 = 1 } T["tier" .. 2] = nil'),
    classify("return LIMIT", "LIMIT = 5 Scratch = 1 local _ = Scratch Scratch = nil"),
    classify("return entity.kind == SHUNNED", 'local SHUNNED = ""'),
    classify("if math.type then return utf8.char(1) else return bit.band(1, 1) and math.atan2 end"),
    "local unpack, words = table.unpack or unpack, string.gfind or string.gmatch return {}",
    classify("local p = entity.position return p and (p.x or p[1]) and nil"),
    classify("return at(entity.position) and nil", "local function at(p) return p.position or p end"),
    classify("return (entity.status or { none = true }).none and nil"),
    classify("local p = entity.position setmetatable(p, V) return p:len()", "local V = { __index = { len = next } }"),
    classify("return COST[entity.kind] == COST.golf", "local COST = { golf = 1, chest = 2 }"),
    classify("if OPEN.west or OPEN.west == nil then return OPEN.best end", "local OPEN = { best = false }"),
    classify("return T.fear", 'local T = { near = 1 } T["f" .. "ear"] = nil'),
    [[local P = { low = { radius = 5 }, high = { radius = 9, margin = 1 } } local p = P.low
      return { view = { radius = p.radius, margin = p.margin } }]],
    'pcall(require, "broken") return {}',
    "local C = { margin = nil } return { view = { radius = C.radius or nil, margin = C.margin } }",
    "local function tier(o) return { within = o.within, rate = o.rate } end return { tiers = { tier({}) } }",
    "local M = {} if false then M.hide = print end return { classify = M.hide }",
    "local C = {} for k, v in pairs({ radius = 5 }) do C[k] = v end return { view = { radius = C.radius } }",
    "local C = setmetatable({}, { __index = { radius = 5 } }) return { view = { radius = C.radius } }",
    "local T = setmetatable({}, { __tostring = error }) local function f(_) end" .. classify("f(T)"),
    "return { throttle = function(link) link.score = 1 return link.score and {} end }",
    "return { writes = { player = function(e, _, client) return client.avatar == (e or {}).id end } }",
    'return { animation = { states = { nod = {} }, rules = function(e) return e.pose == "nod" and e.speed end } }',
    not compat.IS_LUAJIT and "local function f(_ENV) return anything end local n <const> = 7 // 2 return {}" or nil,
  }) do
    it("is not seen in " .. source:gsub("\n", " "), function() assert.is_nil(refusal(source)) end)
  end

  it("is found on its line whatever the line endings, beside a file that is too long to read", function()
    folder:write("data.lua", "return {" .. ("0,"):rep(60000) .. "}")
    for _, ending in ipairs({ "\r\n", "\r" }) do
      local source = classify("return entity.hidng", '\239\187\191require("data") -- note\n\nlocal _ = [[\n]]')
      assert.equal("policy.lua:5: " .. HIDNG, refusal((source:gsub("\n", ending))))
    end
  end)

  it("is looked for within bounds of time and memory", function()
    local schema, keys = {}, {}
    for i = 1, 1000 do
      schema["monster_kind_" .. i] = { health = "int" }
    end
    for i = 1, 5000 do
      keys[i] = ("monster_item_%d = '%s%d',"):format(i, ("x"):rep(100), i)
    end
    local data = "local T = {" .. table.concat(keys) .. "} "
    local helpers = "for _, v in pairs(T) do " .. ("do local function f(_) end f(v) end "):rep(200) .. "end"
    for _, source in ipairs({
      classify("return T[entity.kind]", data),
      classify("", data .. helpers),
      "--" .. ("x"):rep(16500000) .. "\r\nreturn { view = { radius = 5 } }",
    }) do
      local policy = folder:write("policy.lua", source)
      assert(tl.host({ schema = schema, policy = policy, max_policy_source = 2 ^ 24, max_policy_load = 60 })):close()
    end
  end)

  -- A name that is put together is known only when it is read.
  local NAME = '"hid" .. "ng"'
  for what, source in pairs({
    entity = classify("return entity[%s]"),
    viewer = classify("return viewer[%s]"),
    client = classify("return client[%s]"),
    global = classify("return _G[%s]"),
    link = "return { throttle = function(link)\nreturn link[%s] end }",
    ["throttle's client"] = "return { throttle = function(_, client)\nreturn client[%s] end }",
    ["animated entity"] = "return { animation = { rules = function(entity)\nreturn entity[%s] end } }",
    ["written entity"] = "return { writes = { player = function(entity)\nreturn not entity[%s] end } }",
    changes = "return { writes = { player = function(_, changes)\nreturn not changes[%s] end } }",
    writer = "return { writes = { player = function(_, _, client)\nreturn not client[%s] end } }",
    contender = [[return { writes = { chest = { fields = "gold" } }, conflicts = { kinds = { chest = function(a, b)
      return a[%s] or b end } } }]],
  }) do
    it("that is met at run time fails closed, in the " .. what, function()
      Scene.each_seed({ schema = SCHEMA, policy = "return {}", seeds = 1 }, function(scene, host)
        local id, chest = host:spawn("player", {}), host:spawn("chest", {})
        local client = scene:connect({ avatar = what ~= "viewer" and id or nil, loss = 0 })
        host:set_owner(id, client.id)
        scene:run(0.5)
        scene:reload(source:format(NAME))
        host:set(chest, { gold = 1 })
        client:set(id, { hiding = true })
        client:set(chest, { gold = 2 })
        scene:run(1)
        assert.same({ 1, false, 1 }, { host:policy_version(), host:get(id).hiding, host:get(chest).gold })
        assert.matches('policy.lua:2: [^\n]*"hidng"', host:stats().policy_error)
      end)
    end)
  end

  it("hides what a rule fails on, with no version to go back to", function()
    Scene.each_seed(
      { schema = SCHEMA, policy = classify("return entity[" .. NAME .. "]"), seeds = 1 },
      function(scene, host)
        local wolf, client = host:spawn("wolf", {}), scene:connect({ avatar = host:spawn("player", {}) })
        scene:run(1)
        assert.is_nil(client:get(wolf))
        Stage.assert_contains("policy.lua:2: " .. HIDNG, scene.log[1])
      end
    )
  end)

  -- Made by release 1.0, with `radius = l00`, `entity.hidng` and a rule that hides the second of two wolves.
  it("in a recording's policy does not keep it from playing as it did", function()
    local recording = closing.later(assert(tl.recording("spec/bindings/policy/support/misspelt_version1.tlr")))
    local host = closing.later(assert(tl.host({ schema = recording:about().schema })))
    recording:seek(host, 5)
    local sim = tl.sim(host)
    local client = sim:connect({ avatar = 1 })
    for _ = 1, 60 do
      sim:step()
    end
    assert.same({ 1 }, client:entities())
    assert.is_nil(host:stats().policy_error)
  end)
end)
