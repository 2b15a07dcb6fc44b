-- The line that the player is typing.
local chat = {
  draft = nil, ---@type string? nil unless they are
}

-- As in ../arena/game.lua.
local BYTES_MAX = 200

---@param key string
---@return string? text to send
function chat.press(key)
  local draft = chat.draft
  if key == "return" then chat.draft = not draft and "" or nil end
  if key == "escape" then chat.draft = nil end
  if key == "backspace" and draft then chat.draft = draft:gsub("[^\128-\191][\128-\191]*$", "") end
  return key == "return" and draft ~= "" and draft or nil
end

---@param text string
function chat.type(text)
  if chat.draft and #chat.draft + #text <= BYTES_MAX then chat.draft = chat.draft .. text end
end

return chat
