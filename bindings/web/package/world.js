// The world that a step or a simulate function is given. tidelock.d.ts says what each method does.
import { giveArguments } from "./arguments.js";
import { checkInteger, checkName, checkNumber, checkOptions, mismatch } from "./checks.js";

/** @import { World as Api } from "./tidelock.js" */
/** @import { Core } from "./core.js" */

const SPEED_MAX = 20;

/** @param {unknown} position */
function checkPosition(position) {
  const isList = Array.isArray(position) || ArrayBuffer.isView(position);
  const numbers = isList ? Array.from(/** @type {ArrayLike<number>} */ (position)) : [];
  if (numbers.length < 2 || numbers.length > 3 || !numbers.every(Number.isFinite))
    throw mismatch("position", "2 or 3 finite numbers", position);
  return numbers;
}

/** @implements {Api} */
export class World {
  /** @type {Core | undefined} */
  #core;
  #isGiving = false;

  /**
   * Makes a world that lasts for one call.
   * @param {Core} core
   * @param {(world: World) => unknown} call
   */
  static lend(core, call) {
    const world = new World();
    world.#core = core;
    try {
      return call(world);
    } finally {
      world.#core = undefined;
    }
  }

  #open() {
    if (!this.#core) throw new Error("a world lasts only until its step returns");
    return this.#core;
  }

  /**
   * @param {string} call the name of an export that only reads
   * @param {unknown} id
   */
  #read(call, id) {
    const core = this.#open();
    core.exports[call](checkInteger(id, "id"));
    return core.results.pop();
  }

  /**
   * @param {string} call the name of an export
   * @param {string} name
   * @param {unknown} fields
   * @param {(number | bigint | boolean)[]} values
   */
  #tell(call, name, fields, ...values) {
    const core = this.#open();
    // A getter among the fields is the game's code, and a call from it would overwrite the arguments given so far.
    if (this.#isGiving) throw new Error("a getter in a call's fields cannot call the world");
    this.#isGiving = true;
    try {
      giveArguments(core, name, fields);
    } finally {
      this.#isGiving = false;
    }
    return core.results.outcome(core.exports[call](...values));
  }

  get tick() {
    return this.#open().exports.worldTick();
  }

  /** @type {Api["get"]} */
  get(id) {
    return this.#read("worldGet", id);
  }

  /** @type {Api["pose"]} */
  pose(id) {
    return this.#read("worldPose", id);
  }

  /** @type {Api["near"]} */
  near(position, radius, kind) {
    const [x, y, z = 0] = checkPosition(position);
    checkNumber(radius, "radius", Infinity);
    const hasKind = kind !== undefined;
    return this.#tell("worldNear", hasKind ? checkName(kind, "kind") : "", {}, x, y, z, radius, hasKind);
  }

  /** @type {Api["set"]} */
  set(id, fields) {
    this.#tell("worldSet", "", fields, checkInteger(id, "id"));
  }

  /** @type {Api["setParent"]} */
  setParent(id, parent) {
    this.#tell("worldSetParent", "", {}, checkInteger(id, "id"), parent === null ? 0n : checkInteger(parent, "parent"));
  }

  /** @type {Api["spawn"]} */
  spawn(kind, fields = {}) {
    return this.#tell("worldSpawn", checkName(kind, "kind"), fields);
  }

  /** @type {Api["despawn"]} */
  despawn(id) {
    this.#tell("worldDespawn", "", {}, checkInteger(id, "id"));
  }

  /** @type {Api["play"]} */
  play(id, state, options = {}) {
    checkOptions(options, "world.play", ["layer", "speed"]);
    const { layer, speed } = options;
    const hasSpeed = speed !== undefined;
    const hasState = state !== null || !hasSpeed;
    const name = hasState ? checkName(state, "state") : "";
    const layers = new Map(layer === undefined ? [] : [[checkName(layer, "layer"), null]]);
    const rate = hasSpeed ? checkNumber(speed, "speed", SPEED_MAX) : 1;
    this.#tell("worldPlay", name, layers, checkInteger(id, "id"), hasState, hasSpeed, rate);
  }

  /** @type {Api["send"]} */
  send(name, fields = {}, options = {}) {
    checkOptions(options, "world.send", ["about"]);
    const { about = 0 } = options;
    this.#tell("worldSend", checkName(name, "name"), fields, checkInteger(about, "about"));
  }
}
