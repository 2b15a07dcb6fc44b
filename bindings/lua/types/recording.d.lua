---@meta
-- Types of recording and playing back, for editors and lua-language-server.

---Damage in the middle, or ticks that a slow disk kept out of the file. Playback goes on after it.
---@class tidelock.RecordingGap
---@field offset integer in the file
---@field first integer the first tick that is lost
---@field ticks integer how many are; it may be 0
---@field is_estimate? boolean `ticks` is; only in files of release 1.0
---@field lacks_policy? boolean a policy is lost, so one that hides every entity stands in until the next

---@class tidelock.RecordingInfo
---@field version integer of the format
---@field ending "whole"|"cut"|"damaged"
---@field problem? string where it is cut or damaged
---@field schema? tidelock.Schema nil if the file ends before it
---@field inputs? tidelock.Schema
---@field events? tidelock.Schema
---@field tick_rate number
---@field ticks integer the last that plays
---@field gaps tidelock.RecordingGap[]
---@field lost_ticks integer in the gaps
---@field bytes integer
---@field spawns integer
---@field most_entities integer

---@class tidelock.Note
---@field type "join"|"leave"|"avatar"|"input"|"event"|"send"|"policy"
---@field tick integer
---@field client? integer
---@field entity? integer the avatar, or what a send is about
---@field identity? string
---@field role? string
---@field name? string of an input or event
---@field fields? table<string, any>
---@field unreliable? boolean
---@field version? integer of a policy
---@field files? { name: string, source: string }[] the policy, then what it requires

---@class tidelock.Recording
local Recording = {}

---@return tidelock.RecordingInfo
function Recording:about() end

---Calls `visit` with every note, in order.
---@param visit fun(note: tidelock.Note)
---@return true?
---@return string? message
function Recording:scan(visit) end

---Cuts the host's world to a tick, or if that is lost to the first after it.
---@param host tidelock.Host
---@param tick integer from 1; at 0 the world is empty
---@return number? position in ticks
---@return string? message
function Recording:seek(host, tick) end

---Plays on, over lost ticks in no time, and stops at the end.
---@param host tidelock.Host
---@param ticks? number 1 by default; it need not be whole
---@return number? position in ticks
---@return string? message
function Recording:advance(host, ticks) end

function Recording:close() end

---@class tidelock.Host
local Host = {}

---Records from the next tick on, to a file that must not exist.
---@param path string
---@return true?
---@return string? message
function Host:record(path) end

---@return true?
---@return string? message if a write failed, or ticks were left out
function Host:stop_recording() end

---@class tidelock
local tl = {}

---@param path string
---@return tidelock.Recording?
---@return string? message
function tl.recording(path) end
