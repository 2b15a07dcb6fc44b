import { checkNumber, checkOptions } from "./checks.js";
import { Client } from "./client.js";
import { Link } from "./link.js";
import { checkWasm, loadWasm } from "./wasm.js";

const ATTEMPTS_MAX = 2 ** 31 - 1;
const URLS_MAX = 32;

/**
 * A page may give an address relative to its own.
 * @param {unknown} url
 */
function socketAddress(url) {
  try {
    if (typeof url === "string" || url instanceof URL) {
      const address = new URL(url, globalThis.location?.href).href.replace(/^http/, "ws");
      if (/^wss?:[^#]*$/.test(address)) return address;
    }
  } catch {
    // It is refused below, by name.
  }
  throw new TypeError("url: expected a ws:// or wss:// address");
}

/** @param {unknown} url one, a list, or none */
function socketAddresses(url) {
  if (!Array.isArray(url)) return url === undefined ? [] : [socketAddress(url)];
  if (!url.length || url.length > URLS_MAX) throw new RangeError(`url: expected from 1 to ${URLS_MAX} addresses`);
  return Array.from(url, socketAddress);
}

/** @param {unknown} ticket null counts as none, since that is what an empty storage gives */
function ticketBytes(ticket) {
  if (ticket === undefined || ticket === null) return undefined;
  if (typeof ticket !== "string" || !/^[\da-f]{32}$/i.test(ticket)) {
    throw new TypeError("ticket: expected 32 hex digits");
  }
  return Uint8Array.from(ticket.match(/../g) ?? [], (digits) => parseInt(digits, 16));
}

/**
 * @param {import("./platform.js").Platform} platform
 * @param {() => URL | Promise<WebAssembly.Module>} ownWasm gives the package's own
 * @param {import("./tidelock.js").ConnectOptions} options
 */
export async function connectOn(platform, ownWasm, options) {
  checkOptions(options, "connect", ["url", "token", "attempts", "ticket", "wasm"]);
  const { token, attempts } = options;
  const urls = socketAddresses(options.url);
  const ticket = ticketBytes(options.ticket);
  if (attempts !== undefined) {
    if (typeof token !== "function") throw new TypeError("attempts: reconnection needs a function as the token");
    checkNumber(attempts, "attempts", Infinity);
    if (attempts !== Math.floor(attempts)) throw new TypeError(`attempts: expected an integer, got ${attempts}`);
  }
  const wasm = options.wasm === undefined ? await ownWasm() : checkWasm(options.wasm);
  const module = await loadWasm(wasm, platform);
  const link = new Link(urls, token, platform);
  await link.open(module, Math.min(attempts ?? -1, ATTEMPTS_MAX), ticket);
  return new Client(link);
}
