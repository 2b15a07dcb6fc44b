local BUILD = os.getenv("TIDELOCK_BUILD") or "build"

describe("the example", function()
  it("embed.c replicates its boats over UDP", function()
    local pipe = assert(io.popen(("'%s/examples/embed' 2>&1"):format(BUILD)))
    assert.equal("ada joined as player\nTern is at 5, 0\nSkua is at 5, 1\nAuk is at 5, 2\n", pipe:read("a"))
    assert.is_true(pipe:close())
  end)

  it("of inputs and events runs", function()
    local file = assert(io.open("docs/messages.md"))
    local source = file:read("a"):match("```lua\n(.-)```")
    file:close()
    local heard = assert(load(source .. "sim:step(60) return client:events()[2].fields", "=messages.md"))()
    assert.same({ text = "hi" }, heard)
  end)

  it("in the README prints what it says", function()
    local file = assert(io.open("README.md"))
    local source = file:read("a"):match("```lua\n(.-)```")
    file:close()
    local printed = {}
    local function note(...) printed[#printed + 1] = table.concat({ ... }, " ") end
    assert(load(source, "=README.md", "t", setmetatable({ print = note }, { __index = _G })))()
    assert.same({ source:match("%-%-> ([^\n]*)") }, printed)
  end)
end)
