// As in a hidden page at its worst: no frames, and timers that never fire.
import { LARGEST, assert, drawUntil, finish, join, sleep, until } from "./support.js";

globalThis.setInterval = () => 0;
let memory;
const { instantiate } = WebAssembly;
WebAssembly.instantiate = async (...given) => {
  const instance = await instantiate(...given);
  memory = instance.exports.memory;
  return instance;
};

const client = await join();
client.send("ask", { favour: "movers", count: 20 });
await drawUntil(client, () => client.sample(LARGEST));

client.send("ask", { favour: "flood", count: 2000 });
await until(() => client.stats().lostEvents > 50_000);
const size = memory.buffer.byteLength;
await until(() => client.stats().lostEvents > 150_000);
assert.ok(memory.buffer.byteLength < size + 6e6, `${size} bytes became ${memory.buffer.byteLength}`);
client.send("ask", { favour: "flood", count: 0 });
await sleep(500);

// A mover's x is the host's time, so the first frame shows how far behind the playback is.
client.frame();
assert.equal(client.stats().connection, "connected");
assert.ok(client.get(LARGEST).position[0] - client.sample(LARGEST).position[0] < 1);
assert.equal(client.events().length, 2 ** 17);
finish(client);
