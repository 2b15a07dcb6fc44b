-- `tidelock init`: writes a new project from the files of scripts/starter.
local WholeFile = require("cli.support.whole_file")
local attempt = require("cli.support.attempt")
local native = require("cli.native")
local portable = require("cli.support.portable")

-- A folder that has its own of these keeps them, and the project still works.
local OPTIONAL = { [".gitignore"] = true, [".luarc.json"] = true }

-- The module loads only in the Lua that it was built for, so the settings must name that.
local FOR_LUAJIT = {
  [".busted"] = { ['"lua5.4"'] = '"luajit"' },
  [".luarc.json"] = { ['"Lua 5.4"'] = '"LuaJIT"' },
}

---@param path string
---@return boolean
local function exists(path) return native.same_file(path, path) end

---@param word string
---@return string as a shell takes it
local function quote(word) return word:find("^[%w_./-]+$") and word or "'" .. word:gsub("'", [['\'']]) .. "'" end

---@return string? folder of the Lua module, in a build or under an install prefix
local function find_module()
  local folder = native.executable():match("^(.*)/")
  for _, candidate in ipairs({ folder .. "/lua", folder:gsub("/[^/]*$", "") .. "/lib/lua/" .. _VERSION:sub(5) }) do
    if exists(candidate .. "/tidelock.so") then return candidate end
  end
end

---@return string what to type for this program, from any folder
local function own_command()
  for folder in (os.getenv("PATH") or ""):gmatch("[^:]+") do
    if folder:find("^/") and exists(folder .. "/tidelock") then
      if native.same_file(folder .. "/tidelock", native.executable()) then return "tidelock" end
      break
    end
  end
  return quote(native.executable())
end

---@param module? string
---@return { name: string, text: string }[]
local function list_files(module)
  local files = {}
  for path, text in pairs(native.embedded_files("starter")) do
    -- In the source tree, settings must not take effect.
    local name = string.gsub(path:match("^scripts/starter/(.*)") or ("types/" .. path:match("[^/]*$")), "^dot", "")
    if name == ".busted" then
      text = text:gsub('"MODULE"', function() return ("%q"):format((module or ".") .. "/?.so") end)
    end
    if portable.IS_LUAJIT then text = text:gsub('"[^"\n]*"', FOR_LUAJIT[name] or {}) end
    files[#files + 1] = { name = name, text = text }
  end
  table.sort(files, function(a, b) return a.name < b.name end)
  return files
end

---Writes all the files or none.
---@param folder string
---@param files { name: string, text: string }[]
local function write_files(folder, files)
  local made = {}
  local function make(create, path, text)
    local is_made, message = create(path, text, "new")
    if is_made then return table.insert(made, 1, path) end
    for _, undone in ipairs(made) do
      os.remove(undone)
    end
    error(message, 0)
  end
  for _, file in ipairs(files) do
    local path = folder .. "/" .. file.name
    for slash in path:gmatch("[^/]()/") do
      if not exists(path:sub(1, slash - 1)) then make(native.create_folder, path:sub(1, slash - 1)) end
    end
    make(WholeFile.create, path, file.text)
  end
end

---Chooses the files to write. One that already has the right text is skipped, as a killed run may have left it.
---@param folder string
---@param files { name: string, text: string }[]
---@return { name: string, text: string }[] wanted
---@return string[] kept names of the folder's own settings
local function plan_files(folder, files)
  local wanted, kept, taken, done = {}, {}, {}, {}
  for _, file in ipairs(files) do
    local path = folder .. "/" .. file.name
    if not exists(path) then
      table.insert(wanted, file)
    elseif WholeFile.read_start(path, #file.text + 1) == file.text then
      table.insert(done, file.name)
    else
      table.insert(OPTIONAL[file.name] and kept or taken, file.name)
    end
  end
  if wanted[1] and not taken[1] then return wanted, kept end
  if not taken[1] then taken = done end
  local more = taken[2] and (" and %d more of a project's files"):format(#taken - 1) or ""
  error(("%s has %s%s already, so nothing was written; name a new folder"):format(folder, taken[1], more), 0)
end

local GUIDE = [[
Made a project in %s:

  game.lua     a meadow, with sheep, wolves and a chest
  policy.lua   what each player is sent; this is the file to tune
  bot.lua      a stand-in for a player
  spec/        checks that the policy does what you mean
  types/       lets an editor with the Lua language server complete and check these

Next:

  cd %s
  %s check policy.lua --schema game.lua
  busted
  %s serve game.lua --policy policy.lua --bots 4 --inspect
]]

---@type Command
return {
  summary = "Starts a project: a game script, a policy, a spec and editor settings",
  operand = "DIR",
  needs_operand = true,
  options = {},
  run = function(values)
    local folder, module = values.operand:gsub("(.)/+$", "%1"), find_module()
    local wanted, kept = plan_files(folder, list_files(module))
    attempt(write_files, folder, wanted)
    io.write(GUIDE:format(folder, quote(folder), own_command(), own_command()))
    for _, name in ipairs(kept) do
      local advice = name == ".gitignore" and "; add tidelock.key to it, since that is a secret" or ""
      io.stderr:write(("tidelock: your %s is left as it was%s\n"):format(name, advice))
    end
    if not module then io.stderr:write("tidelock: the spec needs tidelock.so; put its folder in .busted\n") end
  end,
}
