import { walk } from "tidelock";
import { assert, drawUntil, finish, join, steer } from "./support.js";

const client = await join();
const { avatar } = client.stats();
client.predict(walk());
client.simulate({ latency: 0.05, jitter: 0.005, loss: 0.1 });
assert.equal(client.input("move", { x: 1 }), 1);
assert.ok(client.sample(avatar).position[0] > 0);
assert.equal(client.get(avatar).position[0], 0);

await steer(client, 60);
assert.ok(client.get(avatar).position[1] > 1);
assert.equal(client.stats().corrections, 0);
await drawUntil(client, () => client.stats().rtt > 0.08 && client.stats().loss > 0);

client.send("ask", { favour: "shove" });
await drawUntil(client, () => client.stats().corrections === 1);

client.simulate();
client.predict(walk({ acceleration: 100, maxSpeed: 20 }));
await steer(client, 10);
assert.ok(client.stats().corrections > 1);
finish(client);
