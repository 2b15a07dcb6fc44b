// How everything moves: ../movement.lua, operation for operation, so that the prediction rounds as the host does.

/** @import { AnyFields, Fields, Id, Simulate, State, Step, World } from "/tidelock/tidelock.js" */

export const HALF_WIDTH = 20;
export const BODY_RADIUS = 0.4;
export const CRATE_SIDE = 1.8;
export const PLATFORM_RADIUS = 5;
export const COOLDOWN_TICKS = 120;
const SPEED = 6;
const ACCELERATION = 40;
const DEGREES_A_SECOND = 30;
const CRATE_HALF_WIDTH = HALF_WIDTH - 2.5;
const THROW_RANGE = 12;
const FUSE_TICKS = 60;
const GRENADE_HEIGHT = 3;

/** @type {(from: number, to: number, limit: number) => number} */
export const toward = (from, to, limit) => from + Math.max(-limit, Math.min(limit, to - from));

/** @type {(world: World, id: Id) => { position: number[], rotation: number[] }} Of an entity that exists. */
const poseOf = (world, id) => /** @type {any} */ (world.pose(id));

/** @type {(x: number, y: number, rotation: number[], sense: number) => number[]} */
export function turn(x, y, rotation, sense) {
  const [cos, sin] = [1 - 2 * rotation[2] * rotation[2], sense * 2 * rotation[2] * rotation[3]];
  return [x * cos - y * sin, x * sin + y * cos];
}

/** @type {(world: World, id: Id, x: number, y: number, halfWidth: number) => void} */
function slide(world, id, x, y, halfWidth) {
  const { position, parent } = /** @type {State} */ (world.get(id));
  const at = poseOf(world, id).position;
  const to = [toward(0, at[0] + x, halfWidth), toward(0, at[1] + y, halfWidth), 0];
  [x, y] = [to[0] - at[0], to[1] - at[1]];
  if (parent) [x, y] = turn(x, y, poseOf(world, parent).rotation, -1);
  world.set(id, { position: [position[0] + x, position[1] + y, 0] });
  world.setParent(id, world.near(to, PLATFORM_RADIUS, "platform")[0] ?? null);
}

/** @type {(world: World, player: Id, crate: Id) => number[] | undefined} */
function wayOut(world, player, crate) {
  const at = poseOf(world, player).position;
  const { position: centre, rotation } = poseOf(world, crate);
  const local = turn(at[0] - centre[0], at[1] - centre[1], rotation, -1);
  const [x, y] = local.map((along) => along - toward(0, along, CRATE_SIDE / 2));
  const gap = Math.sqrt(x * x + y * y);
  if (gap === 0 || gap >= BODY_RADIUS) return undefined;
  const share = BODY_RADIUS / gap - 1;
  return turn(x * share, y * share, rotation, 1);
}

/** @type {(world: World, player: Id, crate: Id) => void} */
function push(world, player, crate) {
  let out = wayOut(world, player, crate);
  if (out) slide(world, crate, -out[0] / 2, -out[1] / 2, CRATE_HALF_WIDTH);
  out = wayOut(world, player, crate);
  if (out) slide(world, player, out[0], out[1], HALF_WIDTH);
}

/** @type {(player: State, input: AnyFields, dt: number, world: World) => Fields} */
function move(player, input, dt, world) {
  const speed = SPEED / Math.max(1, Math.sqrt(input.x * input.x + input.y * input.y));
  const x = toward(player.velocity[0], input.x * speed, ACCELERATION * dt);
  const y = toward(player.velocity[1], input.y * speed, ACCELERATION * dt);
  slide(world, player.id, x * dt, y * dt, HALF_WIDTH);
  for (const crate of world.near(poseOf(world, player.id).position, CRATE_SIDE, "crate")) push(world, player.id, crate);
  return { velocity: [x, y], yaw: input.yaw, cooldown: Math.max(player.cooldown - 1, 0) };
}

/** @type {(player: State, input: AnyFields, dt: number, world: World) => Fields} */
function throwGrenade({ id }, input, dt, world) {
  const seconds = FUSE_TICKS * dt * Math.max(1, Math.sqrt(input.x * input.x + input.y * input.y) / THROW_RANGE);
  const velocity = [input.x / seconds, input.y / seconds];
  world.spawn("grenade", { position: poseOf(world, id).position, velocity, fuse: FUSE_TICKS, thrower: id });
  return { cooldown: COOLDOWN_TICKS };
}

/** @type {Step} */
export function step(player, name, input, dt, world) {
  if (player.health === 0) return undefined;
  if (name === "move") return move(player, input, dt, world);
  return name === "throw" && player.cooldown === 0 ? throwGrenade(player, input, dt, world) : undefined;
}

/** @type {Record<string, Simulate>} */
export const simulate = {
  platform: ({ yaw }, dt) => ({ yaw: yaw + DEGREES_A_SECOND * dt }),
  grenade(grenade, dt, world) {
    if (grenade.fuse === 0) return world.despawn(grenade.id);
    const fuse = grenade.fuse - 1;
    const position = [
      toward(0, grenade.position[0] + grenade.velocity[0] * dt, HALF_WIDTH),
      toward(0, grenade.position[1] + grenade.velocity[1] * dt, HALF_WIDTH),
      4 * GRENADE_HEIGHT * (fuse / FUSE_TICKS) * (1 - fuse / FUSE_TICKS),
    ];
    if (fuse === 0) world.send("burst", { at: position });
    return { position, fuse };
  },
};
