---@meta tidelock
-- Types of the `tidelock` module, for editors and lua-language-server. Times are seconds, and angles degrees.
-- Misuse raises an error; an expected failure returns nil and a message.

---Under LuaJIT, an id or any other integer of 2^53 or more is a decimal string, also where a result says `integer`.
---@alias tidelock.Id integer|string

---@alias tidelock.Type
---| "bool"
---| "int"
---| "float"
---| "angle"
---| "vec2"
---| "vec3"
---| "quat"
---| "position"
---| "enum"
---| "flags"
---| "string"
---| "bytes"
---| "ref"
---| "list"
---| "map"
---| "animation"

---@class tidelock.Item
---@field type tidelock.Type
---@field step? number
---@field min? number
---@field max? number
---@field values? string[] the names of an enum, of flags or of animation states

---@class tidelock.Field: tidelock.Item
---@field of? tidelock.Type|tidelock.Item what a list or map holds
---@field to? "all"|"owner"|"team"|"host"
---@field team? boolean marks the field that `to = "team"` compares
---@field dimensions? 2|3 of a position

---@alias tidelock.Schema table<string, table<string, tidelock.Type|tidelock.Field>> fields by name, by kind

---@class tidelock.State
---@field id integer
---@field kind string
---@field owner? integer
---@field parent? integer
---@field layer? integer
---@field [string] any the kind's own fields

---@class tidelock.Animation
---@field state string
---@field previous? string
---@field time number
---@field blend number the weight of `state` against `previous`
---@field rate number
---@field speed number at which `time` runs; 0 while it is paused
---@field frame integer
---@field loop boolean

---@class tidelock.Sample: tidelock.State
---@field velocity? number[]
---@field world_position? number[]
---@field world_rotation? number[] a quaternion, if the entity or a parent has a field that orients
---@field world_yaw? number the same in degrees about z
---@field animation? tidelock.Animation

---@alias tidelock.Listener fun(host: tidelock.Host, client: tidelock.ClientInfo, name: string, fields: table)

---The same table from join to leave, so a game can keep its own notes in it.
---@class tidelock.ClientInfo
---@field id integer
---@field identity string
---@field role string
---@field avatar? integer
---@field [string] any

---@class tidelock.Callbacks
---@field start? fun(host: tidelock.Host)
---@field tick? fun(host: tidelock.Host, dt: number)
---@field join? fun(host: tidelock.Host, client: tidelock.ClientInfo): integer? returns the avatar
---@field leave? fun(host: tidelock.Host, client: tidelock.ClientInfo)

---What a script for `tidelock serve` returns.
---@class tidelock.Game: tidelock.Callbacks
---@field schema tidelock.Schema
---@field inputs? tidelock.Schema
---@field events? tidelock.Schema
---@field step? tidelock.Step
---@field simulate? table<string, tidelock.Simulate> by kind
---@field input? tidelock.Listener
---@field event? tidelock.Listener
---@field admit? fun(host: tidelock.Host, client: tidelock.Admission): boolean? whether a dialect's client may join
---@field dialects? table<tidelock.Dialect, tidelock.Mapping>
---@field bodies? table<string, tidelock.Body> by kind, for raycast and overlap
---@field history? boolean keeps the recent past, as a host with inputs always does
---@field max_entities? integer
---@field max_fields? integer in a kind
---@field max_state? integer bytes in one entity's strings, lists and maps
---@field max_event? integer bytes
---@field max_json_depth? integer of a dialect's message
---@field max_policy_source? integer bytes
---@field max_policy_memory? integer bytes
---@field max_policy_load? number seconds' worth of fuel
---@field max_policy_call? number seconds' worth of fuel

---@class tidelock.HostOptions: tidelock.Game
---@field policy? string a file's path
---@field tick_rate? number
---@field max_clients? integer
---@field threads? integer that share each tick
---@field secret_ids? boolean from the start, and not only once the host listens
---@field grace? number how long a client that will reconnect keeps its place
---@field takeover? boolean a new connection of an identity gets its waiting place without a ticket
---@field latency_warning? number a longer round trip is logged
---@field log? fun(host: tidelock.Host, line: string, level: "info"|"warning"|"error")

---@alias tidelock.Transport "udp"|"tcp"|"websocket"

---@class tidelock.ListenOptions
---@field key? string 32 bytes or 64 hex digits; a dialect has none
---@field dialect? tidelock.Dialect
---@field mapping? tidelock.Mapping
---@field address? string
---@field public_address? string|string[] those that tokens name
---@field token_lifetime? number the seconds that another service's tokens live
---@field transport? tidelock.Transport
---@field certificate? string a PEM file, which puts a stream under TLS
---@field private_key? string the certificate's
---@field origins? string[] other sites whose pages may connect; "*" is any
---@field files? string a folder to serve over HTTP
---@field guests? "any" lets whoever can reach the port fetch a token from /token
---@field tls_proxy? boolean a proxy adds TLS, so a stream with no certificate may listen off loopback
---@field trusted_proxies? string[] addresses and CIDR ranges whose forwarding headers are believed
---@field max_handshakes? integer
---@field max_per_address? integer
---@field max_message? integer
---@field max_rate? integer
---@field read_timeout? number
---@field write_timeout? number
---@field ping_interval? number

