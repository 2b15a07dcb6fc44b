import { readFile } from "node:fs/promises";
import { connect, walk } from "tidelock";
import { assert, finish, join, token, url } from "./support.js";

const client = await join();
const CALLS = {
  connect: (more) => connect({ url, token, ...more }),
  walk: (options) => walk(options),
  sampleAll: (more) => client.sampleAll({ kind: "player", fields: [], ...more }),
  send: (options) => client.send("echo", {}, options),
  simulate: (conditions) => client.simulate(conditions),
};

const types = await readFile("node_modules/tidelock/tidelock.d.ts", "utf8");
const declared = [...types.matchAll(/(\w+)(?:<.*>)?\([^)\n]*\b(?:options|query|conditions)\??:/g)];
assert.deepEqual(Object.keys(CALLS).sort(), declared.map(([, name]) => name).sort());

for (const [name, call] of Object.entries(CALLS))
  for (const key of ["zzz", "0"])
    await assert.rejects(async () => call({ [key]: true }), new RegExp(`: ${name}: unknown option "${key}"`));

assert.throws(() => walk(Object.create({ maxSped: 1 })), /unknown option "maxSped"/);
assert.throws(() => walk([1]), /expected an object of options, got an Array/);
assert.throws(() => client.send("echo", { vec2: { x: 1, y: 2 } }), /got a map with the key "x"/);
finish(client);
