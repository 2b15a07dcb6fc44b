local Folder = require("spec.support.folder")
local shell = require("spec.support.shell")

local PROGRAM = shell.BUILD .. "/spec/fuzz"

local function lines_of(command)
  local output = shell.output(command .. " 2>&1")
  local lines = {}
  for line in output:gmatch("[^\n]+") do
    lines[#lines + 1] = line
  end
  return lines
end

describe("the fuzz target", function()
  for _, target in ipairs(lines_of(PROGRAM .. " list")) do
    it(target .. " passes its seeds, and the inputs that once failed", function()
      local folder = Folder.new()
      finally(function() folder:remove() end)
      lines_of(("%s sow %s '%s'"):format(PROGRAM, target, folder.path))
      local files =
        lines_of(("find '%s' spec/fuzz -path '*/seed-*' -o -path '*/cases/%s/*'"):format(folder.path, target))
      assert.is_true(#files >= 2)
      assert.same(files, lines_of(("%s replay %s '%s'"):format(PROGRAM, target, table.concat(files, "' '"))))
    end)
  end
end)
