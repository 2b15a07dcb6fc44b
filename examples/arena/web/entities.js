// Reads from the client what to draw of each entity on this frame.
import { turn } from "./movement.js";

/**
 * @typedef {import("/tidelock/tidelock.js").Client} Client
 * @typedef {{ x: number, y: number }} Point
 * @typedef {object} Player
 * @property {import("/tidelock/tidelock.js").Id} id
 * @property {boolean} isOwn
 * @property {string} name
 * @property {number} health
 * @property {number} kills
 * @property {number} cooldown Ticks until the next grenade, or 0 for another player.
 * @property {number} x
 * @property {number} y
 * @property {number} facing In radians.
 * @property {number} heading The way that the feet go, in radians.
 * @property {import("/tidelock/tidelock.js").Animation} animation
 * @property {Point} ghost The newest position received.
 * @typedef {{ kind: string, x: number, y: number, z: number, facing: number }} Prop Anything but a player.
 */

export const FULL_HEALTH = 100;
export const DEGREE = Math.PI / 180;

/** Names that differ by one in their last letter are this far apart in hue, so numbered names never look alike. */
const GOLDEN_ANGLE = 137.508;

/**
 * @param {string} name
 * @param {number} lightness In percent.
 */
export function colourOf(name, lightness = 68) {
  let hash = 0;
  for (let at = 0; at < name.length; at++) hash = (hash * 37 + name.charCodeAt(at)) % 65521;
  return `hsl(${Math.round(hash * GOLDEN_ANGLE) % 360} 85% ${lightness}%)`;
}

/**
 * A state's place in the world. A rider's position is on its parent, wherever that is drawn.
 * @param {Client} client
 * @param {import("/tidelock/tidelock.js").State} state
 * @returns {Point}
 */
function placeOf(client, { position, parent }) {
  const { worldPosition = [0, 0], worldRotation = [0, 0, 0, 1] } = (parent && client.sample(parent)) || {};
  const [x, y] = turn(position[0], position[1], worldRotation, 1);
  return { x: worldPosition[0] + x, y: worldPosition[1] + y };
}

/**
 * @param {Client} client
 * @param {import("./panel.js").Settings} settings
 */
export function readEntities(client, { prediction, interpolation }) {
  const { avatar } = client.stats();
  /** @type {{ players: Player[], props: Prop[] }} */
  const drawn = { players: [], props: [] };
  for (const id of client.entities("drawn")) {
    const sample = client.sample(id);
    if (!sample) continue;
    const { kind, worldPosition: [x, y, z] = [0, 0, 0], worldYaw = 0 } = sample;
    if (kind !== "player") {
      drawn.props.push({ kind, x, y, z, facing: worldYaw * DEGREE });
      continue;
    }
    const { name, health, kills, cooldown = 0, animation, velocity = [0, 0] } = sample;
    const isOwn = id === avatar;
    const isSmooth = (isOwn && prediction) || interpolation;
    const newest = client.get(id) ?? sample;
    const ghost = placeOf(client, newest);
    const facing = (isSmooth ? sample : newest).yaw * DEGREE;
    // Only its owner has a player's own velocity. The one that others sample is in the parent's axes.
    const heading = Math.atan2(velocity[1], velocity[0]) + (isOwn ? 0 : worldYaw * DEGREE);
    const place = isSmooth ? { x, y } : ghost;
    drawn.players.push({ id, isOwn, name, health, kills, cooldown, animation, ...place, facing, heading, ghost });
  }
  return drawn;
}
