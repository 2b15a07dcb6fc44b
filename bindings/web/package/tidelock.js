// The entry for a page and for Node, where tidelock.wasm lies beside the scripts.
import { connectOn } from "./connect.js";
import { browser } from "./platform.js";

export { walk } from "./walk.js";

const ownWasm = () => new URL("./tidelock.wasm", import.meta.url);

/** @type {typeof import("./tidelock.js").connect} */
export async function connect(options) {
  // A page that has Node in it, as Electron's may, cannot import its modules.
  const isNode = globalThis.process?.versions?.node && !/^https?:/.test(import.meta.url);
  // A bundler that packs for a browser leaves node.js empty.
  const node = isNode && (await import("./node.js")).node;
  return connectOn(node || browser, ownWasm, options);
}
