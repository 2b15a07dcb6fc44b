// The entry for bundlers. Some move a module away from the files beside it, so this one has the WebAssembly in it.
import hex from "./bundled_wasm.js";
import { connectOn } from "./connect.js";
import { browser } from "./platform.js";

export { walk } from "./walk.js";

/** @type {Promise<WebAssembly.Module> | undefined} */
let compiling;

function decode() {
  const bytes = new Uint8Array(hex.length / 2);
  for (let i = 0; i < bytes.length; i++) bytes[i] = parseInt(hex.slice(2 * i, 2 * i + 2), 16);
  return bytes;
}

const ownWasm = () => (compiling ??= WebAssembly.compile(decode()));

/** @type {typeof import("./tidelock.js").connect} */
export const connect = (options) => connectOn(browser, ownWasm, options);
