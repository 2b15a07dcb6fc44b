// The client that a game holds. tidelock.d.ts says what each method does.
import { giveArguments } from "./arguments.js";
import { checkInteger, checkName, checkNumber, checkOptions, mismatch } from "./checks.js";
import { Columns } from "./columns.js";
import { checkSimulate } from "./steps.js";
import { Walk } from "./walk.js";

/** @import { Client as Api } from "./tidelock.js" */
/** @import { Core } from "./core.js" */
/** @import { Link } from "./link.js" */

const DELAY_SECONDS_MAX = 10;
const QUERIES_MAX = 256;

/** @implements {Api} */
export class Client {
  /** @type {Link | undefined} */
  #link;
  /** @type {Map<string, Columns>} */
  #queries = new Map();
  #closed = Promise.resolve();

  /** @param {Link} link */
  constructor(link) {
    this.#link = link;
  }

  #open() {
    if (!this.#link) throw new Error("the client is closed");
    return this.#link;
  }

  /**
   * @param {string} name of an export that only reads
   * @param {(bigint | boolean)[]} values
   */
  #read(name, ...values) {
    const { core } = this.#open();
    core.exports[name](...values);
    return core.results.pop();
  }

  /**
   * Steps and getters are the game's code, and may call back in the midst of this.
   * @template T
   * @param {(core: Core, link: Link) => T} act
   */
  #alone(act) {
    const link = this.#open();
    if (link.isBusy) throw new Error("a step cannot drive its client");
    link.isBusy = true;
    try {
      return act(link.core, link);
    } finally {
      link.isBusy = false;
    }
  }

  /**
   * @param {string} call the name of an export
   * @param {string} name
   * @param {unknown} fields
   * @param {(bigint | boolean)[]} values
   * @returns {number | undefined}
   */
  #tell(call, name, fields, ...values) {
    return this.#alone((core, link) => {
      giveArguments(core, name, fields);
      link.flush();
      return core.results.outcome(core.exports[call](...values));
    });
  }

  get id() {
    return this.#link && this.#read("id");
  }

  frame() {
    this.#alone((core) => {
      core.results.forgetNames();
      core.exports.frame();
      core.steps.throwFailure();
    });
  }

  /** @type {Api["entities"]} */
  entities(which = "held") {
    if (which !== "held" && which !== "drawn") throw mismatch("which", '"held" or "drawn"', which);
    return this.#read("entities", which === "drawn");
  }

  /** @type {Api["get"]} */
  get(id) {
    return this.#read("state", checkInteger(id, "id"), false);
  }

  /** @type {Api["sample"]} */
  sample(id) {
    return this.#read("state", checkInteger(id, "id"), true);
  }

  /** @type {Api["sampleAll"]} */
  sampleAll(query) {
    checkOptions(query, "sampleAll", ["kind", "fields", "type"]);
    const { kind, fields, type = Float64Array } = query;
    if (!Array.isArray(fields)) throw mismatch("fields", "an array of names", fields);
    if (type !== Float32Array && type !== Float64Array) throw mismatch("type", "Float32Array or Float64Array", type);
    const key = [type.name, checkName(kind, "kind"), ...fields.map((field) => checkName(field, "fields"))].join("\0");
    const columns = this.#queries.get(key) ?? new Columns(fields, type);
    return this.#alone((core) => {
      giveArguments(core, kind, columns.request);
      const samples = columns.fill(core.results.outcome(core.exports.sampleAll()));
      if (this.#queries.size > QUERIES_MAX) this.#queries.clear();
      this.#queries.set(key, columns);
      return samples;
    });
  }

  /** @type {Api["events"]} */
  events() {
    return this.#alone(() => this.#read("events"));
  }

  /** @type {Api["stats"]} */
  stats() {
    return this.#read("stats");
  }

  /** @type {Api["ticket"]} */
  ticket() {
    return this.#alone((_, link) => link.ticket());
  }

  /** @type {Api["input"]} */
  input(name, fields = {}) {
    const sequence = this.#tell("input", checkName(name, "name"), fields);
    this.#open().core.steps.throwFailure();
    return sequence;
  }

  /** @type {Api["predict"]} */
  predict(step, simulate) {
    this.#alone((core) => {
      const isWalk = step instanceof Walk;
      if (!isWalk && typeof step !== "function" && step !== null && step !== undefined)
        throw mismatch("step", "a function, the result of walk, or null", step);
      const kinds = checkSimulate(simulate ?? {});
      giveArguments(core, "", new Map([...kinds.keys()].map((kind) => [kind, null])), "simulate");
      core.results.outcome(core.exports.predictKinds());
      core.steps.simulate = kinds;
      core.steps.step = typeof step === "function" ? step : undefined;
      if (isWalk) {
        giveArguments(core, step.input, {});
        core.exports.predictWalk(step.maxSpeed, step.acceleration, step.friction);
      } else {
        core.exports.predict(Boolean(step));
      }
    });
  }

  /** @type {Api["send"]} */
  send(name, fields = {}, options = {}) {
    checkOptions(options, "send", ["unreliable"]);
    const { unreliable = false } = options;
    if (typeof unreliable !== "boolean") throw mismatch("unreliable", "a boolean", unreliable);
    return this.#tell("send", checkName(name, "name"), fields, unreliable) !== undefined;
  }

  /** @type {Api["set"]} */
  set(id, fields) {
    return this.#tell("set", "", fields, checkInteger(id, "id"));
  }

  /** @type {Api["spawn"]} */
  spawn(kind, fields = {}) {
    return this.#tell("spawn", checkName(kind, "kind"), fields);
  }

  /** @type {Api["despawn"]} */
  despawn(id) {
    return this.#tell("despawn", "", {}, checkInteger(id, "id"));
  }

  /** @type {Api["request"]} */
  request(id) {
    return this.#tell("own", "", {}, checkInteger(id, "id"), true);
  }

  /** @type {Api["release"]} */
  release(id) {
    return this.#tell("own", "", {}, checkInteger(id, "id"), false);
  }

  /** @type {Api["simulate"]} */
  simulate(conditions = {}) {
    checkOptions(conditions, "simulate", ["latency", "jitter", "loss"]);
    const { latency = 0, jitter = 0, loss = 0 } = conditions;
    checkNumber(latency, "latency", DELAY_SECONDS_MAX);
    checkNumber(jitter, "jitter", DELAY_SECONDS_MAX);
    checkNumber(loss, "loss", 1);
    this.#alone((_, link) => link.simulate(latency, jitter, loss));
  }

  close() {
    if (this.#link) this.#closed = this.#alone((_, link) => link.close());
    this.#link = undefined;
    this.#queries.clear();
    return this.#closed;
  }
}
