// Gives the module a name and fields, which it checks against the schema.
import { checkInteger, checkName, isRecord, mismatch } from "./checks.js";

/** @typedef {import("./core.js").Core} Core */

// A list of vectors or of sets of flags is as deep as a field goes.
const DEPTH_MAX = 2;
const ITEMS_MAX = 1 << 17;

const encoder = new TextEncoder();

/** @param {number} result */
function allocated(result) {
  if (!result) throw new RangeError("out of memory");
  return result;
}

/**
 * @param {Core} core
 * @param {Uint8Array} bytes
 */
function giveBytes(core, bytes) {
  core.bytesAt(allocated(core.exports.giveBytes(bytes.length)), bytes.length).set(bytes);
}

/**
 * @param {unknown} value
 * @returns {[unknown, unknown][] | undefined}
 */
function entriesOf(value) {
  const entries = value instanceof Map ? [...value] : isRecord(value) ? Object.entries(value) : undefined;
  return entries?.filter((entry) => entry[1] !== undefined);
}

/**
 * @param {Core} core
 * @param {unknown} value
 * @param {string} name
 * @param {number} depth
 */
function giveCollection(core, value, name, depth) {
  const isList = Array.isArray(value) || (ArrayBuffer.isView(value) && !(value instanceof DataView));
  const items = isList ? /** @type {ArrayLike<unknown>} */ (value) : entriesOf(value)?.flat();
  if (!items) throw mismatch(name, "a value that can be replicated", value);
  if (depth === DEPTH_MAX) throw new TypeError(`${name}: it nests deeper than any field allows`);
  const { length } = items;
  const count = isList ? length : length / 2;
  if (count > ITEMS_MAX) throw new RangeError(`${name}: ${count} items is over the limit`);
  allocated(core.exports.giveCollection(!isList, count));
  for (let i = 0; i < length; i++) give(core, items[i], name, depth + 1);
}

/**
 * @param {Core} core
 * @param {unknown} value
 * @param {string} name
 * @param {number} depth
 */
function give(core, value, name, depth) {
  if (typeof value === "number") core.exports.giveNumber(value);
  else if (typeof value === "boolean") core.exports.giveBoolean(value);
  else if (typeof value === "bigint") core.exports.giveBigInt(checkInteger(value, name));
  else if (typeof value === "string") giveBytes(core, encoder.encode(value));
  else if (value === null) core.exports.giveNull();
  else if (value instanceof Uint8Array) giveBytes(core, value);
  else if (value instanceof ArrayBuffer) giveBytes(core, new Uint8Array(value));
  else giveCollection(core, value, name, depth);
}

/**
 * @param {Core} core
 * @param {string} name
 * @param {unknown} fields
 * @param {string} [what] the fields are called in errors
 */
export function giveArguments(core, name, fields, what = "fields") {
  const entries = entriesOf(fields);
  if (!entries) throw mismatch(what, "an object", fields);
  allocated(core.exports.begin(entries.length));
  give(core, name, "name", 0);
  allocated(core.exports.giveCollection(true, entries.length));
  for (const [key, value] of entries) {
    const field = checkName(key, what);
    give(core, field, what, 0);
    give(core, value, field, 0);
  }
}
