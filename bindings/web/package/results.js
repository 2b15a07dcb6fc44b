// The stack on which the module builds JavaScript values.

// Of tl_status.
const OK = 0;
const INVALID = 1;
const NOT_FOUND = 2;
const FULL = 5;

const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

export class Results {
  /** @type {any[]} */
  #stack = [];
  /** @type {Map<number, string>} by address */
  #names = new Map();

  /** @returns {any} undefined if nothing was pushed */
  pop() {
    return this.#stack.pop();
  }

  /**
   * What a call pushed; undefined after a failure that is no misuse.
   * @param {number} status
   */
  outcome(status) {
    const result = this.pop();
    if (status === OK) return result;
    if (status === NOT_FOUND || status === FULL) return undefined;
    throw status === INVALID ? new TypeError(result) : new RangeError(result);
  }

  /** What is received may put other names at the same addresses. */
  forgetNames() {
    this.#names.clear();
  }

  /** @param {(address: number, size?: number) => Uint8Array} bytesAt */
  imports(bytesAt) {
    const stack = this.#stack;
    /** @param {number} address */
    const readName = (address) => {
      const rest = bytesAt(address);
      const name = decoder.decode(rest.subarray(0, rest.indexOf(0)));
      this.#names.set(address, name);
      return name;
    };
    /** @type {Record<string, (first: number, second: number) => unknown>} */
    const imports = {
      pushNull: () => stack.push(null),
      pushBoolean: (value) => stack.push(value !== 0),
      pushNumber: (value) => stack.push(value),
      pushBigInt: (value) => stack.push(value),
      pushName: (address) => stack.push(this.#names.get(address) ?? readName(address)),
      pushText: (address, size) => stack.push(decoder.decode(bytesAt(address, size))),
      pushBytes: (address, size) => stack.push(bytesAt(address, size).slice()),
      pushIds: (address, count) => stack.push(new Int32Array(bytesAt(0).buffer, address >>> 0, 2 * count)),
      pushColumn: (address, count) => stack.push(new Float64Array(bytesAt(0).buffer, address >>> 0, count)),
      pushArray: () => stack.push([]),
      pushObject: () => stack.push({}),
      append() {
        const value = stack.pop();
        stack[stack.length - 1].push(value);
      },
      assign() {
        const value = stack.pop();
        const key = stack.pop();
        assign(stack[stack.length - 1], key, value);
      },
    };
    return imports;
  }
}

/**
 * Keeps every key as data.
 * @param {Record<string, unknown>} object
 * @param {string} key
 * @param {unknown} value
 */
export function assign(object, key, value) {
  if (key !== "__proto__") object[key] = value;
  else Object.defineProperty(object, key, { value, writable: true, enumerable: true, configurable: true });
}
