import { assert, drawUntil, finish, join, sleep } from "./support.js";

const kicked = await join();
kicked.events();
kicked.send("ask", { favour: "kick", count: 3 });
await drawUntil(kicked, () => kicked.stats().connection === "disconnected");
const told = kicked.events().map((event) => event.fields?.count ?? event.code);
assert.deepEqual(told.filter(Boolean), [1, 2, 3, "KICKED"]);

const leaving = await join();
leaving.simulate({ latency: 0.03, loss: 0.2 });
for (let i = 0; i < 300; i++) leaving.send("ask", { favour: "count" });
await leaving.close();
await sleep(100);
finish();
