// Draws a frame: the arena, and the map in its corner.
import { Camera } from "./camera.js";
import { penById } from "./dom.js";
import { Effects } from "./effects.js";
import { drawFighter, drawGhost, drawLabel } from "./fighter.js";
import { WALL, drawFloor } from "./floor.js";
import { colourOf } from "./players.js";
import { disc, ring } from "./shapes.js";

/** @typedef {import("./players.js").Player} Player */

export class Scene {
  camera = new Camera();
  effects = new Effects();
  #pen = penById("arena");
  #map = penById("map");

  /**
   * @param {Player[]} players
   * @param {boolean} showsGhosts
   */
  draw(players, showsGhosts) {
    const { camera } = this;
    const pen = this.#pen;
    const living = players.filter((player) => player.health > 0);
    camera.follow(pen.canvas, players.find((player) => player.isOwn) ?? camera);
    camera.usePixels(pen);
    pen.clearRect(0, 0, camera.width, camera.height);
    camera.useMetres(pen);
    drawFloor(pen);
    if (showsGhosts) for (const player of living) drawGhost(pen, player);
    for (const player of players) drawFighter(pen, player);
    this.effects.draw(pen);
    camera.usePixels(pen);
    for (const player of players) drawLabel(pen, player, camera);
    this.#drawMap(living);
  }

  /** @param {Player[]} players */
  #drawMap(players) {
    const { x, y, width, height, scale } = this.camera;
    const pen = this.#map;
    const half = pen.canvas.width / 2;
    const reach = WALL + 1;
    pen.setTransform(half / reach, 0, 0, -half / reach, half, half);
    pen.clearRect(-reach, -reach, 2 * reach, 2 * reach);
    pen.fillStyle = "#93a5c21c";
    pen.fillRect(x - width / scale / 2, y - height / scale / 2, width / scale, height / scale);
    for (const player of players) {
      disc(pen, colourOf(player.name), player.x, player.y, 0.9);
      if (player.isOwn) ring(pen, "#fff", 0.4, player.x, player.y, 1.7);
    }
  }
}
