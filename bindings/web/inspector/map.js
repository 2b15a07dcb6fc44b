// Draws the world from above, as one client has it.
import { freshPen, rounded, roundUp, tierColour } from "./text.js";

/**
 * @typedef {import("./camera.js").Camera} Camera
 * @typedef {import("./feed.js").Dot} Dot
 * @typedef {object} Scene
 * @property {import("./feed.js").View} [view]
 * @property {import("./feed.js").World} [world]
 * @property {import("./feed.js").Tier[]} tiers
 * @property {bigint} selected
 * @property {number} magnify
 * @typedef {ReturnType<typeof freshPen> & ReturnType<Camera["projection"]> & { camera: Camera }} Sheet
 */

const GRID_PIXELS = 70;
const PICK_PIXELS = 12;

/** @param {CanvasRenderingContext2D} pen @param {number} x @param {number} y @param {number} radius */
function circle(pen, x, y, radius) {
  pen.moveTo(x + radius, y);
  pen.arc(x, y, radius, 0, 2 * Math.PI);
}

/** @param {Sheet} sheet @param {string} text @param {number} x @param {number} y @param {string} colour */
function label({ pen }, text, x, y, colour) {
  const width = pen.measureText(text).width + 8;
  pen.fillStyle = "#0a0e14d9";
  pen.fillRect(x - width / 2, y - 8, width, 16);
  Object.assign(pen, { fillStyle: colour, textAlign: "center", textBaseline: "middle" }).fillText(text, x, y);
}

/** @param {Sheet} sheet */
function drawGrid(sheet) {
  const { pen, width, height, camera, screenX, screenY } = sheet;
  const step = roundUp(GRID_PIXELS / camera.scale);
  const [left, , , top] = camera.box();
  const pixels = step * camera.scale;
  pen.fillStyle = "#141a24";
  for (let x = screenX(Math.ceil(left / step) * step); x < width; x += pixels)
    pen.fillRect(Math.round(x), 0, 1, height);
  for (let y = screenY(Math.floor(top / step) * step); y < height; y += pixels)
    pen.fillRect(0, Math.round(y), width, 1);
  pen.fillStyle = "#97a3b6";
  pen.fillRect(12, height - 12, pixels, 2);
  label(sheet, `${rounded(step)} ${step === 1 ? "unit" : "units"}`, 12 + pixels / 2, height - 22, "#97a3b6");
}

/** The view's edge, and the distances at which the tiers end. @param {Sheet} sheet @param {Scene} scene */
function drawRanges(sheet, { view, tiers }) {
  if (!view?.eye) return [];
  const { pen, camera, screenX, screenY } = sheet;
  const { x, y, reachX, reachY, isBox } = view.eye;
  const ranges = tiers
    .map(({ name, within }, tier) => ({ name, across: within, down: within, colour: tierColour(tier), isBox: false }))
    .concat({ name: "view", across: reachX, down: reachY, colour: "#97a3b6", isBox })
    .filter((range) => range.across > 0);
  return ranges.map((range) => {
    const [across, down] = [range.across * camera.scale, range.down * camera.scale];
    pen.beginPath();
    if (range.isBox) pen.rect(screenX(x) - across, screenY(y) - down, 2 * across, 2 * down);
    else circle(pen, screenX(x), screenY(y), across);
    Object.assign(pen, { fillStyle: `${range.colour}0d`, strokeStyle: `${range.colour}66`, lineWidth: 1 }).fill();
    pen.stroke();
    const text = `${range.name} ${rounded(range.down)}`;
    return () => down > 30 && label(sheet, text, screenX(x), screenY(y) - down, range.colour);
  });
}

/** @param {Sheet} sheet @param {Scene} scene */
function drawSeen({ pen, camera, screenX, screenY }, { view, magnify }) {
  const radius = Math.min(Math.max(camera.scale * 0.5, camera.scale < 1 ? 1.5 : 2.5), 5);
  for (const { x, y, missX, missY, tier, isDrawn } of view?.seen ?? []) {
    pen.fillStyle = pen.strokeStyle = tierColour(tier);
    pen.beginPath();
    circle(pen, screenX(x), screenY(y), radius);
    pen.fill();
    if (!isDrawn || camera.scale < 1) continue;
    const [drawnX, drawnY] = [screenX(x + missX * magnify), screenY(y + missY * magnify)];
    pen.beginPath();
    pen.moveTo(screenX(x), screenY(y));
    pen.lineTo(drawnX, drawnY);
    circle(pen, drawnX, drawnY, radius + 2);
    Object.assign(pen, { globalAlpha: 0.6, lineWidth: 1 }).stroke();
    pen.globalAlpha = 1;
  }
}

/** @param {Scene} scene @returns {Dot[]} */
function hiddenDots({ view, world }) {
  const seen = new Set(view?.seen.map(({ id }) => id));
  return world?.dots.filter(({ id }) => !seen.has(id)) ?? [];
}

/** @param {Scene} scene @param {bigint} id */
export const locate = ({ view, world }, id) =>
  view?.seen.find((dot) => dot.id === id && !Number.isNaN(dot.x)) ?? world?.dots.find((dot) => dot.id === id);

/** @param {Sheet} sheet @param {Dot | undefined} dot @param {string} text @param {number} below in pixels */
function pointOut(sheet, dot, text, below) {
  if (!dot) return;
  const { pen, screenX, screenY } = sheet;
  pen.beginPath();
  circle(pen, screenX(dot.x), screenY(dot.y), 9);
  Object.assign(pen, { strokeStyle: "#fff", lineWidth: 1.5 }).stroke();
  label(sheet, text, screenX(dot.x), screenY(dot.y) + below, "#fff");
}

/** @param {HTMLCanvasElement} canvas @param {Camera} camera @param {Scene} scene */
export function drawMap(canvas, camera, scene) {
  const sheet = { ...freshPen(canvas), ...camera.projection(), camera };
  drawGrid(sheet);
  const labels = drawRanges(sheet, scene);
  const size = Math.min(Math.max(camera.scale * 0.6, camera.scale < 1 ? 1.5 : 2.5), 6);
  sheet.pen.fillStyle = "#4b5669";
  for (const { x, y } of hiddenDots(scene))
    sheet.pen.fillRect(sheet.screenX(x) - size / 2, sheet.screenY(y) - size / 2, size, size);
  drawSeen(sheet, scene);
  for (const drawLabel of labels) drawLabel();
  const avatar = scene.view?.avatar ?? 0n;
  if (avatar && avatar !== scene.selected) pointOut(sheet, locate(scene, avatar), "avatar", 20);
  if (scene.selected) pointOut(sheet, locate(scene, scene.selected), `id ${scene.selected}`, -20);
}

/**
 * The entity nearest to a point of the screen, or 0 if none is close.
 * @param {Camera} camera @param {Scene} scene @param {number} x @param {number} y
 */
export function pick(camera, scene, x, y) {
  const { screenX, screenY } = camera.projection();
  let best = { id: 0n, distance: PICK_PIXELS };
  for (const dot of [...(scene.view?.seen ?? []), ...hiddenDots(scene)]) {
    const distance = Math.hypot(screenX(dot.x) - x, screenY(dot.y) - y);
    if (distance < best.distance) best = { id: dot.id, distance };
  }
  return best.id;
}
