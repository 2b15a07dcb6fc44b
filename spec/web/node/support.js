// What the scripts share. Their first argument is the host's address.
import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "tidelock";
import WebSocket, { WebSocketServer } from "ws";

const PATIENCE_MS = 30_000;
const TOKEN_TIMEOUT_AT = 1085;

export { assert, sleep };
export const address = process.argv[2];
export const url = `ws://${address}`;
export const LARGEST = 2n ** 63n - 1n;

export async function token() {
  const [response] = await once(request(`http://${address}/token`, { method: "POST", agent: false }).end(), "response");
  return Buffer.concat(await response.toArray()).toString();
}

/** A token whose open part has the client, and not the host, give up after that silence. */
export async function impatientToken(seconds) {
  const bytes = Buffer.from(await token(), "base64");
  bytes.writeInt32LE(seconds, TOKEN_TIMEOUT_AT);
  return bytes;
}

export async function until(condition) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(10)) {
    const result = condition();
    if (result) return result;
  }
  assert.fail(`never: ${condition}`);
}

export const drawUntil = (client, condition) => until(() => (client.frame(), condition()));

export const nextEvent = (client, type) =>
  drawUntil(client, () => client.events().find((event) => event.type === type));

export async function join(options) {
  const client = await connect({ url, token: await token(), ...options });
  await drawUntil(client, () => client.stats().avatar && client.sample(client.stats().avatar));
  return client;
}

export function finish(...closable) {
  for (const each of closable) each.close();
  console.log("finished");
}

/** Passes messages between clients and the host. `up` and `down` may change one, or return nothing to drop it. */
export async function startRelay() {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  await once(server, "listening");
  const relay = {
    url: `ws://127.0.0.1:${server.address().port}`,
    up: (message) => message,
    down: (message) => message,
    cut: () => server.clients.forEach((socket) => socket.terminate()),
    close: () => (relay.cut(), server.close()),
  };
  const pass = (message, to) => message && to.send(message);
  server.on("connection", (near) => {
    const far = new WebSocket(url);
    near.pause();
    far.on("open", () => near.resume());
    near.on("message", (message) => pass(relay.up(message), far));
    far.on("message", (message) => pass(relay.down(message), near));
    near.on("close", () => far.terminate()).on("error", () => {});
    far.on("close", () => near.close()).on("error", () => {});
  });
  return relay;
}

/** Steers for that many inputs, no faster than the host's ticks, and waits for the host to agree. */
export async function steer(client, count) {
  const { avatar, tickRate } = client.stats();
  for (let i = 0; i < count; i++, await sleep(1200 / tickRate)) {
    client.input("move", { x: Math.cos(i / 20), y: Math.sin(i / 20) });
    client.frame();
  }
  await drawUntil(client, () => `${client.get(avatar).position}` === `${client.sample(avatar).position}`);
}
