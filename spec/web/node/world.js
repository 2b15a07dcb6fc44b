import { assert, drawUntil, finish, join, sleep } from "./support.js";

const [CRATE, DECK] = [1, 2];
const spawned = new Set();

// The rules of ../support/node_world.lua.
function step(state, name, input, dt, world) {
  const at = world.pose(state.id).position;
  if (name === "move") return { position: [state.position[0] + 3 * input.x * dt, state.position[1], 0] };
  if (name === "board") return world.setParent(state.id, state.parent ? null : world.near(at, 50, "deck")[0]);
  spawned.add(world.spawn("grenade", { position: at, fuse: 30, label: "thrown" }));
  assert.equal(world.spawn("smoke"), undefined);
  world.play(state.id, "attack", { layer: "pose", speed: 2 });
  return { throws: state.throws + 1 };
}

const simulate = {
  deck: (state, dt, world) => ({ yaw: world.tick % 360 }),
  grenade(state, dt, world) {
    if (state.fuse > 1) return { position: [state.position[0] + 12 * dt, 0, 0], fuse: state.fuse - 1 };
    for (const id of world.near(state.position, 50, "crate")) {
      world.set(id, { dents: world.get(id).dents + 1 });
      world.send("burst", { at: state.position }, { about: id });
    }
    world.despawn(state.id);
  },
};

const client = await join();
const { avatar, tickRate } = client.stats();
const events = [];
let given = performance.now();

/** Gives a move for each tick that passes, until the condition holds. */
async function playUntil(condition, x = 0) {
  await drawUntil(client, () => {
    given = Math.max(given, performance.now() - 100);
    for (; given < performance.now(); given += 1000 / tickRate) client.input("move", { x });
    events.push(...client.events());
    return condition();
  });
}

client.simulate({ latency: 0.1 });
client.predict(step, simulate);
await playUntil(() => client.stats().rtt > 0.18 && client.get(avatar).position[0] > 3, 1);
const { corrections } = client.stats();

client.input("throw");
const [grenade] = spawned;
assert.deepEqual([client.sample(grenade).label, client.sample(avatar).throws], ["thrown", 1]);
assert.equal(client.get(avatar).throws, 0);
await playUntil(() => client.get(avatar).throws === 1 && (client.get(grenade)?.fuse < 30 || client.get(CRATE).dents));
await playUntil(() => client.get(CRATE).dents === 1 && events.some(({ kind }) => kind === "smoke"));
assert.deepEqual([...spawned], [grenade]);
const told = events.filter(({ kind, name }) => kind === "grenade" || name === "burst");
const expected = [`despawn ${grenade}`, `event ${CRATE}`, `spawn ${grenade}`];
assert.deepEqual(told.map(({ type, id }) => `${type} ${id}`).sort(), expected);
assert.equal(client.sample(CRATE).dents, 1);
assert.equal(client.stats().corrections, corrections);

assert.deepEqual([client.sample(avatar).worldRotation, client.sample(avatar).worldYaw], [undefined, undefined]);
client.input("board");
assert.equal(client.sample(avatar).parent, DECK);
await playUntil(() => client.get(avatar).parent === DECK);
const { yaw, worldYaw, worldRotation } = client.sample(DECK);
const isSameAngle = (a, b) => Math.cos(((a - b) * Math.PI) / 180) > 1 - 1e-9;
assert.ok(isSameAngle(worldYaw, yaw) && isSameAngle((Math.atan2(...worldRotation.slice(2)) * 360) / Math.PI, yaw));
const { columns } = client.sampleAll({ kind: "deck", fields: ["worldRotation"] });
assert.deepEqual([...columns.worldRotation], worldRotation);
assert.equal(client.sample(avatar).worldRotation.length, 4);
client.input("board");
await playUntil(() => !client.get(avatar).parent);

let kept;
const failures = [
  [(world) => world.get("1"), /^TypeError: id: expected a safe integer/],
  [(world) => world.near([1], 1), /^TypeError: position: expected 2 or 3 finite numbers/],
  [(world) => world.near([0, 0], -1), /^RangeError: radius: -1 is out of range/],
  [(world) => world.near([0, 0], 1, "ghost"), /^TypeError: .*unknown kind "ghost"/],
  [(world) => world.set(CRATE, { dent: 1 }), /^TypeError: crate.dent: unknown field/],
  [(world) => world.set(CRATE, { dents: -1.5 }), /^TypeError: crate.dents: .*-1\.5/],
  [(world) => world.setParent(CRATE), /^TypeError: parent: expected a safe integer/],
  [(world) => world.spawn("grenade", { id: 5 }), /^TypeError: grenade.id: a step cannot choose an id/],
  [(world) => world.play(avatar, null), /^TypeError: state: expected a string/],
  [(world) => world.send("bang"), /^TypeError: .*"bang"/],
  [(world) => world.set(CRATE, { position: callingList(world) }), /a getter in a call's fields cannot call the world/],
  [(world) => ({ position: callingList(world) }), /a world lasts only until its step returns/],
  [() => kept.tick, /a world lasts only until its step returns/],
  [() => client.predict(null), /a step cannot drive its client/],
  [() => 5, /a simulate function's result: expected an object, got 5/],
];
const callingList = (world) => Object.defineProperty([0, 0, 0], 1, { get: () => world.despawn(CRATE) });
client.predict(step, { crate: (state, dt, world) => void (kept = world) });
await playUntil(() => kept);
assert.throws(() => kept.get(CRATE), /a world lasts only until its step returns/);
for (const [failing, message] of failures) {
  client.predict(step, { crate: (state, dt, world) => failing(world) });
  await assert.rejects(
    playUntil(() => false),
    message,
  );
}

// A call that is refused leaves the functions as they were, and one without `simulate` removes it.
let calls = 0;
client.predict(step, { crate: () => void calls++, unheardOf() {} });
assert.throws(() => client.predict(null, 5), /^TypeError: simulate: expected an object of functions/);
assert.throws(() => client.predict(null, { crate: 5 }), /^TypeError: simulate.crate: expected a function/);
assert.throws(() => client.predict(null, { ["x".repeat(64)]() {} }), /^TypeError: simulate: /);
await playUntil(() => calls > 0);
client.predict(step);
calls = 0;
await sleep(50);
await playUntil(() => true);
assert.equal(calls, 0);
finish(client);
