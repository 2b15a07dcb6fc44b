import { once } from "node:events";
import { createServer } from "node:net";
import { connect } from "tidelock";
import { assert, finish, join, startRelay, token, url } from "./support.js";

const [listed, stale] = process.argv.slice(3);
const silent = createServer((socket) => socket.on("error", () => {}).resume()).listen(0, "127.0.0.1");
await once(silent, "listening");
const cutting = await startRelay();
cutting.up = () => cutting.cut();

const byList = await join({ url: [`ws://127.0.0.1:${silent.address().port}`, cutting.url, url] });
const byToken = await connect({ token: listed });
await assert.rejects(connect({ url: [], token }), /^RangeError: url:/);
await assert.rejects(connect({ url: [url, 1], token }), /^TypeError: url:/);

const tokens = [stale];
const renewed = await connect({ url, token: () => tokens.pop() ?? token() });
assert.equal(renewed.stats().reconnections, 0);
finish(byList, byToken, renewed, cutting, silent);
