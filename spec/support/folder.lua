-- A temporary folder for one spec.
local files = require("spec.support.files")
local shell = require("spec.support.shell")

local Folder = {}
Folder.__index = Folder

function Folder.new() return setmetatable({ path = shell.output("exec mktemp -d"):match("[^\n]+") }, Folder) end

-- Returns the file's path.
function Folder:write(name, text) return files.write(self.path .. "/" .. name, text) end

function Folder:read(name) return files.read(self.path .. "/" .. name) end

function Folder:remove() shell.output("exec rm -r " .. shell.quote(self.path)) end

return Folder
