-- A temporary folder for one spec.
local Folder = {}
Folder.__index = Folder

function Folder.new()
  local pipe = assert(io.popen("mktemp -d"))
  local path = pipe:read("l")
  assert(pipe:close())
  return setmetatable({ path = path }, Folder)
end

-- Returns the file's path.
function Folder:write(name, text)
  local path = self.path .. "/" .. name
  local file = assert(io.open(path, "wb"))
  assert(file:write(text))
  assert(file:close())
  return path
end

function Folder:read(name)
  local file = assert(io.open(self.path .. "/" .. name, "rb"))
  local text = file:read("a")
  file:close()
  return text
end

function Folder:remove() assert(os.execute(("rm -r '%s'"):format(self.path))) end

return Folder
