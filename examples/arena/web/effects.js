// Tracers and bursts of sparks, which last a moment and are this page's alone.
import { WALL } from "./floor.js";
import { colourOf } from "./players.js";
import { disc, glow, line, ring } from "./shapes.js";

/**
 * @typedef {import("./players.js").Player} Player
 * @typedef {CanvasRenderingContext2D} Pen
 * @typedef {(pen: Pen, progress: number) => void} Painter Draws around the origin, as progress goes from 0 to 1.
 */

/** As in ../game.lua. */
const BODY_RADIUS = 0.4;
const RANGE = 40;
const MUZZLE = 1;

/**
 * How far a shot goes among the players as they are drawn, which is how the host will judge it.
 * @param {Player} shooter
 * @param {number} angle
 * @param {Player[]} players
 */
export function shotLength(shooter, angle, players) {
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  return players.reduce((nearest, { x, y, health, id }) => {
    const along = (x - shooter.x) * cos + (y - shooter.y) * sin;
    const aside = (y - shooter.y) * cos - (x - shooter.x) * sin;
    const isHit = id !== shooter.id && health > 0 && along > 0 && Math.abs(aside) < BODY_RADIUS;
    return isHit ? Math.min(nearest, along) : nearest;
  }, RANGE);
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
