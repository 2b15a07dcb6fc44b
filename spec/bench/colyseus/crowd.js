// The crowd through @colyseus/schema: build/spec/walk ENTITIES TICKS | node crowd.js ENTITIES CLIENTS WARM_TICKS
// It has no rate for each client, so a person is three objects, written at the three rates; a view holds one.
import { Encoder, StateView, schema, t } from "@colyseus/schema";
import { buffer } from "node:stream/consumers";
import process from "node:process";

// A changed field is sent whole, so the fewest bytes come from parting a number's low byte from the rest.
const FIELDS = {
  ...{ x: t.uint8(), y: t.uint8(), z: t.uint8(), yaw: t.uint8() },
  ...{ xHigh: t.uint16(), yHigh: t.uint16(), zHigh: t.int8(), yawHigh: t.uint8() },
  ...{ animation: t.uint8(), health: t.uint8() },
};
const WIDTH = 6;
const TIERS = [
  { within: 2000, period: 1 },
  { within: 5000, period: 2 },
  { within: 10000, period: 6 },
];
const CELL = TIERS[2].within;
const ROW = 1024;

const [people, clients, warmTicks] = process.argv.slice(2).map(Number);
const walk = new Int32Array(new Uint8Array(await buffer(process.stdin)).buffer);

const Person = schema(FIELDS, "Person");
const World = schema({ people: t.map(Person).view() }, "World");
Encoder.BUFFER_SIZE = 1 << 24;
const world = new World();
const encoder = new Encoder(world);
const copies = Array.from({ length: people * TIERS.length }, () => new Person());
copies.forEach((copy, index) => world.people.set(index.toString(36), copy));
const viewers = Array.from({ length: clients }, () => ({ view: new StateView(), held: new Set() }));

/** @param {Int32Array} steps @param {number} tick */
function write(steps, tick) {
  for (let person = 0, at = 0; person < people; person++, at += WIDTH) {
    TIERS.forEach(({ period }, tier) => {
      if (tick > 0 && (tick + person) % period) return;
      const copy = copies[person * TIERS.length + tier];
      copy.x = steps[at] & 255;
      copy.xHigh = steps[at] >> 8;
      copy.y = steps[at + 1] & 255;
      copy.yHigh = steps[at + 1] >> 8;
      copy.z = steps[at + 2] & 255;
      copy.zHigh = steps[at + 2] >> 8;
      copy.yaw = steps[at + 3] & 255;
      copy.yawHigh = steps[at + 3] >> 8;
      copy.animation = steps[at + 4];
      copy.health = steps[at + 5];
    });
  }
}

/** @param {Int32Array} steps @param {number} person */
const cellOf = (steps, person) =>
  Math.floor(steps[person * WIDTH] / CELL) + ROW * Math.floor(steps[person * WIDTH + 1] / CELL);

/** @param {Int32Array} steps @param {Map<number, number[]>} grid @param {number} viewpoint */
function copiesSeen(steps, grid, viewpoint) {
  const seen = new Set();
  for (const offset of [-ROW - 1, -ROW, 1 - ROW, -1, 0, 1, ROW - 1, ROW, ROW + 1]) {
    for (const person of grid.get(cellOf(steps, viewpoint) + offset) ?? []) {
      const x = steps[person * WIDTH] - steps[viewpoint * WIDTH];
      const y = steps[person * WIDTH + 1] - steps[viewpoint * WIDTH + 1];
      const tier = TIERS.findIndex(({ within }) => x * x + y * y <= within * within);
      if (tier >= 0) seen.add(copies[person * TIERS.length + tier]);
    }
  }
  return seen;
}

/** @param {Int32Array} steps */
function reviseViews(steps) {
  const grid = new Map();
  for (let person = 0; person < people; person++) {
    const cell = cellOf(steps, person);
    if (!grid.get(cell)?.push(person)) grid.set(cell, [person]);
  }
  viewers.forEach((viewer, viewpoint) => {
    const seen = copiesSeen(steps, grid, viewpoint);
    for (const copy of viewer.held) if (!seen.has(copy)) viewer.view.remove(copy);
    for (const copy of seen) if (!viewer.held.has(copy)) viewer.view.add(copy);
    viewer.held = seen;
  });
}

/** @returns {number} the bytes for all clients */
function encode() {
  const cursor = { offset: 0 };
  encoder.encode(cursor);
  const shared = cursor.offset;
  let bytes = 0;
  for (const { view } of viewers) bytes += encoder.encodeView(view, shared, { offset: shared }).length;
  encoder.discardChanges();
  return bytes;
}

const times = [];
let bytes = 0;
for (let tick = 0; (tick + 1) * people * WIDTH <= walk.length; tick++) {
  const steps = walk.subarray(tick * people * WIDTH);
  const start = performance.now();
  write(steps, tick);
  // The world is there before anyone joins.
  if (tick > 0) reviseViews(steps);
  const sent = encode();
  if (tick < warmTicks) continue;
  times.push(performance.now() - start);
  bytes += sent;
}
console.log(
  JSON.stringify({
    tick_ms_median: times.sort((a, b) => a - b)[times.length >> 1],
    state_bytes_per_client_second: Math.round((bytes * 60) / clients / times.length),
  }),
);
