// One instance of the module, which holds one client. Its memory goes when it does.
import { giveArguments } from "./arguments.js";
import { Results } from "./results.js";

export class Core {
  /** @type {Record<string, (...values: (number | bigint | boolean)[]) => number>} */
  exports = {};
  results = new Results();
  /** @type {import("./tidelock.js").Step<any> | undefined} */
  step;
  /** @type {{ error: unknown } | undefined} */
  #stepFailure;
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
      now: () => performance.now() / 1000,
      step: (/** @type {number} */ dt) => this.#runStep(dt),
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

  /**
   * An exception must not unwind the module, so it waits for throwStepFailure.
   * @param {number} dt
   */
  #runStep(dt) {
    const input = this.results.pop();
    const name = this.results.pop();
    const avatar = this.results.pop();
    try {
      const changes = this.step?.call(undefined, avatar, name, input, dt);
      giveArguments(this, "", changes ?? {}, "the step's result");
      return true;
    } catch (error) {
      this.#stepFailure ??= { error };
      return false;
    }
  }

  throwStepFailure() {
    const failure = this.#stepFailure;
    this.#stepFailure = undefined;
    if (failure) throw failure.error;
  }
}
