// How a player moves: ../movement.lua, operation for operation, so that the prediction rounds as the host does.
export const HALF_WIDTH = 20;
export const SPEED = 6;
const ACCELERATION = 40;

/** @type {(from: number, to: number, limit: number) => number} */
export const toward = (from, to, limit) => from + Math.max(-limit, Math.min(limit, to - from));

/**
 * @param {Record<string, any>} player
 * @param {string} name
 * @param {Record<string, any>} input
 * @param {number} dt
 */
export function step(player, name, input, dt) {
  if (name !== "move" || player.health === 0) return undefined;
  // A diagonal is no faster than a straight line.
  const speed = SPEED / Math.max(1, Math.sqrt(input.x * input.x + input.y * input.y));
  const velocity = [input.x, input.y].map((wish, axis) =>
    toward(player.velocity[axis], wish * speed, ACCELERATION * dt),
  );
  const position = velocity.map((rate, axis) => toward(0, player.position[axis] + rate * dt, HALF_WIDTH));
  return { position: [...position, 0], velocity, yaw: input.yaw };
}
