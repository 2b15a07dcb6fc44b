// Carries messages between WebSockets and the module, which decides when to dial and to hang up.
import { mismatch } from "./checks.js";
import { Core } from "./core.js";

const UPKEEP_MS = 16;
// Simulated delays are as exact as the timer.
const SIMULATING_UPKEEP_MS = 4;
// Past this, payloads are dropped as a network would, and the protocol sends again what matters.
const BUFFERED_BYTES_MAX = 1 << 18;
const TICKET_BYTES = 16;
// Of tl_connection.
const CONNECTING = 0;
const DISCONNECTED = 2;

/** @param {unknown} token */
function tokenBytes(token) {
  if (token instanceof Uint8Array) return token;
  if (typeof token !== "string") throw mismatch("token", "a base64 string or a Uint8Array", token);
  try {
    return Uint8Array.from(atob(token), (character) => character.charCodeAt(0));
  } catch {
    throw new TypeError("token: not base64");
  }
}

/**
 * @param {string} code
 * @param {unknown} cause
 */
function refusal(code, cause) {
  const detail = cause instanceof Error ? ` (${cause.message})` : "";
  return Object.assign(new Error(`cannot connect: ${code}${detail}`, cause ? { cause } : {}), { code });
}

/**
 * A page under HTTPS may open no plain socket.
 * @param {Uint8Array} bytes of an IP address
 * @param {number} port
 */
function urlOf(bytes, port) {
  const group = (/** @type {number} */ at) => (bytes[at] * 256 + bytes[at + 1]).toString(16);
  const host = bytes.length === 4 ? bytes.join(".") : `[${[0, 2, 4, 6, 8, 10, 12, 14].map(group).join(":")}]`;
  return `${globalThis.location?.protocol === "https:" ? "wss" : "ws"}://${host}:${port}/`;
}

export class Link {
  core = new Core();
  /** While the module runs the game's code, which must not enter it again. */
  isBusy = false;
  #urls;
  #token;
  #platform;
  /** @type {Map<number, WebSocket>} by the index of their addresses; only one once connected */
  #sockets = new Map();
  /** @type {unknown} what Node says of a socket that failed */
  #socketError;
  /** @type {ReturnType<typeof setInterval> | undefined} */
  #timer;
  /** @type {(() => void) | undefined} */
  #settle;
  /** @type {(() => void) | undefined} ends a close that waits for the host */
  #finish;
  #period = 0;
  #requests = 0;
  #isFlushing = false;

  /**
   * @param {string[]} urls none for the token's addresses
   * @param {import("./tidelock.js").ConnectOptions["token"]} token
   * @param {import("./platform.js").Platform} platform
   */
  constructor(urls, token, platform) {
    this.#urls = urls;
    this.#token = token;
    this.#platform = platform;
  }

