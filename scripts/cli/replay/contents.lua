-- Prints what is in a recording.
local attempt = require("cli.support.attempt")
local native = require("cli.native")
local portable = require("cli.support.portable")
local recordings = require("cli.support.recording")
local report = require("cli.support.report")

local AVATARS_SHOWN = 12

local FIELD_TYPES = native.field_types()

local contents = {}

---A file's text must not steer the terminal.
---@param format string
local function print_line(format, ...)
  print((portable.format(format, ...):gsub("%c", "?"):gsub("\xC2[\x80-\x9F]", "?")))
end

---@param counts table<string, integer>
---@return string
local function tally(counts)
  local parts = {}
  for name, count in pairs(counts) do
    parts[#parts + 1] = ("%s %d"):format(name, count)
  end
  table.sort(parts)
  return parts[1] and table.concat(parts, ", ") or "none"
end

---@param recording tidelock.Recording
function contents.summary(recording)
  local about, counts, joins, policies, kinds = recording:about(), { input = {}, event = {}, send = {} }, 0, {}, {}
  local avatars = {}
  attempt(recording.scan, recording, function(note)
    local own, names = counts[note.type], {}
    if own then own[note.name] = (own[note.name] or 0) + 1 end
    if note.type == "join" then joins = joins + 1 end
    if note.type == "avatar" and note.entity and #avatars < AVATARS_SHOWN then
      table.insert(avatars, portable.digits(note.entity))
    end
    if note.type ~= "policy" then return end
    for index, file in ipairs(note.files) do
      names[index] = file.name
    end
    local files = names[1] and table.concat(names, ", ") or "none, so all is sent exactly"
    policies[#policies + 1] =
      portable.format("version %d from %.2f s: %s", note.version, (note.tick - 1) / about.tick_rate, files)
  end)
  for kind in pairs(about.schema or {}) do
    kinds[#kinds + 1] = kind
  end
  table.sort(kinds)
  print_line("file      %d bytes, %s", about.bytes, about.problem or "whole")
  for _, line in ipairs(recordings.losses(about)) do
    print_line("lost      %s", line)
  end
  if not about.schema then return end
  print_line("length    %.2f s: %d ticks at %g a second", about.ticks / about.tick_rate, about.ticks, about.tick_rate)
  print_line(
    "entities  %d in all, at most %d at once (%s)",
    about.spawns,
    about.most_entities,
    table.concat(kinds, ", ")
  )
  print_line("clients   %d", joins)
  if avatars[1] then
    print_line("avatars   %s%s", table.concat(avatars, ", "), #avatars == AVATARS_SHOWN and ", ..." or "")
  end
  print_line("inputs    %s", tally(counts.input))
  print_line("events    from clients: %s; from the host: %s", tally(counts.event), tally(counts.send))
  for _, line in ipairs(policies) do
    print_line("policy    %s", line)
  end
end

---@param bytes string
---@return string
local function as_hex(bytes)
  return "hex:" .. bytes:gsub(".", function(byte) return ("%02x"):format(byte:byte()) end)
end

---Under LuaJIT a large integer is a string, and only its field's type tells it from a text.
---@param value any
---@return any
local function as_integers(value)
  if type(value) == "string" then return native.json_integer(assert(portable.integer(value))) end
  for key, item in pairs(type(value) == "table" and value or {}) do
    value[key] = as_integers(item)
  end
  return value
end

---@param note tidelock.Note
---@param about tidelock.RecordingInfo
---@return string
local function note_as_json(note, about)
  note.client, note.entity = as_integers(note.client), as_integers(note.entity)
  local kind = (note.type == "input" and about.inputs or about.events or {})[note.name]
  for name, field in pairs(note.fields and kind or {}) do
    local class = FIELD_TYPES[field.of or field.type].class
    if class == "integer" or class == "ref" or (class == "flags" or class == "enum") and not field.values then
      note.fields[name] = as_integers(note.fields[name])
    end
  end
  return (native.json(report.as_utf8(note, as_hex)):gsub("\n%s*", " "))
end

---@param recording tidelock.Recording
function contents.notes(recording)
  local about = recording:about()
  attempt(recording.scan, recording, function(note) print(note_as_json(note, about)) end)
  recordings.warn(about, "")
end

return contents
