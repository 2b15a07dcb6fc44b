-- Opens a recording for a command.
local WholeFile = require("cli.support.whole_file")
local attempt = require("cli.support.attempt")
local portable = require("cli.support.portable")
local tl = require("tidelock")

local MAGIC = "\x89TLREC"
local HIDDEN = "; without --policy, clients see no entity from there to the next policy"

local recordings = {}

---Goes by the first bytes, whatever the name. A pipe is left unread.
---@param path string
---@return boolean
function recordings.is_one(path) return WholeFile.read_start(path, #MAGIC) == MAGIC end

---@param about tidelock.RecordingInfo
---@return string[] lines one for each gap
function recordings.losses(about)
  local lines = {}
  for index, gap in ipairs(about.gaps) do
    local last, lost = gap.first + gap.ticks - 1, "no tick"
    if gap.ticks > 0 then
      local from, to = (gap.first - 1) / about.tick_rate, last / about.tick_rate
      local roughly = gap.is_estimate and "about " or ""
      lost = portable.format("ticks %d to %s%d (%.2f s to %.2f s)", gap.first, roughly, last, from, to)
    end
    if gap.lacks_policy then lost = (gap.ticks > 0 and lost .. " and " or "") .. "a policy" end
    lines[index] = ("%s, at byte %d%s"):format(lost, gap.offset, gap.lacks_policy and HIDDEN or "")
  end
  return lines
end

---@param about tidelock.RecordingInfo
---@param prefix string
function recordings.warn(about, prefix)
  if about.problem then io.stderr:write(("tidelock: %s%s\n"):format(prefix, about.problem)) end
  for _, line in ipairs(recordings.losses(about)) do
    io.stderr:write(("tidelock: %slost %s\n"):format(prefix, line))
  end
end

---Warns of a cut or damage, and fails if nothing can be played.
---@param path string
---@return tidelock.Recording
---@return tidelock.RecordingInfo
function recordings.open(path)
  local recording = attempt(tl.recording, path)
  local about = recording:about()
  if about.ticks == 0 then error(("%s: %s"):format(path, about.problem or "it has no ticks"), 0) end
  recordings.warn(about, path .. ": ")
  return recording, about
end

---What `--viewer` names: an entity's id, or else the first avatar of the client that has that identity.
---@param recording tidelock.Recording
---@param name string
---@return integer? id
function recordings.viewer(recording, name)
  local id, clients = portable.integer(name), {}
  if id then return id end
  attempt(recording.scan, recording, function(note)
    if note.type == "join" and note.identity == name then clients[note.client] = true end
    if note.type == "avatar" and clients[note.client] then id = id or note.entity end
  end)
  return id
end

---@param path string
---@return Source
function recordings.source(path)
  local recording, about = recordings.open(path)
  local ticks = about.ticks - about.lost_ticks
  local entities = {}
  local function has(name)
    local id, is_found = recordings.viewer(recording, name), false
    entities[name] = id
    local host = attempt(tl.host, { schema = about.schema, log = function() end })
    for tick = 1, id and ticks or 0 do
      attempt(tick == 1 and recording.seek or recording.advance, recording, host, 1)
      is_found = host:get(id or 0) ~= nil
      if is_found then break end
    end
    host:close()
    return is_found
  end
  local function play(tick_rate)
    local speed = about.tick_rate / tick_rate
    return {
      first = 1,
      last = math.ceil(ticks / speed),
      tick = 0,
      names = {},
      entities = entities,
      begin = function(_, host) attempt(recording.seek, recording, host, 0) end,
      step = function(self, host)
        self.tick = self.tick + 1
        attempt(self.tick == 1 and recording.seek or recording.advance, recording, host, self.tick == 1 and 1 or speed)
      end,
    }
  end
  return {
    schema = about.schema,
    events = about.events,
    tick_rate = about.tick_rate,
    is_recording = true,
    has = has,
    play = play,
  }
end

return recordings
