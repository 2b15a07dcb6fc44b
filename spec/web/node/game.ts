// It is compiled, and never run.
import { connect, walk, type Animation, type ConnectError, type Id, type Simulate, type Step } from "tidelock";

interface Player {
  position: [number, number, number];
  pose: Animation;
}

const token = async () => (await fetch("/token", { method: "POST" })).text();
const client = await connect({ url: "ws://127.0.0.1:4001", token, attempts: 3 }).catch((error: ConnectError) => {
  throw new Error(error.code === "SERVER_FULL" ? "Come back later" : error.message);
});

const step: Step<Player> = ({ position: [x, y, z] }, name, input, dt) =>
  name === "move" ? { position: [x + input.x * dt, y, z] } : undefined;
client.predict(step);
const crate: Simulate<{ position: number[] }> = ({ id, position }, dt, world) => {
  world.setParent(id, world.near(world.pose(id)?.position ?? position, 5, "deck")[0] ?? null);
  // @ts-expect-error: the tick is only read
  world.tick = dt;
};
client.predict(step, { crate, spark: ({ id }, dt, world) => world.despawn(id) });
client.predict(walk({ maxSpeed: 8 }));
client.predict(null);
client.frame();

const avatar: Id | undefined = client.stats().avatar;
export const blend: number | undefined = client.sample<Player>(avatar ?? 1n)?.pose.blend;
export const facing: number | undefined = client.sample(1)?.worldYaw;
export const exact: Float64Array = client.sampleAll({ kind: "player", fields: ["yaw"] }).columns.yaw;
const { columns } = client.sampleAll({ kind: "player", fields: ["position"], type: Float32Array });
export const vertices: Float32Array = columns.position;
for (const event of client.events()) if (event.type === "event") client.send(event.name, event.fields);
client.set(1, { position: [1, 2], target: null, scores: new Map([["a", 1n]]) });
client.simulate({ latency: 0.1 });

// @ts-expect-error: that column was not asked for
columns.yaw;
// @ts-expect-error: an id is no string
client.get("1");
// @ts-expect-error: only an error has a code
client.events()[0].code;
// @ts-expect-error: a function cannot be replicated
client.input("move", { x: () => 1 });
// @ts-expect-error: the token is needed
connect({ url: "ws://127.0.0.1:4001" });
