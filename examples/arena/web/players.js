// Reads from the client what to draw of each player on this frame.

/**
 * @typedef {import("/tidelock/tidelock.js").Client} Client
 * @typedef {{ x: number, y: number }} Point
 * @typedef {object} Player
 * @property {import("/tidelock/tidelock.js").Id} id
 * @property {boolean} isOwn
 * @property {string} name
 * @property {number} health
 * @property {number} kills
 * @property {number} x
 * @property {number} y
 * @property {number} facing In radians.
 * @property {number} heading The way that the feet go, in radians.
 * @property {import("/tidelock/tidelock.js").Animation} animation
 * @property {Point} ghost The newest position received.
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
 * @param {Client} client
 * @param {import("./panel.js").Settings} settings
 * @param {number} lead How many seconds the predicted avatar, which moves in whole ticks, is ahead of this frame.
 * @returns {Player[]}
 */
export function readPlayers(client, { prediction, interpolation }, lead) {
  const { avatar } = client.stats();
  return client.entities("drawn").flatMap((id) => {
    const sample = client.sample(id);
    if (!sample) return [];
    const newest = client.get(id) ?? sample;
    const isPredicted = id === avatar && prediction;
    const { position, yaw } = isPredicted || interpolation ? sample : newest;
    const { name, health, kills, animation, velocity = [0, 0] } = sample;
    const back = isPredicted && health > 0 ? lead : 0;
    return {
      id,
      isOwn: id === avatar,
      name,
      health,
      kills,
      animation,
      x: position[0] - velocity[0] * back,
      y: position[1] - velocity[1] * back,
      facing: yaw * DEGREE,
      heading: Math.atan2(velocity[1], velocity[0]),
      ghost: { x: newest.position[0], y: newest.position[1] },
    };
  });
}
