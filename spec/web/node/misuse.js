import { connect, walk } from "tidelock";
import { assert, finish, join, nextEvent, token, url } from "./support.js";

for (const [options, message] of [
  [undefined, /^connect: expected an object/],
  [{ url, token, tokn: 1 }, /^connect: unknown option "tokn"/],
  [{ url: "127.0.0.1:1", token }, /^url:/],
  [{ url }, /^token: expected/],
  [{ url, token: "?" }, /^token: not base64/],
  [{ url, token: new Uint8Array(2048) }, /^token: not a Tidelock/],
  [{ url, token: new Uint8Array(5000) }, /^token: not a Tidelock/],
  [{ url, token, attempts: -1 }, /^attempts:/],
  [{ url, token: "", attempts: 1 }, /^attempts:/],
])
  await assert.rejects(connect(options), { message });

const client = await join();
const loop = [];
loop.push(loop);
for (const [misuse, message] of [
  [() => client.get("1"), /^id: expected/],
  [() => client.sample(2 ** 53), /^id: expected/],
  [() => client.despawn(2n ** 63n), /^id: 9223372036854775808 is no/],
  [() => client.entities("all"), /^which:/],
  [() => client.input(), /^name: expected a string/],
  [() => client.input("jump"), /^unknown input "jump"/],
  [() => client.input("move\0"), /^name: a name has no zero byte/],
  [() => client.input("move", [1]), /^fields: expected an object/],
  [() => client.input("move", { x: NaN }), /^move.x: expected a finite number/],
  [() => client.input("move", { z: 1 }), /^move.z: unknown field/],
  [() => client.send("echo", { int: 1.5 }), /^echo.int: expected an integer/],
  [() => client.send("echo", { int: 2n ** 64n }), /^int:/],
  [() => client.send("echo", { string: () => {} }), /^string: expected a value/],
  [() => client.send("echo", { path: loop }), /^path: it nests/],
  [() => client.send("echo", { string: "x".repeat(900) }, { unreliable: true }), /^echo: \d+ bytes is over the limit/],
  [() => client.send("echo", {}, { unreliable: 1 }), /^unreliable:/],
  [() => client.spawn("ghost"), /^unknown kind "ghost"/],
  [() => client.set(client.stats().avatar), /^fields: expected an object/],
  [() => client.sampleAll({ kind: "ghost", fields: [] }), /^kind: unknown kind "ghost"/],
  [() => client.sampleAll({ kind: "player", fields: ["yaw"] }), /^fields: player has no field "yaw"/],
  [() => client.sampleAll({ kind: "player", fields: ["name"] }), /^fields: player.name is not made of numbers/],
  [() => client.sampleAll({ kind: "player", fields: [], type: Array }), /^type:/],
  [() => client.predict({}), /^step:/],
  [() => client.simulate({ loss: 5 }), /^loss: 5 is out of range/],
  [() => walk({ max_speed: 1 }), /^walk: unknown option "max_speed"/],
  [() => walk({ friction: "1" }), /^friction: expected a number/],
])
  assert.throws(misuse, { message });

client.send("echo", { int: 4 });
assert.equal((await nextEvent(client, "event")).fields.int, 4);
client.close();
assert.throws(() => client.frame(), /the client is closed/);
assert.equal(client.id, undefined);
finish(client);
