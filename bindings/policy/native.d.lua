---@meta policy.native
-- What native.c lends the compiler.
local native = {}

---The policy comes from a recording, and is taken as it ran then.
---@type boolean
native.is_recorded = false

---The script's globals, for `rawget` and `next`.
---@type table<string, any>
native.globals = {}

---@param word string
---@param known string[]
---@return string? name the one that `word` is most likely a misspelling of
---@return integer edits
function native.nearest(word, known) end

---Words to end a complaint about an unknown word with, which may be none.
---@param word any
---@param known string[]
---@return string
function native.hint(word, known) end

---Why a global that has no value cannot be read.
---@param name string
---@param meant? string
---@return string
function native.refusal(name, meant) end

---@param action function
---@return string? file nil unless the function is the script's
---@return integer first_line
---@return integer last_line
---@return table<string, any> upvalues
---@return string[] parameters
function native.inspect(action) end

---@param value table
---@return table|function|nil index its `__index`, even if its metatable is protected
function native.index_of(value) end

return native
