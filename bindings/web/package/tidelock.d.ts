// The Tidelock client. Times are seconds, angles degrees, distances the game's own unit; z is up.

/** An id or a 64-bit integer: a number when that is exact, else a BigInt. Both are accepted. */
export type Id = number | bigint;

/** A connect token, in base64 or plain. */
export type Token = string | Uint8Array;

/** What can be written to a field. `null` clears a ref, and a member that is undefined is left out. */
export type Value =
  | null
  | boolean
  | number
  | bigint
  | string
  | ArrayBuffer
  | ArrayBufferView
  | readonly Value[]
  | ReadonlyMap<string, Value>
  | Fields;

export type Fields = { readonly [name: string]: Value | undefined };

/** The fields of a kind whose type the game has not named. */
export type AnyFields = Record<string, any>;

export type State<F = AnyFields> = F & {
  id: Id;
  kind: string;
  /** Absent if the host owns it. */
  owner?: Id;
  parent?: Id;
};

/** A kind gains these, unless it has fields of those names. An animation field is an `Animation`. */
export type Sample<F = AnyFields> = State<F> & {
  /** With a position. It is relative to the parent. */
  velocity?: number[];
  worldPosition?: number[];
  /** A quaternion, if the entity or an ancestor has a field that orients. */
  worldRotation?: number[];
  /** Where that points the x axis: counterclockwise about z, from 0 to 360. */
  worldYaw?: number;
};

export interface Animation {
  state: string;
  previous?: string;
  /** In the clip. */
  time: number;
  /** The weight of `state` against `previous`, 0 to 1. */
  blend: number;
  rate: number;
  /** At which `time` runs; 0 while it is paused. */
  speed: number;
  frame: number;
  loop: boolean;
}

export type ColumnType = Float32ArrayConstructor | Float64ArrayConstructor;

/** The next call with the same query fills these again. */
export interface Samples<Name extends string = string, Column = Float64Array> {
  count: number;
  /** Sorted. */
  ids: Id[];
  /** Each has the components of the first entity, then of the second, and so on. */
  columns: Record<Name, Column>;
}

export type ClientEvent =
  | { type: "spawn" | "despawn"; id: Id; kind: string }
  | { type: "animation"; id: Id; kind: string; layer: string; state: string }
  | { type: "event"; name: string; fields: AnyFields; id?: Id }
  | { type: "created"; id: Id; sequence: number }
  | { type: "error"; code: string; id?: Id; sequence?: number };

export type Reason =
  | "NO_ANSWER"
  | "NO_TOKEN"
  | "SERVER_FULL"
  | "WRONG_VERSION"
  | "MISSING_FEATURE"
  | "TOKEN_EXPIRED"
  | "TOKEN_REFUSED"
  | "CONNECTION_LOST"
  | "TIMED_OUT"
  | "HOST_CLOSED"
  | "KICKED"
  | "RATE_LIMITED"
  | "REPLACED"
  | "MALFORMED_MESSAGE"
  | "OUT_OF_MEMORY";

export interface Stats {
  connection: "connected" | "reconnecting" | "disconnected";
  /** Why it is not connected. */
  reason?: Reason;
  /** If the host has a step. */
  avatar?: Id;
  tickRate: number;
  rtt: number;
  jitter: number;
  /** The recent share of the host's packets that never came. */
  loss: number;
  /** How long a state waits between arriving and being drawn. */
  delay: number;
  /** The host's time being drawn. */
  time: number;
  stateBytes: number;
  wireBytes: number;
  packets: number;
  packetsSent: number;
  /** Keyframes received. */
  updates: number;
  dropped: number;
  /** Pushed out of a queue that nobody drained. */
  lostEvents: number;
  corrections: number;
  resets: number;
  /** The host has dealt with every write through this sequence. */
  acknowledged: number;
  desyncs: number;
  reconnections: number;
  /** The reconnections that lost nothing. The others give the error event STARTED_OVER. */
  resumptions: number;
}

/** What a step or a simulate function may read and change, until it returns. It holds only what the client sees, and a
 * change to an entity that the client does not predict is left to the host. Misuse throws. */
export interface World {
  /** The host's tick that is being run. */
  readonly tick: number;
  get<F = AnyFields>(id: Id): State<F> | undefined;
  /** In the world. The rotation is a quaternion. */
  pose(id: Id): { position: number[]; rotation: number[] } | undefined;
  /** The sorted ids of the other entities within `radius` of a place in the world. */
  near(position: ArrayLike<number>, radius: number, kind?: string): Id[];
  set(id: Id, fields: Fields): void;
  /** Keeps the entity's place and facing in the world. `null` removes the parent. */
  setParent(id: Id, parent: Id | null): void;
  /** The id that the host will give it, or undefined if the client does not predict this spawn. */
  spawn(kind: string, fields?: Fields): Id | undefined;
  despawn(id: Id): void;
  /** With `null` and a speed, what is playing goes on at that speed. */
  play(id: Id, state: string | null, options?: { layer?: string; speed?: number }): void;
  /** A reliable event, by default about the entity that is being stepped. The game gets it at once, and only once. */
  send(name: string, fields?: Fields, options?: { about?: Id }): void;
}

