import { readFile } from "node:fs/promises";
import { connect, walk } from "tidelock";
import { assert, drawUntil, finish, join, token, url } from "./support.js";

const client = await join();

function inStep(call) {
  client.predict((avatar, name, input, dt, world) => call(world, avatar.id));
  return drawUntil(client, () => void client.input("move"));
}

const CALLS = {
  connect: (more) => connect({ url, token, ...more }),
  walk: (options) => walk(options),
  sampleAll: (more) => client.sampleAll({ kind: "player", fields: [], ...more }),
  send: (options) => client.send("echo", {}, options),
  "world.play": (options) => inStep((world, id) => world.play(id, "attack", options)),
  "world.send": (options) => inStep((world) => world.send("echo", {}, options)),
  simulate: (conditions) => client.simulate(conditions),
};

const types = await readFile("node_modules/tidelock/tidelock.d.ts", "utf8");
const declared = [...types.matchAll(/(\w+)(?:<.*>)?\([^)\n]*\b(?:options|query|conditions)\??:/g)];
const names = Object.keys(CALLS).map((name) => name.replace("world.", ""));
assert.deepEqual(names.sort(), declared.map(([, name]) => name).sort());

for (const [name, call] of Object.entries(CALLS))
  for (const key of ["zzz", "0"])
    await assert.rejects(async () => call({ [key]: true }), new RegExp(`: ${name}: unknown option "${key}"`));

assert.throws(() => walk(Object.create({ maxSped: 1 })), /unknown option "maxSped"/);
assert.throws(() => walk([1]), /expected an object of options, got an Array/);
assert.throws(() => client.send("echo", { vec2: { x: 1, y: 2 } }), /got a map with the key "x"/);
finish(client);
