-- The benchmark's row `action` runs the same trials over 100 seeds.
local Scene = require("spec.support.scene")
local trials = require("spec.core.simulation.support.trials")

local function each_setting(name, extra, check)
  for seed = 1, 3 do
    for _, rate in ipairs({ 60, 144 }) do
      local setting =
        { seed = seed, rate = rate, link = extra.link or "mobile", prediction = extra.prediction, seconds = 4 }
      local ok, failure = pcall(check, trials[name](setting))
      if not ok then error(("seed %d at %d frames a second: %s"):format(seed, rate, failure.message or failure), 0) end
    end
  end
end

describe("an action game", function()
  for name, prediction in pairs({ made_up = false, awaited = "kinds = { grenade = { owned = true } }" }) do
    it(("draws each grenade at once and once, with missing inputs %s"):format(name), function()
      each_setting("grenades", { prediction = prediction or nil }, function(figures)
        assert.is_true(figures.thrown >= 7)
        for _, key in ipairs({ "spawns", "despawns", "sounds", "bursts", "on_host" }) do
          assert.equal(figures.thrown, figures[key], key)
        end
        assert.same({ 0, 0 }, { figures.late, figures.corrections })
        Scene.assert_between(0, 0.05, figures.leap, "a grenade's leap")
      end)
    end)
  end

  it("doubles no grenade and no event on tor", function()
    each_setting("grenades", { link = "tor" }, function(figures)
      assert.same({ 0, figures.thrown, figures.thrown }, { figures.late, figures.spawns, figures.despawns })
      assert.same({ figures.thrown, figures.thrown }, { figures.sounds, figures.bursts })
    end)
  end)

  it("keeps a pushed crate out of its pusher", function()
    each_setting("crate", {}, function(figures)
      Scene.assert_between(0, 0.02, figures.overlap, "the overlap")
      Scene.assert_between(10, 15, figures.pushed, "the way that it was pushed")
    end)
  end)

  it("sinks the crate into its pusher if the policy does not predict it", function()
    each_setting("crate", { prediction = "" }, function(figures) assert.is_true(figures.overlap > 0.25) end)
  end)

  it("shows two level cars as level", function()
    each_setting("cars", {}, function(figures) Scene.assert_between(0, 0.5, figures.apart, "the gap") end)
  end)

  for name, prediction in pairs({ interpolated = "", predicted = "kinds = { ship = true }" }) do
    it(("boards and leaves a turning ship that is %s with no jump"):format(name), function()
      each_setting("boarding", { prediction = prediction }, function(figures)
        assert.equal(1, figures.rides)
        Scene.assert_between(0, 0.01, figures.leap, "the leap")
        Scene.assert_between(9.9, 10.1, figures.radius, "the distance from the centre")
      end)
    end)
  end
end)
