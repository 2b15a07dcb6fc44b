local Browser = require("spec.web.support.browser")
local Scene = require("spec.support.scene")
local socket = require("socket")
local tl = require("tidelock")

local MARKUP = "<img src=x onerror=alert(1)>"
local SCHEMA = { unit = { position = "position", health = "int" }, door = { points = "int" } }
local POLICY = ([[return {
  view = { radius = 100 },
  tiers = {
    { name = "%s", within = 20, rate = 60 },
    { name = "far", rate = 10, tolerance = { position = 2 } },
  },
  classify = function(entity) if entity.kind == "unit" and entity.health == 13 then return false end end,
  writes = { door = { fields = { "points" } } },
  conflicts = { window = 2, kinds = { door = "timestamp" } },
}]]):format(MARKUP)

describe("the inspector's page", function()
  local browser, scene, host, page, alice, bob, far, ghost, door, runner

  local function play(seconds)
    scene:run(
      seconds,
      function(time) host:set(runner, { position = { 10 * math.cos(time), 10 * math.sin(time), 0 } }) end
    )
  end

  -- The host runs in this process, so it must go on while the page is waited for.
  local function await(expression)
    local deadline = socket.gettime() + 30
    while true do
      tl.run(0.02)
      play(0.25)
      local value = page:eval(("(%s) || null"):format(expression))
      if value then return value end
      if socket.gettime() > deadline then error(expression .. " is never true of:\n" .. page:text("body"), 2) end
    end
  end

  local function shows(selector, text)
    return await(("document.querySelector(%q)?.textContent.includes(%q)"):format(selector, text))
  end

  -- With the camera on a view of radius 100, which fills nine tenths of the map's height.
  local function screen(x, y)
    local box = page:eval("document.querySelector('#map').getBoundingClientRect().toJSON()")
    local scale = 0.9 * box.height / 200
    return box.width / 2 + x * scale, box.height / 2 - y * scale, box
  end

  local function click(x, y)
    local left, top, box = screen(x, y)
    page:call("mouse.click", box.x + left, box.y + top)
  end

  local function is_painted(x, y, colour)
    local pixel = ("getImageData(%f, %f, 1, 1)"):format(screen(x, y))
    await(("document.querySelector('#map').getContext('2d').%s.data.join() === '%s,255'"):format(pixel, colour))
  end

  setup(function()
    scene = Scene.new({ schema = SCHEMA, policy = POLICY })
    host = scene.host
    local url = host:inspect()
    local function unit(x, y, health) return host:spawn("unit", { position = { x, y, 0 }, health = health }) end
    runner, far, ghost, door = unit(10, 0), unit(60, 30), unit(-50, -40, 13), host:spawn("door")
    alice = scene:connect({ avatar = unit(0, 0), identity = MARKUP, loss = 0 })
    bob = scene:connect({ avatar = unit(500, 0), identity = "bob\255" })
    play(15)
    scene:reload(POLICY)
    play(15)
    browser = Browser.launch()
    page = browser:open(url, { width = 1400, height = 900, meanwhile = function() tl.run(0.01) end })
    shows("#client-facts", "sees 4")
  end)
  after_each(function() assert.same({}, page:problems()) end)
  teardown(function()
    if browser then browser:close() end
    scene:close()
  end)

  it("charts what happened before it was opened, marked at the reload", function()
    local labels = page:eval("[...document.querySelectorAll('#charts canvas')].map((chart) => chart.ariaLabel)")
    assert.equal(5, #labels)
    for _, label in ipairs(labels) do
      assert.matches("Reloads: v2$", label)
    end
    assert.matches("policy.lua version 2", page:text("#policy"))
    Scene.assert_between(90, 180, tonumber(page:text("#charts"):match("Round tripmean (%d+) ms")), "the round trip")
  end)

  it("shows the game's names as text", function()
    shows("#tiers", MARKUP)
    shows("#client", MARKUP)
    shows("#client", "bob\u{FFFD}")
    assert.equal(0, page:eval("document.querySelectorAll('main img').length"))
  end)

  it("colours entities by tier, and explains the one that is clicked, even if hidden", function()
    is_painted(60, 30, "79,214,165")
    is_painted(0, 0, "255,180,84")
    click(60, 30)
    shows("#explanation", ("unit %d is visible to client %d"):format(far, alice.id))
    shows("#explanation", 'Its tier is "far"')
    click(-50, -40)
    shows(
      "#explanation",
      ("unit %d is hidden from client %d: classify returned false (policy.lua:7)"):format(ghost, alice.id)
    )
  end)

  it("says how far from the truth the client has an entity", function()
    click(60, 30)
    shows("#explanation", "It is drawn 0.00 from its true position")
    local still, start = play, scene.sim:now()
    finally(function() play = still end)
    play = function(seconds)
      scene:run(seconds, function(time) host:set(far, { position = { 60 + 8 * math.sin(time - start), 30, 0 } }) end)
    end
    local drawn = await("Number(document.querySelector('#explanation').textContent.match(/drawn ([\\d.]+)/)?.[1])")
    Scene.assert_between(0.01, 2.5, drawn, "the error in a tier that tolerates 2")
    host:set(far, { position = { 60, 30, 0 } })
  end)

  it("puts the bytes on the field that changes", function()
    shows("#fields tr:nth-child(2)", "position")
    local moving = play
    finally(function() play = moving end)
    play = function(seconds)
      scene:run(seconds, function() host:set(runner, { health = math.random(100, 1e9) }) end)
    end
    shows("#fields tr:nth-child(2)", "health")
  end)

  it("shows conflicts and refusals, and leaves the decisions to the game", function()
    alice:set(door, { points = 1 })
    bob:set(door, { points = 2 })
    alice:set(far, { health = 1 })
    shows("#decisions", "points of " .. door)
    shows("#writes", "Refused: INVALID_OWNERSHIP")
    assert.equal(1, #host:decisions())
    play(2)
    shows("#writes", "Conflicts decided1")
    shows("#decisions", "points of " .. door)
  end)

  it("shows what a client predicts, and which fields it has corrected", function()
    assert.is_true(page:eval("document.querySelector('#prediction-card').hidden"))
    scene:reload((POLICY:gsub("return {", "return { prediction = { kinds = { unit = { within = 20 } } },", 1)))
    finally(function() scene:reload(POLICY) end)
    alice:predict(function() end)
    shows("#prediction", "unit1 predicted")
    shows("#prediction", "positioncorrected")
    click(60, 30)
    shows("#explanation", "does not predict it, because it is not within 20")
  end)

  it("takes another client's point of view, and finds an entity by id", function()
    page:call("selectOption", "#client", tostring(bob.id))
    shows("#client-facts", "sees 2")
    page:call("fill", "#entity-id", tostring(far))
    page:call("keyboard.press", "Enter")
    shows("#explanation", ("hidden from client %d: it is 441 away"):format(bob.id))
  end)

  it("shows the policy's last error until a good one loads", function()
    scene.folder:write("policy.lua", ("error(%q)"):format(MARKUP))
    assert.is_nil(host:reload())
    shows("#error", MARKUP)
    scene:reload(POLICY)
    await("document.querySelector('#error').hidden")
  end)
end)
