local Site = require("spec.package.support.site")
local shell = require("spec.support.shell")

if Site.IS_SANITIZED then return end

local LIST = "spec/package/symbols.txt"

local function set_of(text, pattern)
  local names = {}
  for name in text:gmatch(pattern) do
    names[name] = true
  end
  assert(next(names), "no names were read")
  return names
end

local function listed(library) return set_of(shell.output("cat " .. LIST), "\n" .. library .. " ([%w_]+)") end

local function defined(options, file)
  local line = ("nm %s --defined-only %s"):format(options, shell.quote(shell.BUILD .. "/" .. file))
  return set_of(shell.output(line), "%x %a (%S+)")
end

local function assert_agree(promised, found, library)
  local faults = {}
  for name in pairs(promised) do
    local advice = "%s is gone, and programs built on it would break: bring it back"
    if not found[name] then faults[#faults + 1] = advice:format(name) end
  end
  for name in pairs(found) do
    local advice = '%s is new: drop its TL_API, or promise it for good with the line "%s %s" in ' .. LIST
    if not promised[name] then faults[#faults + 1] = advice:format(name, library, name) end
  end
  table.sort(faults)
  assert(not faults[1], table.concat(faults, "\n"))
end

describe("the list of symbols", function()
  it(
    "is what the client's library exports",
    function() assert_agree(listed("client"), defined("-D", "libtidelock_client.so"), "client") end
  )

  it("is what the host's library exports beside those", function()
    local exported = defined("-D", "libtidelock_host.so")
    for name in pairs(defined("-D", "libtidelock_client.so")) do
      assert(exported[name], "the host's library lacks " .. name)
      exported[name] = nil
    end
    assert_agree(listed("host"), exported, "host")
  end)

  -- The compiler reads the headers here, and not the pattern by which the build does.
  it("is what the headers declare, each with TL_API", function()
    local text = shell.output("cat core/include/tidelock/*.h | cc -E -P -Icore/include -")
    assert_agree(listed("%a+"), set_of(text, '%(visibility%("default"%)%)%)[^(;]-([%w_]+)%('), "LIBRARY")
    local all = "cat core/include/tidelock/*.h | gcc -fsyntax-only -Icore/include -aux-info /dev/stdout -x c -"
    assert_agree(listed("%a+"), set_of(shell.output(all), "[ *](tl_[%w_]+) %([^\n]*"), "LIBRARY")
  end)

  it("gives the client's library all of a client's calls, and none of a host's", function()
    for name in pairs(listed("host")) do
      assert.not_matches("^tl_client_", name)
    end
    for name in pairs(listed("client")) do
      assert.not_matches("^tl_host_", name)
    end
  end)
end)

describe("no name but ours is taken", function()
  for _, library in ipairs({ "libtidelock_client.a", "libtidelock_host.a" }) do
    it("by " .. library, function()
      for name in pairs(defined("-g", library)) do
        assert.matches("^tl_", name)
      end
    end)
  end

  it("by the module", function() assert.same({ luaopen_tidelock = true }, defined("-D", "lua/tidelock.so")) end)
end)
