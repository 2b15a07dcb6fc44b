import { walk } from "tidelock";
import { assert, drawUntil, finish, join, nextEvent, startRelay, steer, token } from "./support.js";

const relay = await startRelay();
let failures = 0;
let asked = 0;
function flakyToken() {
  asked++;
  if (failures-- > 0) throw new Error("the login service is down");
  return token();
}

const client = await join({ url: relay.url, token: flakyToken, attempts: 2 });
const { id } = client;
const { avatar } = client.stats();
client.predict(walk());
client.spawn("thing", { string: "mine" });
const thing = (await nextEvent(client, "created")).id;
await drawUntil(client, () => client.sample(thing));

for (const round of [1, 2]) {
  client.events();
  failures = round - 1;
  relay.cut();
  await drawUntil(client, () => client.stats().connection === "reconnecting");
  assert.equal(client.input("move"), undefined);
  await drawUntil(client, () => {
    client.sampleAll({ kind: "player", fields: ["position"] });
    return client.stats().reconnections === round && client.stats().avatar && client.sample(thing);
  });
  assert.deepEqual([client.id, client.stats().avatar], [id, avatar]);
  assert.deepEqual([client.get(thing).owner, client.get(thing).string], [id, "mine"]);
  const told = client.events().filter((event) => event.id === thing && event.type !== "animation");
  assert.deepEqual(told, [
    { type: "despawn", id: thing, kind: "thing" },
    { type: "spawn", id: thing, kind: "thing" },
  ]);
  await steer(client, 5);
}
assert.equal(asked, 4);
assert.ok(client.get(avatar).position[0] > 0);

failures = Infinity;
relay.cut();
await drawUntil(client, () => client.stats().connection === "disconnected");
assert.deepEqual([client.stats().reason, asked], ["NO_TOKEN", 6]);
finish(client, relay);
