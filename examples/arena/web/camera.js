// Maps the arena's metres, with y up, to the canvas's CSS pixels.
import { HALF_WIDTH, toward } from "./movement.js";

/** @typedef {import("./entities.js").Point} Point */

/** The side of a square with as much ground as is in view, in metres. */
const VIEW = 26;
const LEAST_SCALE = 19;
/** How far past the wall the view goes, which keeps a player in a corner clear of what lies over the canvas. */
const MARGIN = 7;

export class Camera {
  x = 0;
  y = 0;
  width = 0;
  height = 0;
  /** Pixels to a metre. */
  scale = LEAST_SCALE;

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {Point} target
   */
  follow(canvas, target) {
    this.width = canvas.clientWidth;
    this.height = canvas.clientHeight;
    const [width, height] = [this.width, this.height].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    this.scale = Math.max(LEAST_SCALE, Math.sqrt(this.width * this.height) / VIEW);
    /** @param {number} pixels */
    const reach = (pixels) => Math.max(0, HALF_WIDTH + MARGIN - pixels / 2 / this.scale);
    this.x = toward(0, target.x, reach(this.width));
    this.y = toward(0, target.y, reach(this.height));
  }

  /** @param {Point} point */
  toScreen({ x, y }) {
    return { x: this.width / 2 + (x - this.x) * this.scale, y: this.height / 2 - (y - this.y) * this.scale };
  }

  /** @param {Point} point On the canvas. */
  toArena({ x, y }) {
    return { x: this.x + (x - this.width / 2) / this.scale, y: this.y - (y - this.height / 2) / this.scale };
  }

  /** @param {CanvasRenderingContext2D} pen */
  usePixels(pen) {
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  }

  /** @param {CanvasRenderingContext2D} pen */
  useMetres(pen) {
    const { x, y } = this.toScreen({ x: 0, y: 0 });
    this.usePixels(pen);
    pen.transform(this.scale, 0, 0, -this.scale, x, y);
  }
}
