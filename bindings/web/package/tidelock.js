import { checkNumber, checkOptions } from "./checks.js";
import { Client } from "./client.js";
import { Link } from "./link.js";
import { loadPlatform } from "./platform.js";

export { walk } from "./walk.js";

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

/** @type {typeof import("./tidelock.js").connect} */
export async function connect(options) {
  checkOptions(options, "connect", ["url", "token", "attempts"]);
  const { token, attempts } = options;
  const urls = socketAddresses(options.url);
  if (attempts !== undefined) {
    if (typeof token !== "function") throw new TypeError("attempts: reconnection needs a function as the token");
    checkNumber(attempts, "attempts", Infinity);
    if (attempts !== Math.floor(attempts)) throw new TypeError(`attempts: expected an integer, got ${attempts}`);
  }
  const link = new Link(urls, token, await loadPlatform());
  await link.open(Math.min(attempts ?? -1, ATTEMPTS_MAX));
  return new Client(link);
}
