import { readFile } from "node:fs/promises";
import NodeSocket from "ws";

const GOODBYE_MS = 500;
const MESSAGE_BYTES_MAX = 1 << 16;

/**
 * @param {URL} file
 * @returns {Promise<import("./platform.js").Platform>}
 */
export async function load(file) {
  return {
    module: await WebAssembly.compile(/** @type {BufferSource} */ (await readFile(file))),
    openSocket: (url) =>
      /** @type {any} */ (new NodeSocket(url, { perMessageDeflate: false, maxPayload: MESSAGE_BYTES_MAX })),
    closeSocket(socket) {
      socket.close();
      // A host that does not answer must not keep the process alive.
      setTimeout(() => /** @type {any} */ (socket).terminate(), GOODBYE_MS).unref();
    },
  };
}
