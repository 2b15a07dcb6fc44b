// A client of the actor protocol that knows nothing of Tidelock. It walks, tries what it may not, and leaves.
//   node client.js ws://127.0.0.1:4001 NAME
import { on, once } from "node:events";
import { argv } from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import WebSocket from "ws";

/** @typedef {{ actorId: string, actorType: string, ownerId: string | null }} Actor */

const [url = "ws://127.0.0.1:4001", clientId = "ada"] = argv.slice(2);
const socket = new WebSocket(url);
const inbox = on(socket, "message");
let sequence = 0;

/** @param {object} message */
const send = (message) => socket.send(JSON.stringify(message));

/** @param {string} type @param {Actor} actor @param {object} more */
function sendAbout(type, { actorId }, more) {
  send({ type, clientTimestamp: Date.now(), sequence: ++sequence, actorId, ownerId: clientId, ...more });
}

/** Skips the messages before the next of one of these types. @param {...string} types @returns {Promise<any>} */
async function next(...types) {
  for (;;) {
    const message = JSON.parse(String((await inbox.next()).value[0]));
    if (types.includes(message.type)) return message;
  }
}

/** Revision 1. @param {Actor} actor @param {number} x @returns {Promise<string>} */
async function move(actor, x) {
  sendAbout("client:actor:update", actor, { state: { position: { x, y: 0 }, rotation: -Math.PI / 2 } });
  const answer = await next("ack", "error");
  return answer.code ?? "ack";
}

/** Where the server says that the last message left the actor. @param {Actor} actor @returns {Promise<number>} */
async function outcome({ actorId }) {
  for (;;) {
    for (const update of (await next("actor:update")).updates) {
      if (update.actorId === actorId && update.sequence === sequence && update.position) return update.position.x;
    }
  }
}

await once(socket, "open");
send({ type: "client:ready", clientId, clientVersion: "1.0.0" });
/** @type {{ actors: Actor[] }} */
const { actors } = await next("world:snapshot");
send({ type: "ack", sequence: 0 });
await next("ack");
const mine = actors.find((actor) => actor.ownerId === clientId);
if (!mine) throw new Error("the game gave this client no actor");

for (const x of [1, 2, 3]) {
  await sleep(100);
  console.log(`moving to ${x}: ${await move(mine, x)}`);
}
console.log(`leaping to 900: ${await move(mine, 900)}, and back at ${await outcome(mine)}`);
for (const other of actors.filter((actor) => actor !== mine)) {
  console.log(`moving a ${other.actorType}: ${await move(other, 0)}`);
}

// Revision 2.
const input = { timestamp: Date.now(), deltaTime: 1 / 60, keys: { pressed: ["d"], released: [] } };
sendAbout("client:input", mine, { inputs: Array(10).fill(input) });
console.log(`holding D for 10 ticks: at ${await outcome(mine)}`);
socket.close();