---@class tidelock.ConnectOptions
---@field token? string 2,048 bytes, plain or in base64
---@field send? fun(bytes: string) in place of a token, on the game's own transport; it cannot use the client
---@field transport? tidelock.Transport
---@field address? string of a stream, where that is not the token's
---@field tls? boolean
---@field trusted? string a PEM file of authorities, in place of the system's
---@field renew? fun(client: tidelock.Client): string|false|nil a fresh token, false for none, or nil to answer later
---@field attempts? integer to reconnect, in a row
---@field ticket? string from an earlier client's `ticket`, to get its place

---Counted since the policy was last loaded.
---@class tidelock.TierStats
---@field name string
---@field state_bytes integer
---@field updates integer

---@class tidelock.HostStats
---@field ticks integer
---@field entities integer
---@field clients integer
---@field state_bytes integer
---@field wire_bytes integer
---@field packets integer
---@field malformed integer
---@field forged integer
---@field replayed integer
---@field denied integer
---@field dropped integer
---@field limited integer
---@field reconnections integer
---@field allocations integer
---@field tick_seconds number of the last tick, without the game's callback and the sockets
---@field tiers tidelock.TierStats[]
---@field policy_calls integer of the policy's Lua functions
---@field refusals table<string, integer> by code
---@field conflicts table<string, { kept: integer, replaced: integer, merged: integer }> by strategy
---@field kicks integer
---@field snapshots integer
---@field rollbacks integer to an earlier version of the policy
---@field policy_error? string the last one since a policy loaded

---@class tidelock.Host
local Host = {}

---@param kind string
---@param fields? table<string, any>
---@return integer? id nil if the world is full
---@return string? message
function Host:spawn(kind, fields) end

---@param id tidelock.Id
---@param fields table<string, any>
function Host:set(id, fields) end

---@param id tidelock.Id
---@return tidelock.State?
function Host:get(id) end

---@param id tidelock.Id
---@param position number[]
function Host:teleport(id, position) end

---@param id tidelock.Id
function Host:despawn(id) end

---@param id tidelock.Id
---@param client_id? integer nil gives it back to the host
function Host:set_owner(id, client_id) end

---@param client_id integer
---@param id? tidelock.Id nil for none
function Host:set_avatar(client_id, id) end

---An entity's id, or a fixed place such as `{ x, y, z, layer = 2 }`.
---@alias tidelock.Viewpoint tidelock.Id|{ [integer]: number, layer?: integer }

---Replaces the places that a client sees from, beside its avatar.
---@param client_id integer
---@param viewpoints tidelock.Viewpoint[] up to 8
function Host:set_viewpoints(client_id, viewpoints) end

---Lets a client see beyond the policy's view, or takes that away again.
---@param client_id integer
---@param is_spectator boolean
function Host:set_spectator(client_id, is_spectator) end

---Tells the client that it is KICKED, and soon drops it with no grace period.
---@param client_id integer
---@return true? kicked nil if it has left
---@return string? message
function Host:kick(client_id) end

---@return integer? version
---@return string? message
function Host:reload() end

---@return integer
function Host:policy_version() end

---@param options tidelock.ListenOptions
---@return string? address with its real port
---@return string? message
function Host:listen(options) end

---@param name string
---@param fields? table<string, any>
---@param options? { to?: integer, about?: tidelock.Id, unreliable?: boolean }
---@return true? sent nil if a client's queue is full
---@return string? message
function Host:send(name, fields, options) end

---@class (exact) tidelock.PlayOptions
---@field layer? string an animation field; the main layer by default
---@field speed? number from 0, which pauses, to 20; 1 by default

---Starts an animation state. With no state, what is playing goes on at the options' speed.
---@param id tidelock.Id
---@param state string?
---@param options? tidelock.PlayOptions
---@return boolean started false if one of higher priority is playing
function Host:play(id, state, options) end

---@return tidelock.HostStats
function Host:stats() end

---Says goodbye to each client once that has its reliable events, within a bounded wait.
function Host:close() end

---@class tidelock.Event
---@field type "spawn"|"despawn"|"animation"|"event"|"created"|"error"
---@field sequence? integer of the write that it answers
---@field id? integer
---@field kind? string
---@field state? string of an animation
---@field layer? string of an animation: the name of its field
---@field name? string of an event
---@field fields? table<string, any> of an event
---@field code? string of an error

