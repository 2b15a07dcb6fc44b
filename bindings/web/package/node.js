import { readFile } from "node:fs/promises";
import { pathToFileURL } from "node:url";
import NodeSocket from "ws";

const GOODBYE_MS = 500;
const MESSAGE_BYTES_MAX = 1 << 16;

/** @type {import("./platform.js").Platform} */
export const node = {
  // One letter before the colon is a drive.
  resolve: (location) =>
    typeof location === "string" && !/^[a-z]{2,}:/i.test(location) ? pathToFileURL(location) : new URL(location),
  read: (url) => (url.protocol === "file:" ? /** @type {Promise<BufferSource>} */ (readFile(url)) : fetch(url)),
  openSocket: (url) =>
    /** @type {any} */ (new NodeSocket(url, { perMessageDeflate: false, maxPayload: MESSAGE_BYTES_MAX })),
  closeSocket(socket) {
    socket.close();
    // A host that does not answer must not keep the process alive.
    setTimeout(() => /** @type {any} */ (socket).terminate(), GOODBYE_MS).unref();
  },
};
