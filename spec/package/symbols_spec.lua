local Site = require("spec.package.support.site")
local shell = require("spec.support.shell")

if Site.IS_SANITIZED then return pending("the list of symbols (sanitizers add their own)") end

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
    "is what the core's library exports",
    function() assert_agree(listed("core"), defined("-D", "libtidelock_core.so"), "core") end
  )

  for library, smaller in pairs({ client = "core", host = "client" }) do
    it(("is what the %s's library exports beside all of the %s's"):format(library, smaller), function()
      local exported = defined("-D", "libtidelock_" .. library .. ".so")
      for name in pairs(defined("-D", "libtidelock_" .. smaller .. ".so")) do
        assert(exported[name], ("the %s's library lacks %s"):format(library, name))
        exported[name] = nil
      end
      assert_agree(listed(library), exported, library)
    end)
  end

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
    for name in pairs(listed("c%a+")) do
      assert.not_matches("^tl_host_", name)
    end
  end)

  it("gives the core all of a client's calls that need no socket or thread", function()
    local others = set_of(shell.output("cat " .. LIST), "\nclient (tl_client_[%w_]+)")
    assert.same({ tl_client_connect = true, tl_client_mailbox = true }, others)
  end)
end)

describe("no name but ours is taken", function()
  for _, library in ipairs({ "libtidelock_core.a", "libtidelock_client.a", "libtidelock_host.a" }) do
    it("by " .. library, function()
      for name in pairs(defined("-g", library)) do
        assert.matches("^tl_", name)
      end
    end)
  end

  it("by the module", function() assert.same({ luaopen_tidelock = true }, defined("-D", "lua/tidelock.so")) end)
end)
