import { LARGEST, assert, drawUntil, finish, join, nextEvent } from "./support.js";

const client = await join();
const witness = await join();
const { avatar } = client.stats();

assert.equal(client.set(avatar, { name: "Ada" }), 1);
assert.equal(client.get(avatar).name, "Ada");
await drawUntil(witness, () => witness.sample(avatar)?.name === "Ada");
await drawUntil(client, () => client.stats().acknowledged === 1);

const refused = witness.set(avatar, { name: "Eve" });
const refusal = { type: "error", code: "INVALID_OWNERSHIP", id: avatar, sequence: refused };
assert.deepEqual(await nextEvent(witness, "error"), refusal);
await drawUntil(witness, () => witness.get(avatar).name === "Ada");
assert.equal(client.set(999, { name: "nobody" }), undefined);

const spawned = client.spawn("thing", { int: 3 });
const { id, sequence } = await nextEvent(client, "created");
assert.equal(sequence, spawned);
await drawUntil(witness, () => witness.sample(id)?.int === 3 && client.get(id));
client.despawn(id);
assert.deepEqual(await nextEvent(witness, "despawn"), { type: "despawn", id, kind: "thing" });

client.send("ask", { favour: "thing" });
await drawUntil(client, () => client.get(LARGEST));
client.request(LARGEST);
await drawUntil(witness, () => witness.get(LARGEST)?.owner === client.id);
client.release(LARGEST);
await drawUntil(witness, () => witness.get(LARGEST).owner === undefined);
finish(client, witness);
