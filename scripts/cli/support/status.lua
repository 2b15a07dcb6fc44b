-- The line of figures that `serve` prints each second.
local report = require("cli.support.report")

---@class Status
---@field host tidelock.Host
---@field since number when the last line was made
---@field wire_bytes integer sent by then
---@field version integer the policy that the tiers are counted under
---@field tiers_since number
---@field tiers tidelock.TierStats[] as they stood at tiers_since
---@field tick_seconds number[]
local Status = {}
Status.__index = Status

---@param bytes number
---@return string
local function rate(bytes)
  if bytes < 1e3 then return ("%.0f B/s"):format(bytes) end
  return bytes < 1e6 and ("%.1f kB/s"):format(bytes / 1e3) or ("%.2f MB/s"):format(bytes / 1e6)
end

---@param host tidelock.Host
---@param now number
---@return Status
function Status.new(host, now)
  local self = { host = host, since = now, wire_bytes = 0, tiers = {}, tiers_since = now, tick_seconds = {} }
  self.version = host:policy_version()
  return setmetatable(self, Status)
end

---Call before each tick, to note how long the previous tick took.
---@param now number
function Status:observe(now)
  table.insert(self.tick_seconds, self.host:stats().tick_seconds)
  self:follow_reload(now)
end

---A reload starts the tiers' counts again.
---@param now number
function Status:follow_reload(now)
  local version = self.host:policy_version()
  if version ~= self.version then
    self.version, self.tiers, self.tiers_since = version, {}, now
  end
end

---The host times whole ticks only, so a tier's part is estimated from its share of the updates.
---@param tiers tidelock.TierStats[]
---@param seconds number
---@param tick_ms number
---@return string
---@return table[] figures
function Status:describe_tiers(tiers, seconds, tick_ms)
  local function growth(index, name) return tiers[index][name] - ((self.tiers[index] or {})[name] or 0) end
  local updates, parts, figures = 0, {}, {}
  for index in ipairs(tiers) do
    updates = updates + growth(index, "updates")
  end
  for index, tier in ipairs(tiers) do
    local share = growth(index, "updates") / math.max(updates, 1)
    local bytes = growth(index, "state_bytes") / seconds
    parts[index] = (" | %s %s ~%.2f ms"):format(tier.name, rate(bytes), share * tick_ms)
    figures[index] = { name = tier.name, state_bytes_per_second = bytes }
  end
  return table.concat(parts), figures
end

Status.LEGEND = "each second: the median tick and all bytes sent; for each tier, its state bytes and"
  .. " (~) its part of the tick, estimated from its share of the updates"

---The figures since the last line.
---@param now number
---@return string
---@return table figures the same, for a program
function Status:line(now)
  self:follow_reload(now)
  local stats = self.host:stats()
  for index, seconds in ipairs(self.tick_seconds) do
    self.tick_seconds[index] = seconds * 1000
  end
  local tick_ms = report.percentiles(self.tick_seconds, 0.5)
  local bytes = (stats.wire_bytes - self.wire_bytes) / (now - self.since)
  local tiers_text, tiers = self:describe_tiers(stats.tiers, math.max(now - self.tiers_since, 1e-3), tick_ms)
  local line = ("policy %d, %d clients, tick %.2f ms, %s"):format(self.version, stats.clients, tick_ms, rate(bytes))
  self.since, self.wire_bytes, self.tick_seconds = now, stats.wire_bytes, {}
  self.tiers_since, self.tiers = now, stats.tiers
  return line .. tiers_text,
    { policy = self.version, clients = stats.clients, tick_ms = tick_ms, wire_bytes_per_second = bytes, tiers = tiers }
end

return Status
