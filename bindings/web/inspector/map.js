// Draws the world from above, with the entities that one client sees and how far off it draws them.
import { clearCanvas, rounded, roundUp, tierColour } from "./text.js";

/**
 * @typedef {import("./camera.js").Camera} Camera
 * @typedef {import("./feed.js").Dot} Dot
 * @typedef {object} Scene
 * @property {import("./feed.js").View} [view]
 * @property {import("./feed.js").World} [world]
 * @property {import("./feed.js").Tier[]} tiers
 * @property {bigint} selected
 * @property {number} magnify
 * @typedef {ReturnType<typeof clearCanvas> & ReturnType<Camera["projection"]> & { camera: Camera }} Surface
 */

const GRID_PIXELS = 70;
const PICK_PIXELS = 12;

/** @param {CanvasRenderingContext2D} ctx @param {number} x @param {number} y @param {number} radius */
function circle(ctx, x, y, radius) {
  ctx.moveTo(x + radius, y);
  ctx.arc(x, y, radius, 0, 2 * Math.PI);
}

/** @param {Surface} surface @param {string} text @param {number} x @param {number} y @param {string} colour */
function label({ ctx }, text, x, y, colour) {
  const width = ctx.measureText(text).width + 8;
  ctx.fillStyle = "#0a0e14d9";
  ctx.fillRect(x - width / 2, y - 8, width, 16);
  Object.assign(ctx, { fillStyle: colour, textAlign: "center", textBaseline: "middle" }).fillText(text, x, y);
}

/** @param {Surface} surface */
function drawGrid(surface) {
  const { ctx, width, height, camera, screenX, screenY } = surface;
  const step = roundUp(GRID_PIXELS / camera.scale);
  const [left, , , top] = camera.box();
  const pixels = step * camera.scale;
  ctx.fillStyle = "#141a24";
  for (let x = screenX(Math.ceil(left / step) * step); x < width; x += pixels)
    ctx.fillRect(Math.round(x), 0, 1, height);
  for (let y = screenY(Math.floor(top / step) * step); y < height; y += pixels)
    ctx.fillRect(0, Math.round(y), width, 1);
  ctx.fillStyle = "#97a3b6";
  ctx.fillRect(12, height - 12, pixels, 2);
  label(surface, `${rounded(step)} ${step === 1 ? "unit" : "units"}`, 12 + pixels / 2, height - 22, "#97a3b6");
}

/** The view's edge, and the distances at which the tiers end. @param {Surface} surface @param {Scene} scene */
function drawRanges(surface, { view, tiers }) {
  if (!view?.viewpoint) return [];
  const { ctx, camera, screenX, screenY } = surface;
  const { x, y, reachX, reachY, isBox } = view.viewpoint;
  const ranges = tiers
    .map(({ name, within }, tier) => ({ name, across: within, down: within, colour: tierColour(tier), isBox: false }))
    .concat({ name: "view", across: reachX, down: reachY, colour: "#97a3b6", isBox })
    .filter((range) => range.across > 0);
  return ranges.map((range) => {
    const [across, down] = [range.across * camera.scale, range.down * camera.scale];
    ctx.beginPath();
    if (range.isBox) ctx.rect(screenX(x) - across, screenY(y) - down, 2 * across, 2 * down);
    else circle(ctx, screenX(x), screenY(y), across);
    Object.assign(ctx, { fillStyle: `${range.colour}0d`, strokeStyle: `${range.colour}66`, lineWidth: 1 }).fill();
    ctx.stroke();
    const text = `${range.name} ${rounded(range.down)}`;
    return () => down > 30 && label(surface, text, screenX(x), screenY(y) - down, range.colour);
  });
}

/** @param {Surface} surface @param {Scene} scene */
function drawSeen({ ctx, camera, screenX, screenY }, { view, magnify }) {
  const radius = Math.min(Math.max(camera.scale * 0.5, camera.scale < 1 ? 1.5 : 2.5), 5);
  for (const { x, y, errorX, errorY, tier, isDrawn } of view?.seen ?? []) {
    ctx.fillStyle = ctx.strokeStyle = tierColour(tier);
    ctx.beginPath();
    circle(ctx, screenX(x), screenY(y), radius);
    ctx.fill();
    if (!isDrawn || camera.scale < 1) continue;
    const [drawnX, drawnY] = [screenX(x + errorX * magnify), screenY(y + errorY * magnify)];
    ctx.beginPath();
    ctx.moveTo(screenX(x), screenY(y));
    ctx.lineTo(drawnX, drawnY);
    circle(ctx, drawnX, drawnY, radius + 2);
    Object.assign(ctx, { globalAlpha: 0.6, lineWidth: 1 }).stroke();
    ctx.globalAlpha = 1;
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

/** @param {Surface} surface @param {Dot | undefined} dot @param {string} text @param {number} below in pixels */
function highlight(surface, dot, text, below) {
  if (!dot) return;
  const { ctx, screenX, screenY } = surface;
  ctx.beginPath();
  circle(ctx, screenX(dot.x), screenY(dot.y), 9);
  Object.assign(ctx, { strokeStyle: "#fff", lineWidth: 1.5 }).stroke();
  label(surface, text, screenX(dot.x), screenY(dot.y) + below, "#fff");
}

/** @param {HTMLCanvasElement} canvas @param {Camera} camera @param {Scene} scene */
export function drawMap(canvas, camera, scene) {
  const surface = { ...clearCanvas(canvas), ...camera.projection(), camera };
  drawGrid(surface);
  const labels = drawRanges(surface, scene);
  const size = Math.min(Math.max(camera.scale * 0.6, camera.scale < 1 ? 1.5 : 2.5), 6);
  surface.ctx.fillStyle = "#4b5669";
  for (const { x, y } of hiddenDots(scene))
    surface.ctx.fillRect(surface.screenX(x) - size / 2, surface.screenY(y) - size / 2, size, size);
  drawSeen(surface, scene);
  for (const drawLabel of labels) drawLabel();
  const avatar = scene.view?.avatar ?? 0n;
  if (avatar && avatar !== scene.selected) highlight(surface, locate(scene, avatar), "avatar", 20);
  if (scene.selected) highlight(surface, locate(scene, scene.selected), `id ${scene.selected}`, -20);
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
