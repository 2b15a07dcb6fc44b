import { assert, drawUntil, finish, join, sleep } from "./support.js";

const tokens = process.argv[3].split(",");
const block = (milliseconds) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
const status = (client) => (client.frame(), [client.stats().connection, client.stats().reason]);

// A load in steps, with no frames.
const stepping = await join({ token: tokens.shift() });
for (let step = 0; step < 5; step++, await sleep(0)) block(300);
assert.deepEqual(status(stepping), ["connected", undefined]);
stepping.close();

// A load in one call, which only the first token allows for.
const patient = await join({ token: tokens.shift() });
const plain = await join({ token: tokens.shift() });
const renewing = await join({ token: () => tokens.shift() });
block(2200);
assert.deepEqual(status(patient), ["connected", undefined]);
assert.deepEqual(status(plain), ["disconnected", "TIMED_OUT"]);
assert.deepEqual(status(renewing), ["reconnecting", "TIMED_OUT"]);
await drawUntil(renewing, () => renewing.stats().reconnections === 1);
assert.deepEqual(status(patient), ["connected", undefined]);
finish(patient, renewing);
