local trial = require("spec.limits.support.trial")

local function padded(source, size) return source .. (" "):rep(size - #source) end

trial.each("max_policy_source", 0x100000, { 1000, 0x200000 }, function(limit, options)
  local words = "larger than " .. (limit < 0x100000 and limit .. " bytes" or math.floor(limit / 0x100000) .. " MiB")
  trial.policies(options, function(accepts, refuses, folder)
    accepts(padded("return {}", limit))
    refuses(padded("return {}", limit + 1), words)
    folder:write("part.lua", padded("return {}", math.floor(limit / 2)))
    accepts(padded('return require("part")', math.floor(limit / 2)))
    refuses(padded('return require("part")', math.floor(limit / 2) + 1), words .. " in all")
  end)
end)
