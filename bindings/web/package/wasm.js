// Loads tidelock.wasm from wherever it is said to be.
import { mismatch } from "./checks.js";

/** @typedef {string | URL | Response | BufferSource | WebAssembly.Module} Wasm */

const MAGIC = "\0asm";
const QUOTED_BYTES = 24;
const QUOTED_ADDRESS = 200;

/** @type {Map<string, Promise<WebAssembly.Module>>} by address */
const loading = new Map();

/**
 * Node loads its whole HTTP client at the first mention of the class.
 * @param {unknown} value
 * @returns {value is Response}
 */
const isResponse = (value) => Object.prototype.toString.call(value) === "[object Response]";

/** @param {unknown} wasm */
export function checkWasm(wasm) {
  const isObject = [URL, ArrayBuffer, WebAssembly.Module].some((type) => wasm instanceof type);
  if (typeof wasm === "string" || isObject || ArrayBuffer.isView(wasm) || isResponse(wasm))
    return /** @type {Wasm} */ (wasm);
  throw mismatch("wasm", "a URL, a string, bytes, a Response or a WebAssembly.Module", wasm);
}

/** @param {Response | BufferSource} source */
async function compile(source) {
  if (isResponse(source) && !source.ok) throw new Error(`status ${source.status}`);
  const type = isResponse(source) && source.headers.get("content-type");
  const bytes = isResponse(source) ? await source.arrayBuffer() : source;
  const view = ArrayBuffer.isView(bytes) ? bytes : new Uint8Array(bytes);
  const quoted = new Uint8Array(view.buffer, view.byteOffset, Math.min(view.byteLength, QUOTED_BYTES));
  const start = String.fromCharCode(...quoted);
  if (start.startsWith(MAGIC)) return WebAssembly.compile(bytes);
  const got = `${view.byteLength} bytes${type ? ` of ${type}` : ""}`;
  throw new Error(`got ${got} that start with ${JSON.stringify(start)}, which is not WebAssembly`);
}

/**
 * @param {string} place
 * @param {() => Promise<Response | BufferSource | WebAssembly.Module>} get
 */
async function loadFrom(place, get) {
  try {
    const source = await get();
    const module = source instanceof WebAssembly.Module ? source : await compile(/** @type {BufferSource} */ (source));
    if (WebAssembly.Module.imports(module).some((needed) => needed.module === "tidelock")) return module;
    throw new Error("it is some other WebAssembly");
  } catch (cause) {
    const problem = `${place.slice(0, QUOTED_ADDRESS)}: ${/** @type {Error} */ (cause).message}`;
    throw new Error(`cannot load tidelock.wasm from ${problem}; give its location as the option "wasm"`, { cause });
  }
}

/**
 * Loads from each address once, unless that fails.
 * @param {Wasm} wasm
 * @param {import("./platform.js").Platform} platform
 */
export function loadWasm(wasm, platform) {
  if (isResponse(wasm)) return loadFrom(wasm.url || "the Response", async () => wasm.clone());
  if (typeof wasm !== "string" && !(wasm instanceof URL)) return loadFrom("what was given", async () => wasm);
  let url;
  try {
    url = platform.resolve(wasm);
  } catch {
    throw new TypeError(`wasm: "${wasm}" is not a URL`);
  }
  const module = loading.get(url.href) ?? loadFrom(url.href, () => platform.read(url));
  loading.set(url.href, module);
  module.catch(() => loading.delete(url.href));
  return module;
}
