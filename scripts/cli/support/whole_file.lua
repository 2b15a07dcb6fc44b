-- The files that commands write. Each appears whole or not at all, and replaces only one of its own kind.
local native = require("cli.native")

---What an option writes.
---@class FileKind
---@field flag string
---@field name? string as in "it is not a report"; with none, any file but an input is replaced
---@field start? string how every such file begins
---@field accepts? fun(path: string): boolean whether a file that begins otherwise is one too

---@class WholeFile
---@field path string
---@field target string where the path leads; empty for a pipe, a device or standard output
---@field kind FileKind
---@field file? NativeFile
---@field parts string[] yet to be written
local WholeFile = {}
WholeFile.__index = WholeFile

local PARTS_MAX = 1024

---@param path string
---@param text string
---@param mode "new"|"secret"
---@return true?
---@return string? message
---@return boolean? exists
function WholeFile.create(path, text, mode)
  local file, cause, exists = native.open_whole_file(path, mode)
  local is_done
  if file then
    is_done, cause = file:write(text)
    if is_done then
      is_done, cause, exists = file:finish()
    end
    file:close()
  end
  return is_done, cause and ("%s: %s"):format(path, cause), exists
end

---Calls `use` with the path of a temporary file.
---@generic T
---@param text string
---@param use fun(path: string): T
---@return T
function WholeFile.with_temporary(text, use)
  local file, cause = native.open_whole_file("", "scratch")
  local is_written
  if file then
    is_written, cause = file:write(text)
  end
  if not (file and is_written) then error("cannot write a temporary file: " .. cause, 0) end
  local has_returned, result = pcall(use, file:temporary())
  file:close()
  return has_returned and result or error(result, 0)
end

---@param path string
---@param size integer
---@return string? bytes up to `size` from the start of a regular file
function WholeFile.read_start(path, size)
  local file = native.file_size(path) and io.open(path, "rb")
  if not file then return nil end
  local start = file:read(size) or ""
  file:close()
  return start
end

---@generic T
---@param result? T
---@param cause? string
---@return T
function WholeFile:expect(result, cause)
  return result or error(("%s: %s: %s"):format(self.kind.flag, self.path, cause), 0)
end

function WholeFile:check_kind()
  local kind, target = self.kind, self.target
  if not kind.name or (native.file_size(target) or 0) == 0 then return end
  if WholeFile.read_start(target, #kind.start) == kind.start then return end
  if kind.accepts and kind.accepts(target) then return end
  error(("%s would overwrite %s, which is not %s; name another file"):format(kind.flag, self.path, kind.name), 0)
end

---Fails now if the file cannot or must not be written. It is left alone until `finish`.
---@param kind FileKind
---@param path string
---@param inputs string[]
---@return WholeFile
function WholeFile.new(kind, path, inputs)
  local self = setmetatable({ path = path, kind = kind, parts = {} }, WholeFile)
  for _, input in ipairs(inputs) do
    if native.file_size(path) and native.same_file(path, input) then
      error(("%s would overwrite an input: %s"):format(kind.flag, path), 0)
    end
  end
  self.target = self:expect(native.check_writable(path))
  self:check_kind()
  return self
end

---@param other WholeFile
---@return boolean
function WholeFile:is_same(other)
  local folder, name = self.target:match("^(.-)([^/]*)$")
  local other_folder, other_name = other.target:match("^(.-)([^/]*)$")
  if self.path == other.path then return true end
  return name ~= "" and name == other_name and native.same_file(folder .. ".", other_folder .. ".")
end

---@return NativeFile
function WholeFile:flush()
  local file = self.file or self:expect(native.open_whole_file(self.path, "replace"))
  self.file = file
  self:expect(file:write(table.concat(self.parts)))
  self.parts = {}
  return file
end

---@param text string
function WholeFile:write(text)
  self.parts[#self.parts + 1] = text
  if #self.parts == PARTS_MAX then self:flush() end
end

---@param text? string the last of it
function WholeFile:finish(text)
  self:write(text or "")
  local file = self:flush()
  self:check_kind() -- The file may have changed during a long run.
  self:expect(file:finish())
  file:close()
end

return WholeFile
