// Draws one player. The pose comes from the animation state that the policy chose.
import { FULL_HEALTH, colourOf } from "./entities.js";
import { COOLDOWN_TICKS } from "./movement.js";
import { disc, glow, line, ring } from "./shapes.js";

/**
 * @typedef {import("./entities.js").Player} Player
 * @typedef {CanvasRenderingContext2D} Pen
 */

/** @type {Record<string, number | undefined>} How far the feet swing, in metres. */
const STRIDES = { walk: 0.3, run: 0.5, attack: 0.3, hit: 0.2 };
const RECOIL_SECONDS = 0.3;
const OUTLINE = "#060a13";
const LONGEST_LABEL = 16;

/** @type {(pen: Pen, player: Player) => void} */
function drawFeet(pen, { name, heading, animation }) {
  const swing = (STRIDES[animation.state] ?? 0) * Math.sin(animation.time * 16);
  pen.save();
  pen.rotate(heading);
  for (const side of [-1, 1]) line(pen, colourOf(name, 30), 0.24, 0, side * 0.18, side * swing, side * 0.18);
  pen.restore();
}

/** @type {(pen: Pen, player: Player) => void} */
function drawBody(pen, { name, facing, animation: { state, time } }) {
  const recoil = state === "attack" ? 0.2 * Math.max(0, 1 - time / RECOIL_SECONDS) : 0;
  const sway = state === "run" ? 0.1 * Math.sin(time * 16) : 0.03 * Math.sin(time * 2.5);
  const flash = state === "hit" ? 28 : 0;
  pen.rotate(facing);
  line(pen, OUTLINE, 0.24, 0.2, 0, 0.98 - recoil, 0);
  line(pen, "#b9c7de", 0.13, 0.2, 0, 0.98 - recoil, 0);
  line(pen, colourOf(name, 42 + flash), 0.18, 0, 0.4, 0.62 - recoil, 0.08);
  line(pen, colourOf(name, 42 + flash), 0.18, 0, -0.4, 0.42 - recoil, -0.1);
  pen.translate(-recoil / 3, 0);
  pen.rotate(sway);
  line(pen, "#34435f", 0.26, -0.33, -0.16, -0.33, 0.16);
  line(pen, OUTLINE, 0.56, 0, -0.3, 0, 0.3);
  line(pen, colourOf(name, 56 + flash), 0.46, 0, -0.3, 0, 0.3);
  disc(pen, OUTLINE, 0.02, 0, 0.31);
  disc(pen, colourOf(name, 76 + flash), 0.02, 0, 0.26);
  line(pen, OUTLINE, 0.11, 0.16, -0.09, 0.16, 0.09);
}

/** @type {(pen: Pen, player: Player) => void} In metres. */
export function drawFighter(pen, player) {
  const { state, time } = player.animation;
  pen.save();
  pen.translate(player.x, player.y);
  if (state === "death") {
    const fall = 1 - (1 - Math.min(time, 1)) ** 3;
    pen.globalAlpha = 1 - 0.75 * fall;
    pen.rotate(2 * fall);
  } else {
    glow(pen, colourOf(player.name, 50), 0.2, 0, 0, 1.9);
    disc(pen, "#0006", 0.08, -0.12, 0.58);
    // The ring closes as the next grenade gets ready.
    if (player.isOwn) ring(pen, "#ffffffb0", 0.05, 0, 0, 0.84, 1 - player.cooldown / COOLDOWN_TICKS);
    drawFeet(pen, player);
  }
  drawBody(pen, player);
  pen.restore();
}

/** @type {(pen: Pen, player: Player) => void} In metres. */
export function drawGhost(pen, { name, x, y, ghost }) {
  pen.save();
  pen.globalAlpha = 0.35;
  line(pen, colourOf(name), 0.04, x, y, ghost.x, ghost.y);
  pen.globalAlpha = 0.8;
  pen.setLineDash([0.16, 0.17]);
  ring(pen, colourOf(name), 0.05, ghost.x, ghost.y, 0.58);
  pen.restore();
}

/** @type {(pen: Pen, player: Player, camera: import("./camera.js").Camera) => void} In pixels. */
export function drawLabel(pen, player, camera) {
  const { name, health, isOwn } = player;
  const { x, y } = camera.toScreen({ x: player.x, y: player.y + 1.15 });
  const letters = [...name];
  const label = letters.length > LONGEST_LABEL ? `${letters.slice(0, LONGEST_LABEL - 1).join("")}…` : name;
  pen.font = "600 12px system-ui, sans-serif";
  pen.textAlign = "center";
  pen.fillStyle = health === 0 ? "#66789a" : isOwn ? "#fff" : colourOf(name, 80);
  pen.strokeStyle = OUTLINE;
  pen.lineWidth = 3;
  pen.lineJoin = "round";
  pen.strokeText(label, x, y - 8);
  pen.fillText(label, x, y - 8);
  if (health === 0) return;
  const share = health / FULL_HEALTH;
  line(pen, OUTLINE, 6, x - 17, y, x + 17, y);
  line(pen, share > 0.7 ? "#5be8a5" : share > 0.4 ? "#ffc65c" : "#ff6b7d", 3, x - 17, y, x - 17 + 34 * share, y);
}
