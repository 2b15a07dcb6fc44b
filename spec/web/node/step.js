import { assert, finish, join, steer } from "./support.js";

const step = ({ position: [x, y] }, name, input, dt) => ({ position: [x + input.x * 3 * dt, y + input.y * 3 * dt] });

const client = await join();
const { avatar } = client.stats();
client.simulate({ latency: 0.03 });
client.predict(step);
await steer(client, 30);
assert.ok(client.get(avatar).position[0] > 0.5);
assert.equal(client.stats().corrections, 0);

const failures = [
  [() => assert.fail("on purpose"), /on purpose/],
  [() => 5, /the step's result: expected an object, got 5/],
  [async () => ({}), /the step's result: expected an object, got a Promise/],
  [() => client.frame(), /a step cannot drive its client/],
  [() => client.close(), /a step cannot drive its client/],
];
// More often than the module's stack would last, were it left unwound.
for (let round = 0; round < 20; round++) {
  for (const [failing, message] of failures) {
    client.predict(failing);
    assert.throws(() => (round ? client.frame() : client.input("move")), message);
  }
}

client.predict(step);
await steer(client, 10);
assert.equal(client.stats().corrections, 0);

client.predict(null);
client.frame();
const before = client.sample(avatar).position;
client.input("move", { x: 1 });
assert.deepEqual(client.sample(avatar).position, before);
finish(client);
