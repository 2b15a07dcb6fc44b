import { connect } from "tidelock";
import { connect as connectWithoutCopy } from "tidelock/tidelock.js";
import wasm from "tidelock/tidelock.wasm?url";
import { visit } from "./visit.js";

function inWorker(address) {
  const worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
  worker.postMessage(address);
  return new Promise((resolve) => {
    worker.onmessage = ({ data }) => resolve(data);
    worker.onerror = (error) => resolve(`the worker failed: ${error.message}`);
  });
}

window.visitAll = async (address) => ({
  page: await visit(connect, address),
  worker: await inWorker(address),
  located: await visit(connectWithoutCopy, address, { wasm }),
  mislocated: await visit(connect, address, { wasm: "/absent.wasm" }),
});
