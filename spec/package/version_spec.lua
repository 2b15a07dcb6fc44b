local command = require("spec.support.command")
local shell = require("spec.support.shell")
local tl = require("tidelock")

local function find(path, pattern) return shell.output("cat " .. shell.quote(path)):match(pattern) end

describe("the version in types.h", function()
  local version = assert(find("core/include/tidelock/types.h", 'TL_VERSION "(%d+%.%d+%.%d+)"'))

  it("is the module's and the command's", function()
    assert.equal(version, tl.version)
    assert.equal("tidelock " .. version .. "\n", command.output({ "--version" }))
  end)

  it("is the packages'", function()
    assert.equal(version, find(shell.BUILD .. "/package/tidelock-host.pc", "\nVersion: (%S+)"))
    assert.equal(version, find(shell.BUILD .. "/package/TidelockConfigVersion.cmake", 'PACKAGE_VERSION "(.-)"'))
    local npm = shell.BUILD .. "/web/package.json"
    if shell.succeeds("test -f " .. shell.quote(npm)) then assert.equal(version, find(npm, '"version": "(.-)"')) end
    assert.equal(version .. "-1", find("scripts/package/tidelock-" .. version .. "-1.rockspec", '\nversion = "(.-)"'))
  end)
end)

describe("the number in the sonames", function()
  it("is the one that the lists of types and symbols are for", function()
    local number = assert(find("spec/package/abi.txt", "soname ends in (%d+)"))
    assert.equal(number, find("spec/package/symbols.txt", "soname ends in (%d+)"))
    for _, name in ipairs({ "libtidelock_core.so", "libtidelock_client.so", "libtidelock_host.so" }) do
      local headers = shell.output("objdump -p " .. shell.quote(shell.BUILD .. "/" .. name))
      assert.equal(name .. "." .. number, headers:match("SONAME +(%S+)"))
    end
  end)
end)
