// Draws the ground, its markings and the wall, in metres.
import { HALF_WIDTH } from "./movement.js";
import { line, ring } from "./shapes.js";

const TILE = 2;
const SEAM = 0.03;
const TILE_SHADES = ["#121d33", "#131f36", "#111b30", "#14213a", "#121d33"];
const PAINT = "#1f3a55";
/** Players' centres stop at the half width, so the wall stands a body further out. */
export const WALL = HALF_WIDTH + 0.7;

/** @param {CanvasRenderingContext2D} pen */
function drawTiles(pen) {
  pen.fillStyle = "#0c1425";
  pen.fillRect(-WALL, -WALL, 2 * WALL, 2 * WALL);
  for (let x = -HALF_WIDTH; x < HALF_WIDTH; x += TILE) {
    for (let y = -HALF_WIDTH; y < HALF_WIDTH; y += TILE) {
      pen.fillStyle = TILE_SHADES[Math.floor(Math.abs(Math.sin(x * 12.9 + y * 78.2)) * 1e4) % TILE_SHADES.length];
      pen.fillRect(x + SEAM, y + SEAM, TILE - 2 * SEAM, TILE - 2 * SEAM);
    }
  }
}

/**
 * One side's markings and wall. The other three are the same, turned.
 * @param {CanvasRenderingContext2D} pen
 */
function drawSide(pen) {
  line(pen, PAINT, 0.08, 6, 0, 12, 0);
  for (const x of [13.4, 14.4, 15.4]) {
    for (const y of [-0.9, 0.9]) line(pen, PAINT, 0.22, x, 0, x + 0.8, y);
  }
  ring(pen, PAINT, 0.08, 12, 12, 2.4);
  ring(pen, "#182b46", 0.5, 12, 12, 1.4);

  const light = pen.createLinearGradient(WALL - 2.5, 0, WALL, 0);
  light.addColorStop(0, "#4fe3d000");
  light.addColorStop(1, "#4fe3d026");
  pen.fillStyle = light;
  pen.fillRect(WALL - 2.5, -WALL, 2.5, 2 * WALL);
  pen.fillStyle = "#16233b";
  for (let y = -HALF_WIDTH; y < HALF_WIDTH; y += 2 * TILE) pen.fillRect(WALL + 0.3, y + 0.1, 0.6, 2 * TILE - 0.2);
  line(pen, "#4fe3d0", 0.1, WALL, -WALL, WALL, WALL);
}

/** @param {CanvasRenderingContext2D} pen */
export function drawFloor(pen) {
  drawTiles(pen);
  ring(pen, PAINT, 0.08, 0, 0, 6);
  pen.save();
  for (let side = 0; side < 4; side++) {
    drawSide(pen);
    pen.rotate(Math.PI / 2);
  }
  pen.restore();
}
