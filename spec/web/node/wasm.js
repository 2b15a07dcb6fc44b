import { readFile } from "node:fs/promises";
import { pathToFileURL } from "node:url";
import { connect } from "tidelock";
import { address, assert, finish, token, url } from "./support.js";

const path = "node_modules/tidelock/tidelock.wasm";
const served = `http://${address}/tidelock/tidelock.wasm`;
const bytes = await readFile(path);
const response = new Response(bytes);

for (const wasm of [path, pathToFileURL(path), served, bytes, response, response, new WebAssembly.Module(bytes)])
  (await connect({ url, token, wasm })).close();

const page = new Response("<!doctype html>", { headers: { "content-type": "text/html" } });
for (const [wasm, message] of [
  [5, /^wasm: expected a URL/],
  ["http://", /^wasm: "http:\/\/" is not a URL/],
  ["absent.wasm", /from file:.*\/absent.wasm: ENOENT/],
  [`${served}x`, /from http:.*\/tidelock.wasmx: status 404/],
  [`http://${address}/tidelock/walk.js`, /walk.js: got \d+ bytes of text\/javascript.* that start with "import /],
  [page, /got 15 bytes of text\/html that start with "<!doctype html>", which is not WebAssembly/],
  [bytes.subarray(0, 8), /it is some other WebAssembly/],
])
  await assert.rejects(connect({ url, token, wasm }), { message });
finish();
