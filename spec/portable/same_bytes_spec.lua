local compat = require("spec.support.compat")
local shell = require("spec.support.shell")

-- The programs have no Lua in them, and two are built by another compiler, so one kind of build checks them.
if (os.getenv("TIDELOCK_SANITIZE") or "") ~= "" or compat.IS_LUAJIT then
  return pending("the same bytes on other processors (the plain build checks them)")
end

local PROGRAMS = shell.BUILD .. "/spec/"
local PARTS = { "world", "downstream", "upstream", "states", "playback", "animation", "prediction", "formats" }
local SEED = 1

local function digests(runner, program, seed)
  local text, found = shell.output(("%s %s %d"):format(runner, shell.quote(PROGRAMS .. program), seed)), {}
  for _, part in ipairs(PARTS) do
    local values, digest = text:match(part .. " (%d+) (%x+)\n")
    assert(values and tonumber(values) > 10000, ("too little of %s in:\n%s"):format(part, text))
    found[part] = digest
  end
  return found
end

describe("the core", function()
  local native
  setup(function() native = digests("", "portable", SEED) end)

  it(
    "gives the same bytes in WebAssembly",
    function() assert.same(native, digests("node spec/portable/run_wasm.mjs", "portable.wasm", SEED)) end
  )

  it(
    "gives the same bytes on aarch64",
    function() assert.same(native, digests("qemu-aarch64", "portable_aarch64", SEED)) end
  )

  it("gives the same bytes on an x86-64 that has neither AVX2 nor FMA", function()
    if shell.output("uname -m") ~= "x86_64\n" then return pending("this machine is not an x86-64") end
    assert.same(native, digests("qemu-x86_64 -cpu qemu64", "portable", SEED))
  end)

  it("calls no function that each C library rounds in its own way", function()
    local symbols, inexact =
      shell.output(("nm -u %s/aarch64_core_*.o"):format(shell.quote(PROGRAMS .. "portable_objects"))), {}
    assert.matches(" U fmod\n", symbols)
    for name in ("a?sinh? a?cosh? a?tanh? atan2 sincos exp%w* log%w* pow hypot cbrt erfc? %a?gamma"):gmatch("%S+") do
      inexact[#inexact + 1] = symbols:match(" U (" .. name .. "[fl]?)\n")
    end
    assert.same({}, inexact)
  end)

  describe("is seen to differ", function()
    it("in every part with another seed", function()
      for part, digest in pairs(digests("", "portable", SEED + 1)) do
        assert.not_equal(native[part], digest, part)
      end
    end)

    it("when its playback is compiled with fused arithmetic", function()
      local fused = digests("qemu-aarch64", "portable_fused", SEED)
      assert.not_equal(native.playback, fused.playback)
      assert.equal(native.downstream, fused.downstream)
    end)
  end)
end)
