import { connect } from "tidelock";
import { assert, drawUntil, finish, token, url } from "./support.js";

const client = await connect({ url, token });
const moving = await drawUntil(client, () =>
  client.entities("drawn").find((id) => client.sample(id).velocity?.some((speed) => speed !== 0)),
);
assert.equal(client.sample(moving).id, moving);
finish(client);
