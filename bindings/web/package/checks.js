// Checks of arguments. Each error starts with the argument's name.

/** @param {unknown} value */
export function describe(value) {
  if (value === null || ["undefined", "number", "bigint", "boolean"].includes(typeof value)) return String(value);
  const type = typeof value === "object" ? (value.constructor?.name ?? "object") : typeof value;
  return `${/^[aeio]/i.test(type) ? "an" : "a"} ${type}`;
}

/**
 * @param {string} name
 * @param {string} expected
 * @param {unknown} value
 */
export const mismatch = (name, expected, value) =>
  new TypeError(`${name}: expected ${expected}, got ${describe(value)}`);

/**
 * Not an array, a promise, a date or the like.
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
export const isRecord = (value) => Object.prototype.toString.call(value) === "[object Object]";

/**
 * @param {unknown} options
 * @param {string} name
 * @param {string[]} known
 */
export function checkOptions(options, name, known) {
  if (!isRecord(options)) throw mismatch(name, "an object of options", options);
  for (const key in options)
    if (!known.includes(key)) throw new TypeError(`${name}: unknown option "${key}"; it has ${known.join(", ")}`);
}

/**
 * @param {unknown} value
 * @param {string} name
 * @param {number} most
 */
export function checkNumber(value, name, most) {
  if (typeof value !== "number") throw mismatch(name, "a number", value);
  if (!(value >= 0 && value <= most)) throw new RangeError(`${name}: ${value} is out of range (0 to ${most})`);
  return value;
}

/**
 * @param {unknown} value
 * @param {string} name
 */
export function checkName(value, name) {
  if (typeof value !== "string") throw mismatch(name, "a string", value);
  if (value.includes("\0")) throw new TypeError(`${name}: a name has no zero byte`);
  return value;
}

/**
 * @param {unknown} value
 * @param {string} name
 */
export function checkInteger(value, name) {
  if (typeof value !== "bigint" && !Number.isSafeInteger(value))
    throw mismatch(name, "a safe integer or a BigInt", value);
  const integer = BigInt(/** @type {number | bigint} */ (value));
  if (BigInt.asIntN(64, integer) !== integer) throw new RangeError(`${name}: ${value} is no signed 64-bit integer`);
  return integer;
}