  /**
   * @param {WebAssembly.Module} module
   * @param {number} attempts negative for the default
   * @param {Uint8Array | undefined} ticket
   */
  async open(module, attempts, ticket) {
    const { core } = this;
    await core.instantiate(module, {
      send: this.#send.bind(this),
      dial: this.#openSocket.bind(this),
      hangUp: this.#hangUp.bind(this),
      askForToken: () => queueMicrotask(() => this.#redial()),
    });
    if (ticket) this.#give(ticket);
    const retries = typeof this.#token === "function";
    if (!core.exports.create(retries, attempts, Boolean(ticket))) throw refusal("OUT_OF_MEMORY", undefined);
    const token = await this.#fetchToken().catch((error) => Promise.reject(refusal("NO_TOKEN", error)));
    if (!this.#dial(tokenBytes(token))) throw new TypeError("token: not a Tidelock connect token");
    this.#repeat(UPKEEP_MS);
    await new Promise((resolve) => (this.#settle = () => resolve(undefined)));
    core.exports.stats();
    const { reason } = core.results.pop();
    // A client that was admitted and at once let go has the host's last words to read.
    core.exports.id();
    if (core.results.pop() === undefined) throw refusal(reason, this.#socketError);
  }

  ticket() {
    const address = this.core.exports.ticket();
    if (!address) throw new RangeError("out of memory");
    this.flush();
    return Array.from(this.core.bytesAt(address, TICKET_BYTES), (byte) => byte.toString(16).padStart(2, "0")).join("");
  }

  /** @returns {Promise<void>} */
  close() {
    const { exports } = this.core;
    exports.predict(false);
    return new Promise((resolve) => {
      const finish = () => {
        globalThis.removeEventListener?.("pagehide", finish);
        this.#finish = undefined;
        exports.destroy();
        this.#stop();
        resolve();
      };
      // A page that is leaving runs no more, but the browser still sends what the socket was given.
      if (exports.drain() || globalThis.event?.type === "pagehide") return finish();
      this.#finish = finish;
      globalThis.addEventListener?.("pagehide", finish);
    });
  }

  /**
   * @param {number} latency
   * @param {number} jitter
   * @param {number} loss
   */
  simulate(latency, jitter, loss) {
    this.core.exports.simulate(latency, jitter, loss);
    if (this.#timer !== undefined) this.#repeat(latency + jitter ? SIMULATING_UPKEEP_MS : UPKEEP_MS);
  }

  /** Sends what the game has given, once it has given all that it will for now. */
  flush() {
    if (this.#isFlushing) return;
    this.#isFlushing = true;
    queueMicrotask(() => {
      this.#isFlushing = false;
      this.#keepUp();
    });
  }

  /** @param {number} milliseconds */
  #repeat(milliseconds) {
    if (milliseconds === this.#period) return;
    this.#period = milliseconds;
    clearInterval(this.#timer);
    this.#timer = setInterval(() => this.#keepUp(), milliseconds);
  }

  #stop() {
    clearInterval(this.#timer);
    this.#timer = undefined;
    for (const index of this.#sockets.keys()) this.#hangUp(index);
  }

  // Messages drive this as well as the timer, which a hidden page throttles.
  #keepUp() {
    if (this.#timer === undefined) return;
    const { exports, results } = this.core;
    this.isBusy = true;
    results.forgetNames();
    exports.keepUp();
    this.isBusy = false;
    const connection = exports.connection();
    if (connection !== CONNECTING) this.#settle?.();
    if (this.#finish && exports.drain()) this.#finish();
    else if (connection === DISCONNECTED) this.#stop();
  }

  async #fetchToken() {
    const token = this.#token;
    return typeof token === "function" ? token() : token;
  }

  async #redial() {
    const request = ++this.#requests;
    const token = await this.#fetchToken()
      .then(tokenBytes)
      .catch(() => new Uint8Array());
    if (request === this.#requests && this.#timer !== undefined) this.#dial(token);
  }

  /**
   * Returns its size, though no more of it is given than the module has room for.
   * @param {Uint8Array} bytes
   */
  #give(bytes) {
    const { exports } = this.core;
    this.core.bytesAt(exports.incoming()).set(bytes.subarray(0, exports.incomingSize()));
    return bytes.length;
  }

  /** @param {Uint8Array} token */
  #dial(token) {
    return Boolean(this.core.exports.dial(this.#give(token), this.#urls.length));
  }

  /**
   * @param {number} index
   * @param {number} address
   * @param {number} size
   * @param {number} port
   */
  #openSocket(index, address, size, port) {
    const { exports } = this.core;
    let socket;
    try {
      socket = this.#platform.openSocket(this.#urls[index] ?? urlOf(this.core.bytesAt(address, size), port));
    } catch (error) {
      this.#socketError = error;
      return false;
    }
    this.#sockets.set(index, socket);
    socket.binaryType = "arraybuffer";
    socket.onopen = () => exports.opened(index);
    socket.onerror = (event) => (this.#socketError = /** @type {ErrorEvent} */ (event).error);
    socket.onclose = () => {
      this.#sockets.delete(index);
      exports.closed(index);
      this.#keepUp();
    };
    socket.onmessage = ({ data }) => {
      exports.receive(index, typeof data === "string" ? 0 : this.#give(new Uint8Array(data)));
      this.#keepUp();
    };
    return true;
  }

  /**
   * @param {number} index
   * @param {number} address
   * @param {number} size
   * @param {number} mayBeLost
   */
  #send(index, address, size, mayBeLost) {
    const socket = this.#sockets.get(index);
    if (!socket || socket.readyState !== socket.OPEN) return;
    if (!mayBeLost || socket.bufferedAmount < BUFFERED_BYTES_MAX) socket.send(this.core.bytesAt(address, size).slice());
  }

  /** @param {number} index */
  #hangUp(index) {
    const socket = this.#sockets.get(index);
    if (!socket) return;
    this.#sockets.delete(index);
    socket.onopen = socket.onmessage = socket.onclose = null;
    // Node raises an error that nothing listens for.
    socket.onerror = () => {};
    this.#platform.closeSocket(socket);
  }
}
