local GIVENS = require("spec.docs.support.givens")
local Stage = require("spec.docs.support.stage")
local pages = require("spec.docs.support.pages")
local shell = require("spec.support.shell")

-- These are output or another program's settings, or have specs of their own in spec/web, package or bindings/cli.
local OTHER_LANGUAGES = { [""] = true, text = true, yaml = true, js = true, cmake = true, nginx = true, ini = true }
-- So have the commands that build, install, test or need two terminals.
local OTHER_COMMANDS = {
  "cmake ",
  "luarocks ",
  "pkg-config ",
  "scripts/test.sh",
  "build/spec/",
  "spec/bench/",
  "SEED",
  "another terminal",
  "TRACE",
}

local function is_run_here(sample)
  for _, words in ipairs(sample.language == "sh" and OTHER_COMMANDS or {}) do
    if sample.text:find(words, 1, true) then return false end
  end
  return not OTHER_LANGUAGES[sample.language]
end

local unused = {}
for words in pairs(GIVENS) do
  unused[words] = true
end

local function given_for(sample)
  for words, given in pairs(GIVENS) do
    if sample.text:find(words, 1, true) then
      unused[words] = nil
      return given
    end
  end
  return {}
end

local function run(stage, sample, given)
  if given.run then
    stage:write("sample." .. sample.language, sample.text)
    return stage:run(given.run)
  end
  local source = (given.before and given.before .. "\n" or "") .. sample.text .. (given.after or "")
  if sample.language == "lua" then return stage:lua(source, given.prepare or ":") end
  stage:run(given.prepare or ":")
  assert(Stage[sample.language], "nothing here runs " .. sample.language)(stage, source)
end

for path in pages.paths() do
  describe(path, function()
    local stage
    lazy_setup(function() stage = Stage.new() end)
    lazy_teardown(function() stage:remove() end)

    for _, sample in ipairs(pages.samples(path)) do
      local given = given_for(sample)
      if is_run_here(sample) and (given.only or shell.INTERPRETER) == shell.INTERPRETER then
        it(("has a sample at line %d that works"):format(sample.line), function() run(stage, sample, given) end)
      end
    end
  end)
end

describe("the samples' spec", function()
  it("has no givens for samples that are gone", function() assert.same({}, unused) end)

  it("fails a sample that prints something else, or a policy with a warning", function()
    local stage = Stage.new()
    finally(function() stage:remove() end)
    assert.error_matches(function() stage:lua("print(1) --> 2", ":") end, 'no "2"')
    assert.error_matches(function() stage:lua('return { tiers = { { name = "a" }, { name = "b" } } }') end, "warning")
  end)
end)
