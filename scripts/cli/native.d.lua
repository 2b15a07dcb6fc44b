---@meta cli.native
-- Types of what bindings/cli gives the commands.

---@class Crowd
local Crowd = {}

---Moves everyone by a sixtieth of a second.
---@param host tidelock.Host
function Crowd:step(host) end

---@param number integer from 1
---@return integer id
function Crowd:id(number) end

---Compares what a simulated client draws with the host's own state at the time shown.
---@class ErrorMeter
local ErrorMeter = {}

---Call at the end of the host's `tick` callback.
function ErrorMeter:record() end

---Call after each frame. It drains the client's events.
---@param from number the host's time before which nothing counts
---@return number time the host's time being drawn
function ErrorMeter:frame(from) end

---The position error since the last call.
---@return number? mean
---@return number? worst
function ErrorMeter:recent() end

---@return table<string, tidelock.Type> types of the fields measured, by name
function ErrorMeter:fields() end

---@param shares number[] rising
---@param field? string all positions by default
---@param tier? integer its place in the host's statistics; all by default
---@return number[]? errors nil if nothing was measured
---@return integer? samples
function ErrorMeter:percentiles(shares, field, tier) end

---A file that is being written. Closing it before `finish` leaves nothing behind.
---@class NativeFile
local NativeFile = {}

---@param text string
---@return true?
---@return string? cause
function NativeFile:write(text) end

---@return true?
---@return string? cause
---@return boolean? exists
function NativeFile:finish() end

---@return string path
function NativeFile:temporary() end

function NativeFile:close() end

local native = {}

---@param host tidelock.Host
---@param client tidelock.Client
---@return ErrorMeter
function native.error_meter(host, client) end

---@return table<string|integer, FieldType> rows of the table of field types, in order and by name
function native.field_types() end

---From here on the first SIGINT or SIGTERM only makes `interrupted` true.
function native.catch_interrupts() end

---@return boolean
function native.interrupted() end

---@return number seconds on a steady clock
function native.now() end

---@return string bytes what standard input has ready, without waiting
function native.read_stdin() end

---@return boolean is_terminal standard input
function native.has_terminal() end

---From here on SIGHUP does not end the process.
function native.catch_hangups() end

---@return boolean has_come a SIGHUP, since the last call
function native.take_hangup() end

---The host logs what comes of it.
---@param host tidelock.Host
function native.reread_certificates(host) end

---From here on `write_output` never waits for a reader, and SIGPIPE does not end the process. Call it once.
function native.queue_output() end

---@param stream "stdout"|"stderr"
---@param text string
---@return boolean is_taken
function native.write_output(stream, text) end

---@param wanted integer
---@return integer allowed
function native.allow_open_files(wanted) end

---@param a string
---@param b string
---@return boolean
function native.same_file(a, b) end

---@param path string
---@return number? bytes nil unless it is a regular file
function native.file_size(path) end

---Finds whether the path can be written, and leaves it as it is.
---@param path string
---@return string? target where its symlinks lead; empty for a pipe, a device or standard output
---@return string? cause
function native.check_writable(path) end

---@param path string
---@param mode "replace"|"new"|"secret"|"scratch" as in bindings/cli/whole_file.c
---@return NativeFile?
---@return string? cause
---@return boolean? exists
function native.open_whole_file(path, mode) end

---@param host tidelock.Host
---@return string[] paths of its policy, and of each file that it asked for
function native.policy_files(host) end

---@param path string
---@return true?
---@return string? message
function native.create_folder(path) end

---@return string path of this program
function native.executable() end

---@param list "starter"|"inspector"|"command"
---@return table<string, string> texts by their names in bindings/lua_support/embedded.h's list
function native.embedded_files(list) end

---@param text string
---@return string
function native.sha256_base64(text) end

---@param text string
---@return integer? at the first byte that is no part of a character
function native.find_invalid_utf8(text) end

---Iterates over rows, giving the line on which each starts and its trimmed cells. A row whose quote never closes has no
---cells, and is the last.
---@param text string with plain line feeds
---@param delimiter string a space stands for any run of spaces
---@return fun(): integer?, string[]?
function native.csv_rows(text, delimiter) end

---@param path string
---@param schema tidelock.Schema
---@param is_guess boolean the game's own kinds and fields are not known
---@return string[] findings each as "file:line: text"
function native.check_policy(path, schema, is_guess) end

---@param host tidelock.Host
---@param count integer
---@param moving? integer all of them unless given
---@param side? number of their square
---@param sets_each? boolean Writes each entity with `set`, and not by columns.
---@return Crowd
function native.crowd(host, count, moving, side, sets_each) end

---@param value any
---@return string
function native.json(value) end

---@param integer integer under LuaJIT it may be a string of digits
---@return userdata boxed which `json` writes as a number
function native.json_integer(integer) end

---@param host tidelock.Host
---@param crowd Crowd
---@param clients integer
---@param latency number
---@return table<string, any> figures
---@return number[] tick_seconds
---@return table<string, number[]> errors by tier
function native.bench(host, crowd, clients, latency) end

---Takes JSON to hex, and raises the cause if it cannot.
---@param format tidelock.Format
---@param line string
---@param options tidelock.FormatOptions
---@return string
function native.encode_line(format, line, options) end

---Takes hex to JSON, and raises the cause if it cannot.
---@param format tidelock.Format
---@param line string
---@param options tidelock.FormatOptions
---@return string
function native.decode_line(format, line, options) end

---@return string[] names of the limits of tl.host that a game script may set
function native.game_limits() end

---Raises if a game script's `dialects` has an unknown key, or a mapping of the wrong form.
---@param dialects? table
function native.check_dialects(dialects) end

return native
