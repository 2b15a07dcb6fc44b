// Runs the game's step and simulate functions when the module asks.
import { giveArguments } from "./arguments.js";
import { isRecord, mismatch } from "./checks.js";
import { World } from "./world.js";

/** @import { Core } from "./core.js" */
/** @import { Simulate, Step } from "./tidelock.js" */

/**
 * @param {unknown} simulate
 * @returns {Map<string, Simulate<any>>}
 */
export function checkSimulate(simulate) {
  if (!isRecord(simulate)) throw mismatch("simulate", "an object of functions by kind", simulate);
  const entries = Object.entries(simulate);
  for (const [kind, value] of entries)
    if (typeof value !== "function") throw mismatch(`simulate.${kind}`, "a function", value);
  return new Map(/** @type {[string, Simulate<any>][]} */ (entries));
}

export class Steps {
  /** @type {Step<any> | undefined} */
  step;
  /** @type {Map<string, Simulate<any>>} by kind */
  simulate = new Map();
  /** @type {{ error: unknown } | undefined} */
  #failure;
  #core;

  /** @param {Core} core */
  constructor(core) {
    this.#core = core;
  }

  /** @returns {Record<string, (dt: number) => boolean>} */
  imports() {
    const { results } = this.#core;
    return {
      step: (dt) => {
        const [input, name, avatar] = [results.pop(), results.pop(), results.pop()];
        return this.#run("the step's result", (world) => this.step?.call(undefined, avatar, name, input, dt, world));
      },
      simulate: (dt) => {
        const [kind, state] = [results.pop(), results.pop()];
        return this.#run("a simulate function's result", (world) => this.simulate.get(kind)?.(state, dt, world));
      },
    };
  }

  /**
   * An exception must not unwind the module, so it waits for throwFailure.
   * @param {string} what the result is called in errors
   * @param {(world: World) => unknown} call
   */
  #run(what, call) {
    try {
      // The world has ended before the result is given, since the module has room for one call's arguments.
      const changes = World.lend(this.#core, call);
      if (changes === undefined || changes === null) return false;
      giveArguments(this.#core, "", changes, what);
      return true;
    } catch (error) {
      this.#failure ??= { error };
      return false;
    }
  }

  throwFailure() {
    const failure = this.#failure;
    this.#failure = undefined;
    if (failure) throw failure.error;
  }
}