/** Runs on every tick for each predicted entity of a kind, and returns its changed fields. It must match the host's. */
export type Simulate<F = AnyFields> = (state: State<F>, dt: number, world: World) => Fields | null | undefined | void;

/** Returns the avatar's changed fields. It must match the host's step, and depend on its arguments alone. */
export type Step<F = AnyFields> = (
  avatar: State<F>,
  name: string,
  input: AnyFields,
  dt: number,
  world: World,
) => Fields | null | undefined | void;

export interface WalkOptions {
  /** The name of the input that steers, "move" by default. */
  input?: string;
  /** 6 by default. */
  maxSpeed?: number;
  /** In speed a second while steered, 40 by default. */
  acceleration?: number;
  /** In speed a second while not, 30 by default. */
  friction?: number;
}

export type Walk = Readonly<Required<WalkOptions>>;

/** Each is 0 when left out. */
export interface Conditions {
  /** One way. */
  latency?: number;
  jitter?: number;
  /** A share, 0 to 1. */
  loss?: number;
}

/** Inputs and writes return a sequence number, or undefined if the client is not connected, lacks the entity, or has a
 * full queue. Writes and reliable events wait while it is reconnecting. Misuse throws. */
export interface Client {
  /** Undefined once closed. */
  readonly id: Id | undefined;
  /** Moves the playback to the present. Call it once before drawing each frame. */
  frame(): void;
  /** The sorted ids that `get` knows, or with "drawn" those that `sample` knows. */
  entities(which?: "held" | "drawn"): Id[];
  /** The newest state received. */
  get<F = AnyFields>(id: Id): State<F> | undefined;
  /** The state to draw now. */
  sample<F = AnyFields>(id: Id): Sample<F> | undefined;
  /** Samples every drawn entity of a kind. Beside its numeric fields there are velocity, worldPosition,
   * worldRotation, owner and parent. A field that the client may not see is NaN. */
  sampleAll<Name extends string, Type extends ColumnType = Float64ArrayConstructor>(query: {
    kind: string;
    fields: readonly Name[];
    type?: Type;
  }): Samples<Name, Type["prototype"]>;
  /** Drains the events that the playback has reached. */
  events(): ClientEvent[];
  stats(): Stats;
  /** The secret with which a reloaded page can get this client's place. The host then keeps that place through its grace
   * period, even if the token is not a function. */
  ticket(): string;
  /** One input is one tick's step, so give at most one of each name a tick. */
  input(name: string, fields?: Fields): number | undefined;
  /** Has the avatar answer inputs at once, and runs `simulate`, by kind, for the entities that the policy names. Each
   * call replaces both. What they throw comes out of `input` or `frame`. */
  predict<F = AnyFields>(step: Step<F> | Walk | null, simulate?: Readonly<Record<string, Simulate<any>>> | null): void;
  /** False if the client is not connected or the queue is full. */
  send(name: string, fields?: Fields, options?: { unreliable?: boolean }): boolean;
  /** The fields show at once, until the host's answer takes their place. */
  set(id: Id, fields: Fields): number | undefined;
  /** The id comes in a "created" event. */
  spawn(kind: string, fields?: Fields): number | undefined;
  despawn(id: Id): number | undefined;
  /** Asks for an entity of the host's. */
  request(id: Id): number | undefined;
  /** Gives one back. */
  release(id: Id): number | undefined;
  /** Makes both directions of the link worse. */
  simulate(conditions?: Conditions): void;
  /** Says goodbye once the host has its reliable events and writes, within a bounded wait. It never rejects. */
  close(): Promise<void>;
}

export interface ConnectOptions {
  /** ws:// or wss://. In a page it may be relative. Those of a list are tried in turn; by default, the token's are. */
  url?: string | URL | readonly (string | URL)[];
  /** A function turns reconnection on: it is asked for a fresh token for each attempt. */
  token: Token | (() => Token | Promise<Token>);
  /** How many times in a row to try to reconnect, 10 by default. */
  attempts?: number;
  /** From an earlier client's `ticket()`, to get its place. */
  ticket?: string | null;
  /** In place of the package's own tidelock.wasm: its URL, or in Node its path; or else its bytes, a `Response` or a
   * `WebAssembly.Module`. */
  wasm?: string | URL | object;
}

export interface ConnectError extends Error {
  code: Reason;
}

/** Resolves once connected, and otherwise rejects with a `ConnectError`. */
export function connect(options: ConnectOptions): Promise<Client>;

/** The built-in step, which matches the host's `tl.walk`. */
export function walk(options?: WalkOptions): Walk;
