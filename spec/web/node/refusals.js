import { connect } from "tidelock";
import { assert, finish, join, startRelay, token, url } from "./support.js";

const [expired, foreign] = process.argv.slice(3);
const isRefused = (code, options) => assert.rejects(connect({ url, token, ...options }), { code });

await isRefused("TOKEN_EXPIRED", { token: expired });
await isRefused("TOKEN_REFUSED", { token: foreign });
const cause = new Error("the login service is down");
await assert.rejects(connect({ url, token: () => Promise.reject(cause) }), { code: "NO_TOKEN", cause });

const relay = await startRelay();
relay.up = (greeting) => (greeting[1]++, greeting);
await isRefused("WRONG_VERSION", { url: relay.url });
relay.up = () => relay.cut();
await isRefused("NO_ANSWER", { url: relay.url });

const client = await join();
await isRefused("SERVER_FULL");
client.close();

for (const nonsense of ["text", new Uint8Array(5000).fill(1)]) {
  relay.up = (message) => message;
  relay.down = () => nonsense;
  await isRefused("MALFORMED_MESSAGE", { url: relay.url });
}
finish(relay);