---@class tidelock.ClientStats
---@field connection "connecting"|"connected"|"reconnecting"|"disconnected"
---@field reason? string why it is disconnected or reconnecting
---@field state_bytes integer
---@field wire_bytes integer
---@field packets integer
---@field packets_sent integer
---@field updates integer
---@field dropped integer
---@field lost_events integer
---@field tick_rate number
---@field avatar? integer if the host has a step
---@field corrections integer
---@field reconnections integer
---@field resumptions integer the reconnections that lost nothing
---@field resets integer
---@field acknowledged integer
---@field desyncs integer
---@field rtt number
---@field jitter number
---@field loss number
---@field delay number
---@field time number the host's time being drawn

---@class tidelock.Client
---@field id? integer once the host has told it
local Client = {}

---The newest state received.
---@param id tidelock.Id
---@return tidelock.State?
function Client:get(id) end

---The state to draw now.
---@param id tidelock.Id
---@return tidelock.Sample?
function Client:sample(id) end

---@param which? "held"|"drawn"
---@return integer[] ids sorted
function Client:entities(which) end

---Drains the events.
---@return tidelock.Event[]
function Client:events() end

---@param name string
---@param fields? table<string, any>
---@return integer? sequence nil until the client is connected
---@return string? message
function Client:input(name, fields) end

---@param step? tidelock.Step
---@param simulate? table<string, tidelock.Simulate> by kind
function Client:predict(step, simulate) end

---@param name string
---@param fields? table<string, any>
---@param options? { unreliable?: boolean }
---@return true? sent nil until the client is connected, or if its queue is full
---@return string? message
function Client:send(name, fields, options) end

---@return tidelock.ClientStats
function Client:stats() end

---Answers the `renew` function later.
---@param token? string nil if there is none this time
---@return true? taken nil if the client is not waiting for one
---@return string? message
function Client:renew(token) end

---The secret with which a relaunched game can get this client's place. The host then keeps it even without `renew`.
---@return string ticket 32 hex digits
function Client:ticket() end

---Says goodbye once the host has its reliable events and writes, within a bounded wait.
function Client:close() end

---@class tidelock.Conditions
---@field link? "lan"|"wifi"|"mobile"|"satellite"|"tor" sets all the others, but for those given too
---@field latency? number one way
---@field jitter? number
---@field loss? number
---@field burst? number the mean seconds of an outage, which is how the loss then comes
---@field duplicate? number
---@field bandwidth? number|false bytes a second; false lifts the limit

---@class tidelock.SimClientOptions: tidelock.Conditions
---@field avatar? tidelock.Id
---@field identity? string
---@field role? string
---@field tap? fun(datagram: string): string|false|nil sees what the client is sent; may replace it, or drop it
---@field tap_up? fun(datagram: string): string|false|nil the same for what the client sends

---@class tidelock.Sim
local Sim = {}

---@param options? tidelock.SimClientOptions
---@return tidelock.Client? client nil if the host is full
---@return string? message
function Sim:connect(options) end

---@param client tidelock.Client
---@param conditions tidelock.Conditions
function Sim:link(client, conditions) end

---On the next tick the client loses its connection. It resumes if it is back within the host's `grace`.
---@param client tidelock.Client
---@param seconds? number until it reconnects; 0 by default
function Sim:drop(client, seconds) end

---@param client tidelock.Client
---@return number seconds that a datagram sent to it now would wait for the link's bandwidth
function Sim:queue_delay(client) end

---Each client draws one frame a tick.
---@param ticks? integer
function Sim:step(ticks) end

---Runs the ticks that fall within that time, and draws one frame.
---@param seconds number
function Sim:frame(seconds) end

---@return number
function Sim:now() end

---@class tidelock.TokenOptions
---@field key string
---@field address string|string[] of one host
---@field identity? string
---@field role? string
---@field expires_in? number
---@field timeout? number

---@class tidelock
---@field version string
local tl = {}

---@param options tidelock.HostOptions
---@return tidelock.Host? host nil if the policy cannot be loaded
---@return string? message
function tl.host(options) end

---Puts the host on virtual time.
---@param host tidelock.Host
---@param options? { seed?: integer }
---@return tidelock.Sim
function tl.sim(host, options) end

---Starts a game on a simulated network, and gives busted's `assert` sees, tier, converged and bandwidth.
---@param options tidelock.ScenarioOptions
---@return tidelock.Scenario
function tl.scenario(options) end

---@param options tidelock.ConnectOptions
---@return tidelock.Client?
---@return string? message
function tl.connect(options) end

---Drives every host and client in real time.
---@param seconds number
function tl.run(seconds) end

---@return string hex
function tl.key() end

---@param options tidelock.TokenOptions
---@return string base64
function tl.token(options) end

---@param options? { input?: string, max_speed?: number, acceleration?: number, friction?: number }
---@return tidelock.Step
function tl.walk(options) end

---@type tidelock.Formats
tl.formats = nil

return tl
