// The arena's page: joins, and then on each frame sends inputs, takes events and draws.
import { join, showConnection } from "./connection.js";
import { Controls } from "./controls.js";
import { byId, inputById } from "./dom.js";
import { shotLength } from "./effects.js";
import { DEGREE, readEntities } from "./entities.js";
import { listenToChat, showChat, showKill, showScores } from "./hud.js";
import { simulate, step } from "./movement.js";
import { listenToSettings, readSettings, showFigures } from "./panel.js";
import { Scene } from "./scene.js";

/** @typedef {import("./entities.js").Client} Client */

/** After a longer wait for a frame, as in a background tab, the shots fired meanwhile are not worth drawing. */
const STALE_SECONDS = 0.5;
/** @type {Record<string, number | undefined>} The radius of the sparks with which an animation starts. */
const BURSTS = { hit: 1.3, death: 2.8 };

/** @type {Client | undefined} To try it in the console: `const { client } = await import("/main.js")`. */
export let client;

const name = new URLSearchParams(location.search).get("name") ?? "";
const scene = new Scene();
const controls = new Controls();
let settings = readSettings();
/** @type {import("./entities.js").Player[]} */
let players = [];
/** @type {import("./entities.js").Prop[]} */
let props = [];
let lastFrame = 0;

function applySettings() {
  settings = readSettings();
  client?.simulate({ latency: settings.latency, jitter: 0, loss: settings.loss });
  if (settings.prediction) client?.predict(step, simulate);
  else client?.predict(null);
}

/** @type {(client: Client, elapsed: number) => void} */
function sendInputs(client, elapsed) {
  const own = players.find((player) => player.isOwn);
  if (!own) return;
  const target = controls.pointer ? scene.camera.toArena(controls.pointer) : { x: own.x + 1, y: own.y };
  const way = { x: target.x - own.x, y: target.y - own.y };
  const aim = Math.atan2(way.y, way.x);
  const hasFired = controls.send(client, elapsed, way, own.health > 0);
  if (hasFired && settings.prediction) scene.effects.tracer(own, aim, shotLength(own, aim, players, props));
}

/** @type {(event: Record<string, any>, isStale: boolean) => void} */
function takeEvent({ type, id, name, fields, state }, isStale) {
  if (name === "chat") showChat(fields.name, fields.text);
  if (name === "kill") showKill(fields, players.find((player) => player.isOwn)?.name);
  if (name === "burst" && !isStale) scene.effects.blast(fields.at);
  const subject = players.find((player) => player.id === id);
  if (!subject || isStale) return;
  const isDrawnAlready = subject.isOwn && settings.prediction;
  if (name === "tracer" && !isDrawnAlready) scene.effects.tracer(subject, fields.yaw * DEGREE, fields.length);
  const radius = type === "animation" && BURSTS[state];
  if (radius) scene.effects.burst(subject, radius);
}

/** @type {(client: Client, now: number, elapsed: number) => void} */
function play(client, now, elapsed) {
  client.frame();
  const stats = client.stats();
  const isConnected = stats.connection === "connected";
  showConnection(stats.connection, stats.reason ?? "");
  showFigures(isConnected ? stats : undefined, now);
  if (isConnected) sendInputs(client, elapsed);
  ({ players, props } = readEntities(client, settings));
  for (const event of client.events()) takeEvent(event, elapsed > STALE_SECONDS);
}

/** @param {number} milliseconds */
function frame(milliseconds) {
  requestAnimationFrame(frame);
  const now = milliseconds / 1000;
  const elapsed = now - lastFrame;
  lastFrame = now;
  scene.effects.age(elapsed);
  if (client) play(client, now, elapsed);
  showScores(players);
  scene.draw(players, props, settings.ghosts);
}

function leave() {
  client?.close();
  client = undefined;
  [players, props] = [[], []];
}

async function start() {
  leave();
  client = await join(name);
  applySettings();
}

inputById("name").value = name;
listenToSettings(applySettings);
listenToChat((text) => client?.send("chat", { text }) ?? false);
byId("rejoin").addEventListener("click", start);
// Without a goodbye the host would keep the player standing there, in case they reconnect.
addEventListener("pagehide", leave);
addEventListener("pageshow", ({ persisted }) => persisted && start());
requestAnimationFrame(frame);
start();
