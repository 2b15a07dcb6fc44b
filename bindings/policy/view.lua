-- Checks a policy's `view`.

---@class CompiledView
---@field radius? number
---@field width? number
---@field depth? number
---@field height? number
---@field margin? number

---@param place PolicyPlace
---@param keys string[]
---@param inherited CompiledView
---@return CompiledView
local function read_shape(place, keys, inherited)
  place:members("key", keys)
  local view = { radius = place:at("radius"):positive(), margin = place:at("margin"):number(0) or inherited.margin }
  local box = place:at("box")
  if box.value == nil then
    if not view.radius then
      view.radius, view.width, view.depth, view.height =
        inherited.radius, inherited.width, inherited.depth, inherited.height
    end
    return view
  end
  if view.radius then box:fail("give a radius or a box, not both") end
  local sides = box:items()
  if #sides < 2 or #sides > 3 then
    box:fail("box takes its width and depth, and perhaps its height, as in box = { 80, 45 }")
    return view
  end
  view.width, view.depth, view.height = sides[1]:positive(), sides[2]:positive(), sides[3] and sides[3]:positive()
  return view
end

---@param place PolicyPlace
---@param schema PolicySchema
---@return CompiledView[] views by kind
return function(place, schema)
  local common = read_shape(place, { "radius", "box", "margin", "kinds" }, {})
  local views = {}
  for index in ipairs(schema.kinds) do
    views[index] = common
  end
  for _, member in ipairs(place:at("kinds"):members("kind", schema.kind_names)) do
    views[schema.kind_index[member.key]] = read_shape(member.place, { "radius", "box", "margin" }, common)
  end
  return views
end
