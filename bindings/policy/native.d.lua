---@meta policy.native
-- What the sandbox offers to built-in code. sandbox.c defines it.
local native = {}

---The policy comes from a recording, so it must load as it did then, even with misspelt names.
---@type boolean
native.is_recorded = false

---The script's globals, for `rawget` and `next`.
---@type table<string, any>
native.globals = {}

---A row of the table in core/policy/keys.c.
---@class PolicyKey
---@field section string
---@field name string
---@field type? "number"|"whole"|"boolean"|"choice" nil for a custom key
---@field low number
---@field high? number
---@field choices? string

---@return PolicyKey[]
function native.list_keys() end

---A row of the table in core/schema/field_types.c.
---@class FieldType
---@field name string
---@field class string one of `tl_class_names`
---@field width integer components
---@field is_binary? boolean

---@return table<string|integer, FieldType> rows in order, and by name
function native.field_types() end

---@param word string
---@param known string[]
---@return string? name the one that `word` is most likely a misspelling of
---@return integer edits
function native.nearest(word, known) end

---A hint to end the message about an unknown word with. It may be empty.
---@param word any
---@param known string[]
---@return string
function native.hint(word, known) end

---The error message for reading an undefined global.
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
