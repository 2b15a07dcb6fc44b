// What differs between browsers and Node.

/**
 * @typedef {object} Platform
 * @property {(location: string | URL) => URL} resolve
 * @property {(url: URL) => Promise<Response | BufferSource>} read
 * @property {(url: string) => WebSocket} openSocket
 * @property {(socket: WebSocket) => void} closeSocket
 */

/** @type {Platform} */
export const browser = {
  resolve: (location) => new URL(location, globalThis.document?.baseURI ?? globalThis.location?.href),
  read: (url) => fetch(url),
  openSocket: (url) => new WebSocket(url),
  closeSocket: (socket) => socket.close(),
};
