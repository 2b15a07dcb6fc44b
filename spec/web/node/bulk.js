import { LARGEST, assert, drawUntil, finish, join } from "./support.js";

const client = await join();
const query = { kind: "mover", fields: ["position", "yaw", "level", "secret", "velocity", "worldPosition", "owner"] };

function compare(type) {
  const { count, ids, columns } = client.sampleAll({ ...query, type });
  const samples = client
    .entities("drawn")
    .map((id) => client.sample(id))
    .filter(({ kind }) => kind === "mover");
  assert.equal(count, samples.length);
  assert.deepEqual(
    ids,
    samples.map(({ id }) => id),
  );
  for (const field of query.fields) {
    const expected = samples.flatMap((sample) => sample[field] ?? (field === "owner" ? 0 : NaN));
    assert.deepEqual([...columns[field]], [...type.from(expected)], field);
    assert.ok(columns[field] instanceof type);
  }
  return count;
}

assert.equal(compare(Float64Array), 0);
client.send("ask", { favour: "movers", count: 300 });
await drawUntil(client, () => compare(Float64Array) === 300 && client.sample(LARGEST).velocity[0] > 0);
assert.equal(compare(Float32Array), 300);

const first = client.sampleAll(query);
const { position } = first.columns;
const [x] = position;
assert.deepEqual([first.ids[0], first.ids.at(-1)], [-5, LARGEST]);
await drawUntil(client, () => client.sampleAll(query) === first && position[0] > x);

client.send("ask", { favour: "thin", count: 100 });
await drawUntil(client, () => compare(Float64Array) === 200);
assert.equal(first.columns.position.buffer, position.buffer);
finish(client);
