// The WebSocket to the host, and the decoding of its messages. bindings/inspector/messages.c is the other end.

/**
 * @typedef {{ id: bigint, x: number, y: number }} Dot
 * @typedef {Dot & { errorX: number, errorY: number, error: number, kind: number, tier: number,
 *   isDrawn: boolean }} VisibleEntity
 * @typedef {ReturnType<typeof readView>} View
 * @typedef {ReturnType<typeof readWorld>} World
 * @typedef {{ time: number, version: number, rollback: number }} Reload
 * @typedef {{ name: string, rate: number, within: number, bytes: number, fallback: number, predicted: number }} Tier
 * @typedef {{ name: string, fields: string[] }} Kind
 * @typedef {{ id: number, identity: string, role: string }} Client
 * @typedef {{ entity: string, client: number, text?: string, tier?: string, failure?: string }} Explanation
 * @typedef {{ entity: string, field: string, strategy: string, outcome: string, heldBy: number, writtenBy: number,
 *   time: number }} Decision
 *
 * @typedef {object} Status the message of type "status", which comes each second
 * @property {number} entities
 * @property {number} version
 * @property {number} tickRate
 * @property {string | null} policy
 * @property {string | null} error
 * @property {number[][]} history rows that are new to this page, with the columns of HISTORY
 * @property {Reload[]} marks reloads and rollbacks of the policy that are new to this page
 * @property {Tier[]} tiers
 * @property {number[][]} samples a kind, a field and its bits
 * @property {number} client whose corrections these are
 * @property {number[][]} corrections a kind, a field and how often it was corrected
 * @property {Record<string, number>} refusals
 * @property {number} conflicts
 * @property {Decision[]} decisions the newest first
 * @property {Kind[]} [kinds] only at first
 * @property {Client[]} [clients] only when they have changed
 *
 * @typedef {object} Listener
 * @property {(isLive: boolean) => void} connection
 * @property {(status: Status) => void} status
 * @property {(explanation: Explanation) => void} explanation
 * @property {(view: View) => void} view
 * @property {(world: World) => void} world
 */

/** The columns of a row of history, which sums up one second. A negative value is unknown. */
export const HISTORY = {
  time: 0, wire: 1, state: 2, tick: 3, tickMost: 4, rtt: 5, rttMost: 6, loss: 7, lossMost: 8, game: 9, policy: 10,
};

const VIEW_MESSAGE = 1;
const RETRY_MS = 2000;

/** @param {DataView} data */
function readView(data) {
  const [viewpointCount, x, y, shape, reachX, reachY, rtt, loss, budget] = new Float64Array(data.buffer, 24, 9);
  /** @type {VisibleEntity[]} */
  const seen = [];
  for (let at = 96; at < data.byteLength; at += 40) {
    const [errorX, errorY, errorZ] = [24, 28, 32].map((offset) => data.getFloat32(at + offset, true));
    seen.push({
      id: data.getBigInt64(at, true),
      x: data.getFloat64(at + 8, true),
      y: data.getFloat64(at + 16, true),
      errorX,
      errorY,
      error: Math.hypot(errorX, errorY, errorZ),
      kind: data.getUint16(at + 36, true),
      tier: data.getUint8(at + 38),
      isDrawn: data.getUint8(at + 39) !== 0,
    });
  }
  const viewpoint = viewpointCount ? { x, y, reachX, reachY, isBox: shape === 2 } : null;
  const client = Number(data.getBigUint64(8, true));
  return { client, avatar: data.getBigInt64(16, true), viewpoint, rtt, loss, budget, seen };
}

/** @param {DataView} data */
function readWorld(data) {
  const [left, bottom, right, top, leftOut] = new Float64Array(data.buffer, 8, 5);
  /** @type {Dot[]} */
  const dots = [];
  for (let at = 48; at < data.byteLength; at += 16)
    dots.push({ id: data.getBigInt64(at, true), x: data.getFloat32(at + 8, true), y: data.getFloat32(at + 12, true) });
  return { bounds: left <= right ? [left, bottom, right, top] : null, leftOut, dots };
}

export class Feed {
  /** @type {WebSocket | undefined} */
  #socket;
  #request = new ArrayBuffer(48);
  #listener;

  /** @param {Listener} listener */
  constructor(listener) {
    this.#listener = listener;
    // A tab in the background disconnects, so that it costs the host nothing.
    document.addEventListener("visibilitychange", () => (document.hidden ? this.#close() : this.#open()));
    this.#open();
  }

  /**
   * @param {number} client whose view to show, or 0
   * @param {bigint} entity to explain, or 0
   * @param {number[]} box left, bottom, right and top of the part of the world to show
   */
  ask(client, entity, box) {
    new BigInt64Array(this.#request).set([BigInt(client), entity]);
    new Float64Array(this.#request, 16).set(box);
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(this.#request);
  }

  #open() {
    if (this.#socket || document.hidden) return;
    const socket = (this.#socket = new WebSocket(`ws://${location.host}/${location.search}`));
    socket.binaryType = "arraybuffer";
    socket.onopen = () => {
      socket.send(this.#request);
      this.#listener.connection(true);
    };
    socket.onmessage = ({ data }) => this.#receive(new DataView(data));
    socket.onclose = () => {
      this.#socket = undefined;
      this.#listener.connection(false);
      setTimeout(() => this.#open(), RETRY_MS);
    };
  }

  #close() {
    if (this.#socket) Object.assign(this.#socket, { onclose: null, onmessage: null }).close();
    this.#socket = undefined;
  }

  /** @param {DataView} data */
  #receive(data) {
    if (data.getUint8(0) === VIEW_MESSAGE) return this.#listener.view(readView(data));
    if (data.getUint8(0) !== "{".charCodeAt(0)) return this.#listener.world(readWorld(data));
    const message = JSON.parse(new TextDecoder().decode(data));
    return message.type === "status" ? this.#listener.status(message) : this.#listener.explanation(message);
  }
}
