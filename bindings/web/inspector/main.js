// The inspector's page: passes what the host sends to the map, the charts and the panels, and handles the controls.
import { Camera } from "./camera.js";
import { Charts } from "./charts.js";
import { Feed, HISTORY } from "./feed.js";
import { drawMap, locate, pick } from "./map.js";
import * as panels from "./panels.js";
import { byId, make } from "./text.js";

/** The host is asked for this many times what is on screen, each way, so that a small move needs no new request. */
const ASKED_EXTENT = 1.5;
const PANEL_MS = 250;

const canvas = /** @type {HTMLCanvasElement} */ (byId("map"));
const [clientChoice, magnifyChoice] = /** @type {HTMLSelectElement[]} */ ([byId("client"), byId("magnify")]);
const idInput = /** @type {HTMLInputElement} */ (byId("entity-id"));

/** @type {import("./map.js").Scene} */
const scene = { tiers: [], selected: 0n, magnify: 1 };
/** @type {import("./feed.js").Kind[]} */
let kinds = [];
/** @type {import("./feed.js").Explanation | undefined} */
let explanation;
/** @type {import("./feed.js").Status | undefined} */
let lastStatus;
let [client, clientCount, askedBox, panelsDue] = [0, 0, [0, 0, 0, 0], 0];
let [follows, mustFrame, isDrawDue] = [true, true, false];

const charts = new Charts(byId("charts"));
const camera = new Camera(canvas, {
  pan: () => follow(false),
  zoom: redraw,
  click: (x, y) => select(pick(camera, scene, x, y)),
});
const feed = new Feed({
  connection(isLive) {
    if (isLive) charts.clear();
    byId("link").textContent = isLive ? "Live" : "The host does not answer. If it has restarted, open its new address.";
    byId("link").className = isLive ? "live" : "";
    document.body.className = isLive ? "" : "stale";
  },
  status(status) {
    kinds = status.kinds ?? kinds;
    scene.tiers = status.tiers;
    lastStatus = status;
    if (status.clients) listClients(status.clients);
    charts.add(status.history, status.marks);
    const latest = charts.history.at(-1);
    panels.showHeader(status, clientCount);
    panels.showFields(kinds, status.samples, latest?.[HISTORY.state] ?? 0);
    panels.showWrites(status, latest?.[HISTORY.time] ?? 0);
  },
  explanation(given) {
    if (given.entity !== String(scene.selected) || given.client !== client) return;
    explanation = given;
    panelsDue = 0;
  },
  view(view) {
    scene.view = view;
    if (view.client === client) moveCamera(view);
    redraw();
    if (performance.now() < panelsDue) return;
    panelsDue = performance.now() + PANEL_MS;
    panels.showClient(view);
    panels.showTiers(scene.tiers, view);
    panels.showPrediction(kinds, scene.tiers, view, lastStatus?.client === view.client ? lastStatus.corrections : []);
    panels.showExplanation(explanation, view);
  },
  world(world) {
    scene.world = world;
  },
});

function ask() {
  askedBox = camera.box(ASKED_EXTENT);
  feed.ask(client, scene.selected, askedBox);
}

/** @param {import("./feed.js").View} view */
function moveCamera({ viewpoint }) {
  const { x = 0, y = 0, reachX = 0, reachY = 0 } = viewpoint ?? {};
  const bounds = reachX ? [x - reachX, y - reachY, x + reachX, y + reachY] : scene.world?.bounds;
  if (mustFrame && bounds) {
    camera.fit(bounds);
    mustFrame = false;
  }
  if (follows && viewpoint) Object.assign(camera, { x, y });
}

function redraw() {
  if (isDrawDue) return;
  isDrawDue = true;
  requestAnimationFrame(() => {
    isDrawDue = false;
    drawMap(canvas, camera, scene);
    const [left, bottom, right, top] = camera.box();
    const isOutside = left < askedBox[0] || bottom < askedBox[1] || right > askedBox[2] || top > askedBox[3];
    if (isOutside || askedBox[2] - askedBox[0] > 2 * ASKED_EXTENT * (right - left)) ask();
    const leftOut = scene.world?.leftOut ? "Not all hidden entities are shown. Zoom in for the rest." : "";
    const notice = client ? leftOut : "No client is connected, so every entity is grey.";
    Object.assign(byId("notice"), { hidden: !notice, textContent: notice });
  });
}

/** @param {boolean} isOn */
function follow(isOn) {
  follows = isOn;
  byId("follow").ariaPressed = String(isOn);
  redraw();
}

/** @param {bigint} id */
function select(id) {
  scene.selected = id;
  idInput.value = id ? String(id) : "";
  explanation = undefined;
  ask();
  redraw();
}

/** @param {number} id */
function watch(id) {
  client = id;
  mustFrame = true;
  follow(true);
  select(scene.selected);
}

/** @param {import("./feed.js").Client[]} clients */
function listClients(clients) {
  clientCount = clients.length;
  clients.sort((a, b) => a.identity.localeCompare(b.identity, "en", { numeric: true }) || a.id - b.id);
  const options = clients.map(({ id, identity, role }) =>
    new Option([`client ${id}`, identity, role].filter(Boolean).join(" · "), String(id)));
  clientChoice.replaceChildren(...(options.length ? options : [make("option", "nobody")]));
  const wanted = clients.some(({ id }) => id === client) ? client : (clients[0]?.id ?? 0);
  if (wanted) clientChoice.value = String(wanted);
  if (wanted !== client) watch(wanted);
}

function magnify() {
  scene.magnify = Number(magnifyChoice.value);
  byId("drawn-key").textContent = `drawn position${scene.magnify > 1 ? `, error ×${scene.magnify}` : ""}`;
  redraw();
}

clientChoice.onchange = () => watch(Number(clientChoice.value));
magnifyChoice.onchange = magnify;
byId("follow").onclick = () => (follows ? follow(false) : watch(client));
byId("fit").onclick = () => {
  if (scene.world?.bounds) camera.fit(scene.world.bounds);
  follow(false);
};
idInput.oninput = () =>
  idInput.setCustomValidity(/^\s*(-?\d{1,19})?\s*$/.test(idInput.value) ? "" : "An id is a whole number.");
byId("find").onsubmit = (event) => {
  event.preventDefault();
  select(BigInt.asIntN(64, BigInt(idInput.value)));
  const dot = locate(scene, scene.selected);
  const [left, bottom, right, top] = camera.box();
  if (!dot || (dot.x > left && dot.x < right && dot.y > bottom && dot.y < top)) return;
  Object.assign(camera, { x: dot.x, y: dot.y });
  follow(false);
};
new ResizeObserver(redraw).observe(canvas);
magnify();
