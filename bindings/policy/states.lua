-- Checks the `states` of a policy's animation, and numbers them.

---@class CompiledState
---@field name string
---@field id? integer
---@field loop? boolean
---@field hold? boolean
---@field length? number
---@field speed? number
---@field blend? number
---@field fps? number
---@field priority? number
---@field animation_id? integer
---@field quantized_id? integer

local STATES_MAX = 256
local NAME_MAX = 63
local SECONDS_MAX = 86400
local KEYS = { "id", "loop", "hold", "length", "speed", "blend", "fps", "priority", "formats" }

---@param place PolicyPlace
---@param low integer
---@param high integer
---@return integer?
local function whole_number(place, low, high)
  local number = place:number(low, high)
  return number and (number % 1 == 0 and math.floor(number) or place:expected("a whole number"))
end

---@param place PolicyPlace
---@param name string
---@return CompiledState
local function read_state(place, name)
  place:members("key", KEYS)
  place:at("formats"):members("format", { "animation", "quantized" })
  if #name == 0 or #name > NAME_MAX or name:find("\0", 1, true) then
    place:fail("a state's name has 1 to %d bytes", NAME_MAX)
  end
  local state = {
    name = name,
    id = whole_number(place:at("id"), 0, STATES_MAX - 1),
    loop = place:at("loop"):boolean(),
    hold = place:at("hold"):boolean(),
    length = place:at("length"):number(0.001, SECONDS_MAX),
    speed = place:at("speed"):positive(),
    blend = place:at("blend"):number(0, SECONDS_MAX),
    fps = place:at("fps"):number(0.001, 1000),
    priority = whole_number(place:at("priority"), -1000000, 1000000),
    animation_id = whole_number(place:at("formats"):at("animation"), 0, 9),
    quantized_id = whole_number(place:at("formats"):at("quantized"), 0, 65535),
  }
  if state.loop and state.hold then place:fail("a state cannot both loop and hold") end
  if state.hold == nil then state.hold = name == "death" end
  return state
end

---A number that depends on the name alone seldom changes with a reload, which clients hear of a little later.
---@param name string
---@param taken table<integer, string>
---@param first integer of those that no stock state has
---@return integer
local function free_id(name, taken, first)
  local hash = 0
  for at = 1, math.min(#name, NAME_MAX) do
    hash = (hash * 31 + name:byte(at)) % 1000003
  end
  local id = first + hash % (STATES_MAX - first)
  while taken[id] do
    id = (id + 1) % STATES_MAX
  end
  return id
end

---@param place PolicyPlace
---@return string[]
local function sorted_names(place)
  local names = {}
  for key, value in next, place.value do
    if type(key) == "string" then
      names[#names + 1] = key
    else
      place:at(key):fail("%s needs a name, as in walk = { loop = true }", place.show(value))
    end
  end
  if #names > STATES_MAX then return { place:fail("at most %d states, not %d", STATES_MAX, #names) } end
  table.sort(names)
  return names
end

---@param place PolicyPlace
---@param stock string[] the names that have numbers of their own, from 0
---@return CompiledState[]
return function(place, stock)
  local states, named, taken = {}, {}, {}
  for index, name in ipairs(sorted_names(place)) do
    local at = place:at(name, ('%s state "%s"'):format(place.label, name:sub(1, NAME_MAX)))
    local state = read_state(at, name)
    if taken[state.id] then at:at("id"):fail('id %d belongs to "%s" already', state.id, taken[state.id]) end
    if state.id then taken[state.id] = name end
    states[index], named[name] = state, state
  end
  -- An entity starts in state 0.
  if not named.idle and not taken[0] and #states < STATES_MAX then
    named.idle = { name = "idle", loop = true }
    states[#states + 1] = named.idle
  end
  for index, name in ipairs(stock) do
    local state = named[name]
    if state and not state.id and not taken[index - 1] then
      state.id, taken[index - 1] = index - 1, name
    end
  end
  for _, state in ipairs(states) do
    state.id = state.id or free_id(state.name, taken, #stock)
    taken[state.id] = state.name
  end
  return states
end
