import { setImmediate as afterMessages } from "node:timers/promises";
import { LARGEST, assert, drawUntil, finish, impatientToken, join, sleep, startRelay } from "./support.js";

const client = await join({ token: await impatientToken(2) });
client.send("ask", { favour: "movers", count: 1 });
await drawUntil(client, () => client.sample(LARGEST)?.velocity[0]);

async function block(milliseconds) {
  // The timers come next, before the messages that have waited.
  await afterMessages();
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
  await sleep(50);
  client.frame();
  return client.stats();
}

assert.equal((await block(2500)).connection, "connected");

// The backlog must not pass for a slow network. A host that stalls does, so there are several tries.
for (let tries = 1; ; tries++) {
  const before = client.stats();
  const { delay, jitter } = await block(800);
  if (delay > 0 && jitter < before.jitter + 0.003) break;
  assert.ok(tries < 5, `the delay is ${delay} and the jitter ${jitter}`);
  await sleep(1000);
}

const relay = await startRelay();
const deserted = await join({ url: relay.url, token: await impatientToken(1) });
relay.down = () => undefined;
await drawUntil(deserted, () => deserted.stats().connection === "disconnected");
assert.equal(deserted.stats().reason, "TIMED_OUT");
assert.deepEqual(deserted.events().at(-1), { type: "error", code: "TIMED_OUT" });
assert.equal(deserted.input("move"), undefined);
assert.equal(deserted.send("ask"), false);
// One that is disconnected holds nothing open.
finish(client, relay);
