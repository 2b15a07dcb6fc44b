import { LARGEST, assert, drawUntil, finish, join, nextEvent } from "./support.js";

const fields = {
  position: [1.25, -2, 3],
  float: 0.5,
  angle: 270,
  vec2: [1, 2],
  vec3: [1, 2, 3],
  quat: [0, 0, 1, 0],
  bool: true,
  int: Number.MIN_SAFE_INTEGER,
  large: -(2n ** 63n),
  enum: "green",
  flags: { hot: true },
  mask: 5,
  string: "\uFEFFhé\0🌊",
  bytes: Uint8Array.of(0, 255, 1),
  ref: 7,
  refs: [7, null],
  path: [
    [1, 2],
    [3, 4],
  ],
  files: { é: Uint8Array.of(200) },
  scores: JSON.parse('{ "__proto__": 1, "constructor": 2 }'),
  pose: "run",
  upper: "crouch",
};

const client = await join();
const { avatar } = client.stats();
assert.equal(client.get(avatar).owner, client.id);
assert.equal(client.get(LARGEST), undefined);
client.send("ask", { favour: "thing" });
await drawUntil(client, () => [7, 8, LARGEST].every((id) => client.sample(id)));
assert.deepEqual(client.entities(), [7, 8, avatar, LARGEST]);
assert.deepEqual(client.get(LARGEST), { id: LARGEST, kind: "thing", parent: 8, ...fields });
assert.deepEqual(client.get(7n), client.get(7));
const sample = client.sample(LARGEST);
assert.deepEqual(sample.worldPosition, [101.25, -2, 3]);
assert.deepEqual(sample.velocity, [0, 0, 0]);
assert.deepEqual([sample.pose.state, sample.pose.loop, typeof sample.pose.time], ["run", true, "number"]);
const spawned = client.events().filter((event) => event.type === "spawn" && event.kind === "thing");
assert.deepEqual(spawned, [{ type: "spawn", id: LARGEST, kind: "thing" }]);

client.send("ask", { favour: "play" });
const played = { type: "animation", id: LARGEST, kind: "thing", layer: "pose", state: "attack" };
assert.deepEqual(await nextEvent(client, "animation"), played);
await drawUntil(client, () => client.sample(LARGEST).pose.state === "run");
client.events();
client.send("ask", { favour: "freeze" });
assert.deepEqual(await nextEvent(client, "animation"), { ...played, layer: "upper", state: "cast" });
const { pose, upper } = client.sample(LARGEST);
assert.deepEqual([pose.state, pose.speed, upper.state, upper.speed, upper.time], ["run", 1, "cast", 0, 0]);

for (const unreliable of [false, true]) {
  assert.equal(client.send("echo", fields, { unreliable }), true);
  assert.deepEqual(await nextEvent(client, "event"), { type: "event", name: "echo", id: avatar, fields });
}

// This makes the module's memory grow in the midst of calls.
const bytes = Uint8Array.from({ length: 900_000 }, (_, i) => i * 7);
const otherForms = { vec2: Float32Array.of(1, 2), scores: new Map([["a", 1n]]), flags: ["wet"], ref: undefined };
client.send("echo", { bytes, ...otherForms });
const echo = (await nextEvent(client, "event")).fields;
assert.deepEqual(echo, { ...echo, bytes, vec2: [1, 2], scores: { a: 1 }, flags: { wet: true }, ref: null });

client.spawn("thing", fields);
const { id } = await nextEvent(client, "created");
await drawUntil(client, () => client.get(id));
assert.deepEqual(client.get(id), { id, kind: "thing", owner: client.id, ...fields });
assert.equal(client.stats().desyncs, 0);
finish(client);
