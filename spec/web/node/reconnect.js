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
  assert.ok(client.set(thing, { string: `round ${round}` }));
  await drawUntil(client, () => {
    client.sampleAll({ kind: "player", fields: ["position"] });
    return client.stats().resumptions === round && client.get(thing).string === `round ${round}`;
  });
  assert.deepEqual([client.id, client.stats().avatar], [id, avatar]);
  await steer(client, 5);
  await drawUntil(client, () => client.stats().acknowledged === 1 + round);
  assert.deepEqual([client.get(thing).owner, client.get(thing).string], [id, `round ${round}`]);
  const told = client.events().filter((event) => event.type !== "animation");
  assert.deepEqual(told, []);
}
assert.equal(asked, 4);
assert.ok(client.get(avatar).position[0] > 0);

failures = Infinity;
relay.cut();
await drawUntil(client, () => client.stats().connection === "disconnected");
assert.deepEqual([client.stats().reason, asked], ["NO_TOKEN", 6]);

const ticket = client.ticket();
await assert.rejects(join({ ticket: "abcd" }), /ticket: expected 32 hex digits/);
const reloaded = await join({ ticket });
await drawUntil(reloaded, () => reloaded.sample(thing));
assert.deepEqual([reloaded.id, reloaded.get(thing).owner, reloaded.ticket()], [id, id, ticket]);
finish(client, reloaded, relay);
