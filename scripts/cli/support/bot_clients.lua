-- The clients of `bots` and `serve --bots`, which connect over real sockets and may be played by a script.
local attempt = require("cli.support.attempt")
local native = require("cli.native")
local tl = require("tidelock")

local bot_clients = { POLL_SECONDS = 0.1 }

-- Open files beside the bots' sockets: the standard streams and the event loop's own.
local SPARE_FILES = 32

---@class Bot
---@field client tidelock.Client
---@field started number
---@field seconds number for how long it has been connected, its handshake included
---@field stats tidelock.ClientStats
---@field play? fun(events: tidelock.Event[], dt: number) what the script gave for it

---@param count integer
---@param secret string the host's key
---@param address string the one that tokens name
---@param transport? table more options for tl.connect
---@return Bot[]
function bot_clients.connect(count, secret, address, transport)
  local bots, options = {}, transport or {}
  local files = native.allow_open_files(count + SPARE_FILES)
  if files < count + SPARE_FILES then
    local cause = "%d bots need %d open files, and the limit is %d (see ulimit -n)"
    error(cause:format(count, count + SPARE_FILES, files), 0)
  end
  for number = 1, count do
    local login = { key = secret, address = address, identity = "bot " .. number }
    options.token, options.renew = attempt(tl.token, login), function() return tl.token(login) end
    local client = attempt(tl.connect, options)
    bots[number] = { client = client, started = native.now(), seconds = 0, stats = client:stats() }
  end
  return bots
end

---@param bot Bot
---@param number integer
---@param script tidelock.BotScript
local function play_tick(bot, number, script)
  bot.play = bot.play or attempt(script, bot.client, number)
  if type(bot.play) ~= "function" then
    error(("a bot script's function returns the one to call on each tick, not %s"):format(type(bot.play)), 0)
  end
  -- What the script returns is no failure of the command's.
  attempt(function() bot.play(bot.client:events(), 1 / bot.stats.tick_rate) end)
end

---@param bots Bot[]
---@param script? tidelock.BotScript
---@return number? seconds until the next poll; nil if no bot is left
function bot_clients.poll(bots, script)
  local now, interval = native.now(), nil
  for number, bot in ipairs(bots) do
    if bot.stats.connection ~= "disconnected" then
      bot.stats, interval = bot.client:stats(), interval or bot_clients.POLL_SECONDS
      if not script then
        bot.client:events()
      elseif bot.client.id and bot.stats.connection == "connected" then
        play_tick(bot, number, script)
        interval = 1 / bot.stats.tick_rate
      end
      -- A bot that came and went between two polls has an id to show for it.
      if bot.client.id then bot.seconds = now - bot.started end
    end
  end
  return interval
end

return bot_clients
