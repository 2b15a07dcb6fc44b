local Browser = require("spec.web.support.browser")
local Folder = require("spec.support.folder")
local command = require("spec.support.command")
local walkers = require("spec.support.walkers")

local TIER = "<img src=x onerror=alert(1)>&amp;"
-- The highest pixel of each line in a section's chart.
local TOPS = [[Chart.getChart(document.querySelector('#%s canvas')).getSortedVisibleDatasetMetas()
  .map((line) => Math.min(...line.data.filter((point) => !point.skip).map((point) => point.y)))]]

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
    assert.equal(0, page:eval("document.querySelectorAll('[src], [href]:not([href^=data])').length"))
    assert.same({}, page:problems())
  end)

  it("keeps names as text", function()
    assert.equal("<b>walk.csv", page:text("h1"))
    assert.equal("<i>fine.lua", page:text(".cards h2"))
    assert.matches(TIER, page:text("#tiers"), 1, true)
  end)

  it("shows the figures, and plots the cheaper policy lower in cost and higher in error", function()
    assert.near(figures[1].state_bytes_per_second, tonumber((page:text(".cards b"):gsub(",", ""))), 0.51)
    local function tops(id) return page:eval(TOPS:format(id)) end
    assert.is_true(tops("bytes")[1] < tops("bytes")[2])
    for _, id in ipairs({ "mean", "worst", "spread" }) do
      assert.is_true(tops(id)[1] > tops(id)[2], id)
    end
  end)

  it("labels its charts, and names the policies in their legends", function()
    assert.matches("^Cost. State bytes", page:eval("document.querySelector('#bytes canvas').ariaLabel"))
    assert.equal("<i>fine.luacoarse.lua", page:text("#bytes .legend"))
  end)

  it("runs no script but its own", function()
    local report = folder:read("report.html"):gsub("</main>", "%0<script>window.hasRun = true</script>")
    assert.is_false(browser:open("file://" .. folder:write("more.html", report)):eval("'hasRun' in window"))
  end)

  it("fits a phone", function()
    page:call("setViewportSize", { width = 380, height = 700 })
    page:await("[...document.querySelectorAll('canvas')].every((chart) => chart.clientWidth < 380)")
    assert.equal(380, page:eval("document.documentElement.scrollWidth"))
  end)
end)
