// What differs between browsers and Node.

/**
 * @typedef {object} Platform
 * @property {WebAssembly.Module} module
 * @property {(url: string) => WebSocket} openSocket
 * @property {(socket: WebSocket) => void} closeSocket
 */

/** @type {Promise<Platform> | undefined} */
let loading;

/** @returns {Promise<Platform>} */
async function load() {
  const file = new URL("./tidelock.wasm", import.meta.url);
  if (file.protocol === "file:" && globalThis.process?.versions?.node) return (await import("./node.js")).load(file);
  const response = await fetch(file);
  if (!response.ok) throw new Error(`cannot load ${file}: status ${response.status}`);
  return {
    module: await WebAssembly.compile(await response.arrayBuffer()),
    openSocket: (url) => new WebSocket(url),
    closeSocket: (socket) => socket.close(),
  };
}

/** Loads once, unless that fails. */
export function loadPlatform() {
  return (loading ??= load().catch((error) => {
    loading = undefined;
    throw error;
  }));
}
