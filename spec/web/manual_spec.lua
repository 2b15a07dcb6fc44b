local Browser = require("spec.web.support.browser")
local Folder = require("spec.support.folder")
local command = require("spec.support.command")
local pages = require("spec.docs.support.pages")

local PAGE = [[<link rel="icon" href="data:,"><script type="module">
console.log = (value) => Array.isArray(value) && (window.position = value);
const gl = { bufferSubData: (_target, _offset, column) => (window.column = column) };
%s
window.sampleAll = () => { %s return count; };
</script>]]

-- The arena with nothing in it but players, since the sample prints every entity.
local GAME = [[package.path = "examples/arena/?.lua;" .. package.path
local game = dofile("examples/arena/game.lua")
game.start = nil
return game]]

describe("the manual's page", function()
  it("walks its player, and samples in bulk", function()
    local folder, browser, samples = Folder.new(), Browser.launch(), pages.samples("docs/browser.md")
    folder:write("index.html", PAGE:format(samples[1].text, samples[2].text))
    local host = command.start({
      "serve",
      folder:write(".game.lua", GAME),
      "--listen=127.0.0.1:0",
      "--web=127.0.0.1:0",
      "--guests",
      "--files=" .. folder.path,
      "--key=" .. folder.path .. "/.key",
      "--seconds=120",
    })
    finally(function()
      browser:close()
      host:finish("TERM")
      folder:remove()
    end)
    host:read_line()
    local page = browser:open(host:read_line():match("^web on (.+)$"))
    local start = page:await("window.position")
    page:await(("position[0] > %f"):format(start[1] + 0.2))
    assert.equal(1, page:eval("sampleAll()"))
    assert.is_true(page:eval("column[0]") > start[1])
    assert.same({}, page:problems())
  end)
end)
