// Draws a frame: the arena, and the map in its corner.
import { Camera } from "./camera.js";
import { penById } from "./dom.js";
import { Effects } from "./effects.js";
import { colourOf } from "./entities.js";
import { drawFighter, drawGhost, drawLabel } from "./fighter.js";
import { WALL, drawFloor } from "./floor.js";
import { PLATFORM_RADIUS } from "./movement.js";
import { drawProps } from "./props.js";
import { disc, ring } from "./shapes.js";

/** @import { Player, Prop } from "./entities.js" */

export class Scene {
  camera = new Camera();
  effects = new Effects();
  #pen = penById("arena");
  #map = penById("map");

  /**
   * @param {Player[]} players
   * @param {Prop[]} props
   * @param {boolean} showsGhosts
   */
  draw(players, props, showsGhosts) {
    const { camera } = this;
    const pen = this.#pen;
    const living = players.filter((player) => player.health > 0);
    camera.follow(pen.canvas, players.find((player) => player.isOwn) ?? camera);
    camera.usePixels(pen);
    pen.clearRect(0, 0, camera.width, camera.height);
    camera.useMetres(pen);
    drawFloor(pen);
    drawProps(pen, props, "platform");
    drawProps(pen, props, "crate");
    if (showsGhosts) for (const player of living) drawGhost(pen, player);
    for (const player of players) drawFighter(pen, player);
    drawProps(pen, props, "grenade");
    this.effects.draw(pen);
    camera.usePixels(pen);
    for (const player of players) drawLabel(pen, player, camera);
    this.#drawMap(living, props);
  }

  /** @type {(players: Player[], props: Prop[]) => void} */
  #drawMap(players, props) {
    const { x, y, width, height, scale } = this.camera;
    const pen = this.#map;
    const half = pen.canvas.width / 2;
    const reach = WALL + 1;
    pen.setTransform(half / reach, 0, 0, -half / reach, half, half);
    pen.clearRect(-reach, -reach, 2 * reach, 2 * reach);
    pen.fillStyle = "#93a5c21c";
    pen.fillRect(x - width / scale / 2, y - height / scale / 2, width / scale, height / scale);
    for (const prop of props) {
      if (prop.kind === "platform") ring(pen, "#3a7f93", 0.3, prop.x, prop.y, PLATFORM_RADIUS);
      pen.fillStyle = "#c98d4b";
      if (prop.kind === "crate") pen.fillRect(prop.x - 1, prop.y - 1, 2, 2);
    }
    for (const player of players) {
      disc(pen, colourOf(player.name), player.x, player.y, 0.9);
      if (player.isOwn) ring(pen, "#fff", 0.4, player.x, player.y, 1.7);
    }
  }
}
