---@meta
-- The policy table, for editors that use the Lua language server. Put `---@type tidelock.Policy` above `return {`.

---@class (exact) tidelock.Policy
---@field view? tidelock.View what a client can see; everything, without one
---@field tiers? tidelock.Tier[] the first match wins
---@field classify? tidelock.Classify
---@field throttle? tidelock.Throttle|tidelock.ChooseThrottle
---@field animation? tidelock.AnimationPolicy
---@field prediction? tidelock.PredictionPolicy
---@field rewind? tidelock.RewindPolicy
---@field writes? table<string, tidelock.WriteRule|tidelock.CheckWrite> by kind; with no rule a client writes nothing
---@field refusals? { kick?: integer }
---@field conflicts? tidelock.ConflictPolicy

---@class (exact) tidelock.ViewShape
---@field radius? number
---@field box? number[] the whole width and depth, and perhaps height, centred on the viewer
---@field margin? number how much further out what is in view stays

---@class (exact) tidelock.View: tidelock.ViewShape
---@field kinds? table<string, tidelock.ViewShape> other shapes for some kinds

---@alias tidelock.Test boolean|number|string|{ min?: number, max?: number }

---@class (exact) tidelock.Tier
---@field name? string for `classify` and the statistics
---@field kind? string|string[] matches only these kinds
---@field when? table<string, tidelock.Test|tidelock.Test[]> matches only while each field has one of these values
---@field owned? boolean matches only what the client owns, or only what it does not
---@field within? number matches only this close
---@field margin? number how far past `within` an entity keeps the tier; 5% of it by default
---@field rate? number updates a second, at most
---@field tolerance? table<string, number> how far off each field may be, by its name or its type's; others are exact
---@field immediate? string|string[] fields whose changes do not wait for the rate
---@field weight? number its share when not everything can be sent
---@field always? boolean shows what matches even out of view
---@field keep? boolean|"live" out of view, the client keeps what it last saw; "live" goes on updating it

---An entity's fields, to read. For a client with no avatar, all of the viewer's are nil.
---@class tidelock.PolicyEntity
---@field id integer
---@field kind string
---@field layer integer
---@field owner? integer
---@field parent? integer
---@field [string] any

---@class (exact) tidelock.PolicyClient
---@field id integer
---@field role string
---@field identity string

---Returns a tier's name, false to hide the entity, or nil to leave it to the list.
---@alias tidelock.Classify
---| fun(entity: tidelock.PolicyEntity, viewer: tidelock.PolicyEntity, client: tidelock.PolicyClient): string|false|nil

---@class (exact) tidelock.Throttle
---@field budget? number wire bytes a second for one client, at least 200
---@field packet_rate? number|{ down?: number, up?: number } packets a second
---@field refresh? number seconds in which everything is sent again
---@field delay? { min?: number, max?: number } bounds on the client's playback delay, in seconds

---@class (exact) tidelock.Link
---@field rtt number the round trip in seconds
---@field loss number the share of packets lost, from 0 to 1
---@field jitter number seconds
---@field role string

---Asked about twice a second for each client.
---@alias tidelock.ChooseThrottle fun(link: tidelock.Link, client: tidelock.PolicyClient): tidelock.Throttle?

---@class (exact) tidelock.AnimationState
---@field id? integer its number, from 0 to 255
---@field loop? boolean
---@field length? number seconds; a one-shot without it lasts until the next
---@field hold? boolean a one-shot stays on its last frame; by default only `death` does
---@field priority? integer a one-shot does not interrupt a higher one; 0 by default
---@field formats? { animation?: integer, quantized?: integer } its ids for clients that speak a dialect
---@field blend? number seconds in which it fades in; 0.2 by default
---@field speed? number at which it plays at rate 1
---@field fps? number frames a second; 30 by default

---@class (exact) tidelock.AnimationRule
---@field state string
---@field when? table<string, tidelock.Test|tidelock.Test[]> matches only while each field has one of these values
---@field faster_than? number matches only above this speed across the ground

---@class tidelock.AnimatedEntity: tidelock.PolicyEntity
---@field speed number across the ground, unless the kind has a field of this name

---@class (exact) tidelock.AnimationMapping
---@field states? table<string, tidelock.AnimationState> the twelve stock ones by default
---@field rules? tidelock.AnimationRule[]|fun(entity: tidelock.AnimatedEntity): string? the first match wins
---@field override? boolean false has the rules leave an entity alone once the game has set its animation
---@field hysteresis? number the share by which speed must fall below a threshold to leave its state; 0.1 by default

---@class (exact) tidelock.AnimationLayers: tidelock.AnimationMapping
---@field layers? table<string, tidelock.AnimationMapping> by animation field; `rules` beside it are the main layer's

---@class (exact) tidelock.AnimationPolicy: tidelock.AnimationLayers
---@field kinds? table<string, tidelock.AnimationLayers> other states or rules for some kinds

---@class (exact) tidelock.PredictedKind
---@field owned? boolean only those that the client owns, or only the others
---@field within? number only those within this distance of a viewpoint
---@field margin? number how much further they stay predicted; 5% of `within` by default

---@class (exact) tidelock.PredictionPolicy
---@field kinds? table<string, boolean|tidelock.PredictedKind> what a client predicts beside its avatar
---@field input? string the input that comes on every tick; by default the only one, or "move"
---@field missing_input? "wait"|"neutral"|"repeat" what takes its place when it stops; "wait" by default
---@field catch_up? number for how long a late input still counts from its own tick; 1 s by default, and at most
---@field snap? number a predicted position that is further off than this snaps; 2 by default
---@field fade? number the time constant with which a smaller error fades; 0.1 s by default

---@class (exact) tidelock.RewindPolicy
---@field max? number how far into the past a query may look; 0.5 s by default, and at most 5

---True accepts, false refuses, and a table is written instead.
---@alias tidelock.CheckWrite fun(entity: table?, changes: table<string, any>, client: table): boolean|table|nil

---@class (exact) tidelock.WriteRule
---@field fields? string[]
---@field bounds? table<string, { min?: number|number[], max?: number|number[] }>
---@field max_speed? number
---@field rate? number writes a second, for each client
---@field check? tidelock.CheckWrite
---@field spawn? boolean|integer how many one client may have spawned at once
---@field request? boolean clients may take one that the host owns
---@field shared? boolean any client may write one that the host owns
---@field on_leave? "return"|"despawn"

---@alias tidelock.Contender { value: any, time: number, writer: string, priority: number }
---@alias tidelock.Merge fun(held: tidelock.Contender, incoming: tidelock.Contender): { value: any }
---@alias tidelock.Strategy "timestamp"|"priority"|"last_write"|tidelock.Merge

---@class (exact) tidelock.KindConflicts
---@field default? tidelock.Strategy
---@field fields? table<string, tidelock.Strategy>

---@class (exact) tidelock.ConflictPolicy
---@field default? tidelock.Strategy
---@field window? number seconds within which two writes conflict; 5 by default
---@field priorities? table<string, number> by role, by peer, or for "host"
---@field kinds? table<string, tidelock.Strategy|tidelock.KindConflicts>
