// The panel: its sliders and switches, and the figures that the page measures.
import { byId, inputById, setText } from "./dom.js";

/**
 * @typedef {ReturnType<typeof readSettings>} Settings
 * @typedef {import("/tidelock/tidelock.js").Stats} Stats
 */

const READING_SECONDS = 0.25;
/** Rates are taken over this many readings. */
const WINDOW = 4;

export function readSettings() {
  return {
    latency: inputById("latency").valueAsNumber / 1000,
    loss: inputById("loss").valueAsNumber / 100,
    prediction: inputById("prediction").checked,
    interpolation: inputById("interpolation").checked,
    ghosts: inputById("ghosts").checked,
  };
}

/** @param {() => void} changed */
export function listenToSettings(changed) {
  const label = () => {
    setText("latency-value", `${inputById("latency").value} ms`);
    setText("loss-value", `${inputById("loss").value} %`);
  };
  label();
  byId("settings").addEventListener("input", label);
  byId("settings").addEventListener("input", changed);
  // A slider that kept the focus after a drag would take the arrow keys from the game.
  byId("settings").addEventListener("pointerup", ({ target }) => /** @type {HTMLElement} */ (target).blur());
}

/** @type {{ now: number, updates: number, wireBytes: number }[]} */
let readings = [];

/**
 * @param {Stats | undefined} stats Nothing while there is no connection.
 * @param {number} now In seconds.
 */
export function showFigures(stats, now) {
  if (!stats) {
    if (readings.length > 0) for (const figure of document.querySelectorAll("dd output")) figure.textContent = "–";
    readings = [];
    return;
  }
  if (now - (readings.at(-1)?.now ?? -Infinity) < READING_SECONDS) return;
  const [first] = readings;
  readings = [...readings, { now, updates: stats.updates, wireBytes: stats.wireBytes }].slice(-WINDOW);
  if (!first) return;
  setText("updates", ((stats.updates - first.updates) / (now - first.now)).toFixed(0));
  setText("bytes", ((stats.wireBytes - first.wireBytes) / (now - first.now) / 1000).toFixed(2));
  setText("round-trip", (stats.rtt * 1000).toFixed(0));
  setText("delay", (stats.delay * 1000).toFixed(0));
  setText("lost", (stats.loss * 100).toFixed(0));
  setText("corrections", String(stats.corrections));
}
