// Tracers, blasts and bursts of sparks, which last a moment and are this page's alone.
import { colourOf } from "./entities.js";
import { WALL } from "./floor.js";
import { BODY_RADIUS, CRATE_SIDE } from "./movement.js";
import { disc, glow, line, ring } from "./shapes.js";

/**
 * @typedef {import("./entities.js").Player} Player
 * @typedef {CanvasRenderingContext2D} Pen
 * @typedef {(pen: Pen, progress: number) => void} Painter Draws around the origin, as progress goes from 0 to 1.
 */

/** As in ../game.lua. */
const [RANGE, BLAST_RADIUS] = [40, 3];
const MUZZLE = 1;

/** @type {(crate: import("./entities.js").Prop, x: number, y: number) => boolean} */
function isInCrate(crate, x, y) {
  const [cos, sin, east, north] = [Math.cos(crate.facing), Math.sin(crate.facing), x - crate.x, y - crate.y];
  return Math.max(Math.abs(east * cos + north * sin), Math.abs(north * cos - east * sin)) < CRATE_SIDE / 2;
}

/**
 * How far a shot goes among what is drawn, which is how the host will judge it.
 * @param {Player} shooter
 * @param {number} angle
 * @param {Player[]} players
 * @param {import("./entities.js").Prop[]} props
 */
export function shotLength(shooter, angle, players, props) {
  const targets = players.filter(({ id, health }) => id !== shooter.id && health > 0);
  for (let length = 0; length < RANGE; length += 0.1) {
    const [x, y] = [shooter.x + length * Math.cos(angle), shooter.y + length * Math.sin(angle)];
    if (targets.some((target) => Math.hypot(x - target.x, y - target.y) < BODY_RADIUS)) return length;
    if (props.some((prop) => prop.kind === "crate" && isInCrate(prop, x, y))) return length;
  }
  return RANGE;
}

/** @type {(from: number, slope: number) => number} */
const toWall = (from, slope) => (WALL - from * Math.sign(slope)) / Math.abs(slope);

export class Effects {
  /** @type {{ x: number, y: number, angle: number, age: number, seconds: number, paint: Painter }[]} */
  #live = [];

  /** @type {(shooter: Player, angle: number, length: number) => void} */
  tracer({ x, y, name }, angle, length) {
    const end = Math.max(MUZZLE, Math.min(length, toWall(x, Math.cos(angle)), toWall(y, Math.sin(angle))));
    /** @type {Painter} */
    const paint = (pen, progress) => {
      const tail = MUZZLE + (end - MUZZLE) * progress ** 2;
      line(pen, colourOf(name, 14), 0.3, tail, 0, end, 0);
      line(pen, colourOf(name, 50), 0.11, tail, 0, end, 0);
      line(pen, "#fff", 0.035, tail, 0, end, 0);
      glow(pen, "#ffc978", Math.max(0, 1 - 3 * progress), MUZZLE + 0.15, 0, 0.7);
      glow(pen, colourOf(name), 0.8, end, 0, 0.55);
    };
    this.#live.push({ x, y, angle, age: 0, seconds: 0.35, paint });
  }

  /** @type {(player: Player, radius: number) => void} */
  burst({ x, y, name }, radius) {
    const sparks = Array.from({ length: 8 * radius }, () => [2 * Math.PI * Math.random(), 0.4 + 0.6 * Math.random()]);
    /** @type {Painter} */
    const paint = (pen, progress) => {
      const reach = radius * (1 - (1 - progress) ** 3);
      ring(pen, colourOf(name, 35), 0.12 * (1 - progress), 0, 0, 0.8 * reach);
      for (const [angle, share] of sparks) {
        disc(pen, colourOf(name, 75), Math.cos(angle) * share * reach, Math.sin(angle) * share * reach, 0.07);
      }
    };
    this.#live.push({ x, y, angle: 0, age: 0, seconds: 0.3 * radius, paint });
  }

  /** @param {number[]} at */
  blast([x, y]) {
    const embers = Array.from({ length: 28 }, () => [2 * Math.PI * Math.random(), 0.3 + 0.7 * Math.random()]);
    /** @type {Painter} */
    const paint = (pen, progress) => {
      const reach = BLAST_RADIUS * (1 - (1 - progress) ** 4);
      glow(pen, "#ff7a2e", 1 - progress, 0, 0, 0.5 + 1.2 * reach);
      glow(pen, "#fff1d0", (1 - progress) ** 2, 0, 0, 0.5 + 0.5 * reach);
      ring(pen, "#ffb648", 0.2 * (1 - progress), 0, 0, reach);
      for (const [angle, share] of embers) {
        const [east, north] = [Math.cos(angle) * share * reach, Math.sin(angle) * share * reach];
        line(pen, "#ffd58a", 0.06, 0.85 * east, 0.85 * north, east, north);
      }
    };
    this.#live.push({ x, y, angle: 0, age: 0, seconds: 0.7, paint });
  }

  /** @param {number} elapsed Seconds since the last frame. */
  age(elapsed) {
    this.#live = this.#live.filter((effect) => (effect.age += elapsed) < effect.seconds);
  }

  /** @param {Pen} pen In metres. */
  draw(pen) {
    for (const { x, y, angle, age, seconds, paint } of this.#live) {
      pen.save();
      pen.translate(x, y);
      pen.rotate(angle);
      pen.globalCompositeOperation = "lighter";
      pen.globalAlpha = 1 - (age / seconds) ** 2;
      paint(pen, age / seconds);
      pen.restore();
    }
  }
}
