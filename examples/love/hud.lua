-- What lies over the arena, in pixels: names, scores, the feed of kills, the chat, the map and notices.
local chat = require("chat")
local floor = require("floor")
local paint = require("paint")

local graphics, rgb, colour_of = love.graphics, paint.rgb, paint.colour_of

local FONT, LARGE_FONT = graphics.newFont(13), graphics.newFont(24)
local WHITE, GREY = rgb(0xe8eefb), rgb(0x93a5c2)
local EDGE, ROW, MAP = 14, 22, 120
local SCORE_ROWS, FEED_LINES, FEED_SECONDS, NAME_PIXELS = 8, 5, 8, 110
local HINTS = {}
for _, hint in ipairs({ { "WASD", "move" }, { "Mouse", "fire" }, { "G", "grenade" }, { "Enter", "chat" } }) do
  for _, part in ipairs({ WHITE, hint[1], GREY, " " .. hint[2] .. "    " }) do
    table.insert(HINTS, part)
  end
end

local hud = {}

local kills, remarks = {}, {}

---Other players choose these bytes, and LÖVE raises an error for any that are not UTF-8.
---@param text string
---@param pixels number the rest is left out
---@return string
local function legible(text, pixels)
  local line = text:gsub("%c", " ")
  if not pcall(FONT.getWidth, FONT, line) then line = line:gsub("[\128-\255]", "?") end
  return select(2, FONT:getWrap(line, pixels))[1] or ""
end

---@type fun(x: number, y: number, width: number, height: number)
local function panel(x, y, width, height)
  graphics.setColor(rgb(0x070c17, 0.85))
  graphics.rectangle("fill", x, y, width, height, 7)
  graphics.setColor(rgb(0x22324f))
  graphics.setLineWidth(1)
  graphics.rectangle("line", x + 0.5, y + 0.5, width, height, 7)
end

---@param parts (Colour|string)[] each text after its colour
---@param x number
---@param y number
---@param share? number of its width that lies left of x
local function write(parts, x, y, share)
  local text = graphics.newText(FONT, parts)
  graphics.setColor(1, 1, 1)
  graphics.draw(text, math.floor(x - text:getWidth() * (share or 0)), math.floor(y))
  text:release()
end

---@param feed table[]
---@param parts (Colour|string)[]
local function add_line(feed, parts)
  table.insert(feed, { parts = parts, added = love.timer.getTime() })
  if #feed > FEED_LINES then table.remove(feed, 1) end
end

---@type fun(killer: string, verb: string, victim: string)
function hud.add_kill(killer, verb, victim)
  local first, second = legible(killer, NAME_PIXELS), legible(victim, NAME_PIXELS)
  add_line(kills, { colour_of(killer, 0.7), first, GREY, " " .. verb .. " ", colour_of(victim, 0.7), second })
end

---@type fun(name: string, text: string)
function hud.add_chat(name, text)
  add_line(remarks, { colour_of(name, 0.7), legible(name, NAME_PIXELS), WHITE, "  " .. legible(text, 700) })
end

---@type fun(feed: table[], x: number, y: number, share: number)
local function draw_feed(feed, x, y, share)
  for index, line in ipairs(feed) do
    if love.timer.getTime() - line.added < FEED_SECONDS then write(line.parts, x, y + (index - 1) * ROW, share) end
  end
end

---@type fun(players: Player[], own: Player)
local function draw_scores(players, own)
  local ranked, rows = {}, {}
  for index, player in ipairs(players) do
    ranked[index] = player
  end
  table.sort(ranked, function(a, b) return a.kills > b.kills or a.kills == b.kills and a.id < b.id end)
  for rank, player in ipairs(ranked) do
    if rank <= SCORE_ROWS or player == own then table.insert(rows, player) end
  end
  panel(EDGE, EDGE, 170, (#rows + 1) * ROW + 12)
  write({ GREY, "PLAYER" }, EDGE + 12, EDGE + 9)
  write({ GREY, "KILLS" }, EDGE + 158, EDGE + 9, 1)
  for index, player in ipairs(rows) do
    local y = EDGE + 9 + index * ROW
    graphics.setColor(1, 1, 1, player == own and 0.1 or 0)
    graphics.rectangle("fill", EDGE + 5, y - 3, 161, ROW, 4)
    write({ colour_of(player.name, 0.7), legible(player.name, NAME_PIXELS) }, EDGE + 12, y)
    write({ WHITE, tostring(player.kills) }, EDGE + 158, y, 1)
  end
end

---@type fun(players: Player[], own: Player, left: number, top: number)
local function draw_map(players, own, left, top)
  panel(left, top, MAP, MAP)
  local scale = MAP / 2 / (floor.WALL + 2)
  for _, player in ipairs(players) do
    local x, y = left + MAP / 2 + player.x * scale, top + MAP / 2 - player.y * scale
    if player.health > 0 then paint.disc(colour_of(player.name, 0.68), x, y, 2.6) end
    if player == own then paint.ring(WHITE, 1, x, y, 5) end
  end
end

---@type fun(players: Player[], own: Player, stats: tidelock.ClientStats)
function hud.draw(players, own, stats)
  local width, height = graphics.getDimensions()
  local bottom = height - EDGE - 16
  draw_scores(players, own)
  draw_feed(kills, width - EDGE, EDGE, 1)
  draw_feed(remarks, EDGE, bottom - #remarks * ROW - 6, 0)
  draw_map(players, own, width - EDGE - MAP, bottom - MAP - 8)
  if chat.draft then return write({ GREY, "Say  ", WHITE, chat.draft .. "_" }, EDGE, bottom) end
  write(HINTS, EDGE, bottom)
  write({ GREY, ("round trip %.0f ms"):format(stats.rtt * 1000) }, width - EDGE, bottom, 1)
end

---@type fun(player: Player, x: number, y: number)
function hud.draw_label(player, x, y)
  local share = player.health / 100
  write({ share > 0 and colour_of(player.name, 0.8) or GREY, legible(player.name, NAME_PIXELS) }, x, y - 21, 0.5)
  if share == 0 then return end
  paint.line(rgb(0x060a13), 6, x - 17, y, x + 17, y)
  paint.line(
    rgb(share > 0.7 and 0x5be8a5 or share > 0.4 and 0xffc65c or 0xff6b7d),
    3,
    x - 17,
    y,
    x - 17 + 34 * share,
    y
  )
end

---@type fun(title: string, advice: string)
function hud.draw_notice(title, advice)
  local width, height = graphics.getDimensions()
  local inner = math.min(720, width - 80)
  local tall = #select(2, FONT:getWrap(advice, inner)) * FONT:getHeight() + 100
  local left, top = math.floor((width - inner) / 2), math.floor((height - tall) / 2)
  panel(left - 24, top, inner + 48, tall)
  graphics.setColor(WHITE)
  graphics.printf(title, LARGE_FONT, left, top + 24, inner, "center")
  graphics.setColor(GREY)
  graphics.printf(advice, FONT, left, top + 72, inner, "center")
end

return hud
