// The arrays of one query of sampleAll. They are copies, since a view of the module's memory dies when that grows.
import { assign } from "./results.js";

export class Columns {
  /** @type {import("./tidelock.js").Samples<string, any>} */
  #samples = { count: 0, ids: [], columns: {} };
  #fields;
  #type;

  /**
   * @param {readonly string[]} fields
   * @param {import("./tidelock.js").ColumnType} type
   */
  constructor(fields, type) {
    this.#fields = [...new Set(fields)];
    this.#type = type;
    this.request = new Map(this.#fields.map((field) => [field, null]));
    for (const field of this.#fields) assign(this.#samples.columns, field, new type(0));
  }

  /** @param {[Int32Array?, ...Float64Array[]]} views the halves of the ids, then a column for each field */
  fill([halves = new Int32Array(), ...views]) {
    const samples = this.#samples;
    samples.ids.length = samples.count = halves.length / 2;
    for (let i = 0; i < samples.count; i++) {
      const low = halves[2 * i] >>> 0;
      const high = halves[2 * i + 1];
      const id = high * 2 ** 32 + low;
      samples.ids[i] = Number.isSafeInteger(id) ? id : (BigInt(high) << 32n) + BigInt(low);
    }
    this.#fields.forEach((field, i) => this.#resize(field, views[i]?.length ?? 0).set(views[i] ?? []));
    return samples;
  }

  /**
   * @param {string} field
   * @param {number} length
   * @returns {Float32Array | Float64Array}
   */
  #resize(field, length) {
    const { columns } = this.#samples;
    if (columns[field].length !== length) {
      const size = length * this.#type.BYTES_PER_ELEMENT;
      const buffer = columns[field].buffer.byteLength >= size ? columns[field].buffer : new ArrayBuffer(2 * size);
      assign(columns, field, new this.#type(buffer, 0, length));
    }
    return columns[field];
  }
}
