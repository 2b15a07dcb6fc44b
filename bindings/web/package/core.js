// One instance of the module, which holds one client. Its memory goes when it does.
import { Results } from "./results.js";
import { Steps } from "./steps.js";

export class Core {
  /** @type {Record<string, (...values: (number | bigint | boolean)[]) => number>} */
  exports = {};
  results = new Results();
  steps = new Steps(this);
  /** @type {WebAssembly.Memory | undefined} */
  #memory;
  #bytes = new Uint8Array();

  /**
   * @param {WebAssembly.Module} module
   * @param {WebAssembly.ModuleImports} transport
   */
  async instantiate(module, transport) {
    const tidelock = {
      ...transport,
      ...this.results.imports((address, size) => this.bytesAt(address, size)),
      ...this.steps.imports(),
      now: () => performance.now() / 1000,
    };
    const { exports } = await WebAssembly.instantiate(module, { tidelock });
    this.#memory = /** @type {WebAssembly.Memory} */ (exports.memory);
    this.exports = /** @type {any} */ (exports);
    this.exports._initialize();
  }

  /**
   * A view that lasts until the memory next grows.
   * @param {number} address
   * @param {number} [size] by default, all the rest
   */
  bytesAt(address, size) {
    if (!this.#bytes.length && this.#memory) this.#bytes = new Uint8Array(this.#memory.buffer);
    const start = address >>> 0;
    return this.#bytes.subarray(start, size === undefined ? undefined : start + size);
  }
}
