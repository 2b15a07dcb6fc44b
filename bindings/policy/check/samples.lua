-- Makes up arguments for a policy's functions. Each value is chosen when it is read, often from those that the source
-- mentions, so that most branches are taken. A trial notes which of them the game might never have.
local arguments = require("policy.arguments")

---@class PolicyTrial
---@field has_invented? boolean it read a value that the game might never have
---@field is_unlikely? boolean it read an unknown member, or a field that its viewer lacks, which may be no avatar
---@field texts table<string, true> the strings that it was given
---@field lacks { line: string, name: string, kind: string }[] the fields that it read and its entity lacks

---@class PolicySamples
---@field trial PolicyTrial
---@field mentions table<string, true> the strings in the source
---@field sources PolicySources
---@field refused table<string, true> by line and name, as thousands of trials may read one
---@field shapes { entity: Shape, animated: Shape }
---@field texts string[]
---@field numbers number[]
---@field kinds PolicyKind[]
---@field is_guess boolean
---@field seed integer
---@field where fun(): string?
---@field fail fun(line: string, text: string)
local Samples = {}
Samples.__index = Samples

local ANY_TYPE = { "bool", "bool", "int", "float", "string", "position" }
local LINK = { rtt = { 0.01, 0.08, 0.3, 1, 3 }, jitter = { 0.001, 0.02, 0.2 }, loss = { 0, 0.02, 0.1, 0.3 } }

---@param sources PolicySources
---@param samples table the fields `kinds`, `shapes`, `is_guess`, `where` and `fail`
---@return PolicySamples
function Samples.new(sources, samples)
  samples.seed, samples.mentions, samples.texts, samples.numbers = 1, {}, { "sample" }, { 0, 1 }
  samples.sources, samples.refused = sources, {}
  for _, file in ipairs(sources) do
    for _, quote in ipairs({ '"', "'" }) do
      for text in file.source:gmatch(("%s([^%s\n]*)%s"):format(quote, quote, quote)) do
        if not samples.mentions[text] then table.insert(samples.texts, text) end
        samples.mentions[text] = true
      end
    end
    for digits in file.source:gmatch("[<>=~][<>=]?%s*(%-?%d+%.?%d*)") do
      table.insert(samples.numbers, tonumber(digits))
    end
  end
  return setmetatable(samples, Samples)
end

---@generic T
---@param choices T[]
---@return T
function Samples:pick(choices)
  self.seed = self.seed * 48271 % 2147483647
  return choices[self.seed % #choices + 1]
end

---@param field { type: string, min?: number, max?: number, values?: string[] }
---@return any
function Samples:value(field)
  local kind = field.type == "unknown" and self:pick(ANY_TYPE) or field.type
  if field.type ~= "bool" and field.type ~= "enum" then self.trial.has_invented = true end
  if kind == "bool" then return self:pick({ true, false }) end
  if kind == "ref" then return self:pick({ 1, 2, false }) or nil end
  if kind == "list" or kind == "map" then return {} end
  if kind == "flags" and field.values then return { [self:pick(field.values)] = true } end
  if field.values or kind == "string" or kind == "bytes" then
    local text = self:pick(field.values or self.texts)
    self.trial.texts[text] = true
    return text
  end
  local number = self:pick(self.numbers) + self:pick({ -1, 0, 0, 1 })
  number = math.max(field.min or -math.huge, math.min(field.max or math.huge, number))
  if kind == "int" or kind == "flags" then return math.floor(number) end
  if kind == "float" or kind == "angle" then return number + 0.0 end
  return kind == "quat" and { 0.0, 0.0, 0.0, 1.0 } or { number + 0.0, self:pick(self.numbers) + 0.0, 0.0 }
end

---@param read fun(name: string): any is asked once for each name
---@return table
local function lazily(read)
  local values = {}
  return setmetatable({}, {
    __index = function(_, name)
      if type(name) ~= "string" then return nil end
      values[name] = values[name] or { read(name) }
      return values[name][1]
    end,
  })
end

---Reports an unknown member, if its name is written in the source and not made from a sample.
---@param shape Shape
---@param name string
---@return nil
function Samples:refuse(shape, name)
  self.trial.is_unlikely = true
  local line = self.where() or ""
  if self.trial.texts[name] or self.refused[line .. name] then return end
  self.refused[line .. name] = true
  for _, file in ipairs(self.sources) do
    if file.source:find(name, 1, true) then return self.fail(line, shape:complaint(name)) end
  end
end

---@param shape Shape
---@param members table<string, string|any[]|nil> each one's type, or the values that it really can have
---@return table
function Samples:record(shape, members)
  return lazily(function(name)
    local member = members[name]
    if type(member) == "table" then return self:pick(member) end
    if member then return self:value({ type = member }) end
    return self:refuse(shape, name)
  end)
end

---@param avatar? "ref" where the function is told it
---@return table
function Samples:client(avatar)
  return self:record(
    avatar and arguments.writer or arguments.client,
    { id = "int", role = "string", identity = "string", avatar = avatar }
  )
end

---@return table
function Samples:link()
  return self:record(arguments.link, { rtt = LINK.rtt, jitter = LINK.jitter, loss = LINK.loss, role = "string" })
end

---@return table
function Samples:contender()
  return self:record(arguments.contender, { value = "unknown", time = "float", priority = "float", writer = "string" })
end

---@param kind PolicyKind
---@param role? "viewer"|"animated"
---@return table
function Samples:entity(kind, role)
  return lazily(function(name)
    for _, field in ipairs(kind) do
      if field.name == name then return self:value(field) end
    end
    if name == "kind" and not self.is_guess then return kind.name end
    if name == "kind" then return self:value({ type = "string" }) end
    if name == "id" then return self:value({ type = "int", min = 1, max = 2 }) end
    if name == "layer" then return self:value({ type = "int", min = 0 }) end
    if name == "owner" or name == "parent" then return self:value({ type = "ref" }) end
    if name == "speed" and role == "animated" then return self:value({ type = "float", min = 0 }) end
    if self.is_guess then return self:value({ type = "unknown" }) end
    local shape = role == "animated" and self.shapes.animated or self.shapes.entity
    if not shape.known[name] then return self:refuse(shape, name) end
    if role == "viewer" then self.trial.is_unlikely = true end
    table.insert(self.trial.lacks, { line = self.where(), name = name, kind = kind.name })
  end)
end

return Samples
