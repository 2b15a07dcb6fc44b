local Browser = require("spec.web.support.browser")
local Folder = require("spec.support.folder")
local command = require("spec.support.command")
local walkers = require("spec.support.walkers")

local TIER = "<img src=x onerror=alert(1)>&amp;"

describe("the report of tidelock sim", function()
  local folder, browser, page, figures
  setup(function()
    folder, browser = Folder.new(), Browser.launch()
    -- stylua: ignore
    figures = command.figures({
      "sim", "--trace", folder:write("<b>walk.csv", walkers(10)), "--link", "lan", "--json",
      "--policy", folder:write("<i>fine.lua", ("return { tiers = { { name = %q } } }"):format(TIER)),
      "--policy", folder:write("coarse.lua", "return { tiers = { { rate = 5, tolerance = { position = 0.5 } } } }"),
      "--report", folder.path .. "/report.html",
    }).policies
    page = browser:open("file://" .. folder.path .. "/report.html")
  end)
  teardown(function()
    browser:close()
    folder:remove()
  end)

  it("loads nothing, and has no errors", function()
    assert.equal(0, page:eval("document.querySelectorAll('script, [src], [href]:not([href^=data])').length"))
    assert.same({}, page:problems())
  end)

  it("keeps names as text", function()
    assert.equal("<b>walk.csv", page:text("h1"))
    assert.equal("<i>fine.lua", page:text(".cards h2"))
    assert.matches(TIER, page:text("#tiers"), 1, true)
  end)

  it("shows the figures, and plots the cheaper policy lower in cost and higher in error", function()
    assert.near(figures[1].state_bytes_per_second, tonumber((page:text(".cards b"):gsub(",", ""))), 0.51)
    local function tops(id)
      return page:eval(("[...document.querySelectorAll('#%s .line')].map(l => l.getBBox().y)"):format(id))
    end
    assert.is_true(tops("bytes")[1] < tops("bytes")[2])
    for _, id in ipairs({ "mean", "worst", "spread" }) do
      assert.is_true(tops(id)[1] > tops(id)[2], id)
    end
  end)

  it("fits a phone", function()
    page:call("setViewportSize", { width = 380, height = 700 })
    assert.equal(380, page:eval("document.documentElement.scrollWidth"))
  end)
end)
