// Joins the host that served this page, and says how the connection stands.
import { connect } from "/tidelock/tidelock.js";
import { setText } from "./dom.js";

const TITLES = {
  connecting: "Connecting",
  connected: "Connected",
  reconnecting: "Reconnecting",
  disconnected: "Disconnected",
};

/** @type {Record<string, string | undefined>} */
const REASONS = {
  NO_ANSWER: "The host does not answer.",
  TIMED_OUT: "The host fell silent.",
  HOST_CLOSED: "The host has shut down.",
  SERVER_FULL: "The arena is full.",
  TOKEN_EXPIRED: "The guest token expired before it was used.",
  WRONG_VERSION: "The host runs another version of Tidelock. Reload the page.",
  TOKEN_REFUSED: "The host refused the guest token.",
  CONNECTION_LOST: "The connection broke.",
  KICKED: "The host removed you.",
  RATE_LIMITED: "This page sent the host too much.",
  REPLACED: "This player has joined from somewhere else.",
  NO_TOKEN: "The host is out of reach, or gives no guest token.",
};

/**
 * @param {keyof TITLES} state
 * @param {string} [reason] A client's code, or a sentence.
 */
export function showConnection(state, reason = "") {
  if (document.body.dataset.connection !== state) document.body.dataset.connection = state;
  setText("connection", state);
  setText("notice-title", TITLES[state]);
  setText("notice-reason", REASONS[reason] ? `${REASONS[reason]} (${reason})` : reason);
}

/** @param {string} name */
async function fetchToken(name) {
  const response = await fetch(name ? `/token?name=${encodeURIComponent(name)}` : "/token", { method: "POST" });
  const text = await response.text();
  if (!response.ok) throw new Error(text.trim() || `status ${response.status}`);
  return text.trim();
}

/**
 * Gives no client if it fails, and shows why.
 * @param {string} name Empty for one that the host chooses.
 */
export async function join(name) {
  showConnection("connecting", "Asking the host for a place.");
  try {
    return await connect({ url: `${location.origin.replace(/^http/, "ws")}/`, token: () => fetchToken(name) });
  } catch (error) {
    const { code, message, cause } = /** @type {Error & { code?: string, cause?: Error }} */ (error);
    showConnection("disconnected", code === "NO_TOKEN" ? `${REASONS[code]} (${cause?.message})` : (code ?? message));
    return undefined;
  }
}
