// The arena's page: joins, and then on each frame sends inputs, takes events and draws.
import { join, showConnection } from "./connection.js";
import { Controls } from "./controls.js";
import { byId, inputById } from "./dom.js";
import { shotLength } from "./effects.js";
import { listenToChat, showChat, showKill, showScores } from "./hud.js";
import { step } from "./movement.js";
import { listenToSettings, readSettings, showFigures } from "./panel.js";
import { DEGREE, readPlayers } from "./players.js";
import { Scene } from "./scene.js";

/** @typedef {import("./players.js").Client} Client */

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
/** @type {import("./players.js").Player[]} */
let players = [];
let lastFrame = 0;

function applySettings() {
  settings = readSettings();
  client?.simulate({ latency: settings.latency, jitter: 0, loss: settings.loss });
  client?.predict(settings.prediction ? step : null);
}

/** @type {(client: Client, elapsed: number) => void} */
function sendInputs(client, elapsed) {
  const own = players.find((player) => player.isOwn);
  if (!own) return;
  const aim = controls.pointer ? scene.camera.bearing(own, controls.pointer) : 0;
  const hasFired = controls.send(client, elapsed, aim, own.health > 0);
  if (hasFired && settings.prediction) scene.effects.tracer(own, aim, shotLength(own, aim, players));
}

/** @type {(event: Record<string, any>, isStale: boolean) => void} */
function takeEvent({ type, id, name, fields, state }, isStale) {
  if (name === "chat") showChat(fields.name, fields.text);
  if (name === "kill") showKill(fields.killer, fields.victim, players.find((player) => player.isOwn)?.name);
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
  players = readPlayers(client, settings, controls.lead);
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
  scene.draw(players, settings.ghosts);
}

function leave() {
  client?.close();
  client = undefined;
  players = [];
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
