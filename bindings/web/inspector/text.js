// Formats numbers, and builds elements without innerHTML, so that a game's text is never parsed as markup.

const TIER_COLOURS = ["#ffb454", "#4fd6a5", "#56b4e9", "#e58fd0", "#f0e468", "#ff7a70", "#a99bff", "#c9d4e3"];

/** @param {number} tier */
export const tierColour = (tier) => TIER_COLOURS[tier % TIER_COLOURS.length];

/** @param {number} number */
export const rounded = (number, digits = 3) =>
  Number(number.toPrecision(digits)).toLocaleString("en", { maximumFractionDigits: 4 });

/** @param {number} bytes in a second */
export function rate(bytes) {
  if (bytes < 999.5) return `${Math.round(bytes)} B/s`;
  return bytes < 999500 ? `${rounded(bytes / 1e3)} kB/s` : `${rounded(bytes / 1e6)} MB/s`;
}

/** @param {number} seconds */
export const duration = (seconds) =>
  seconds > 0 && seconds < 1e-4
    ? `${rounded(seconds * 1e6, 2)} µs`
    : `${rounded(seconds * 1e3, seconds < 0.1 ? 2 : 3)} ms`;

/** @param {number} share */
export const percent = (share) => `${Number((share * 100).toFixed(1))}%`;

/** @param {number} seconds */
export const span = (seconds) => (seconds < 120 ? `${Math.round(seconds)} s` : `${rounded(seconds / 60, 2)} min`);

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @param {string} tag with a class after a dot, if it has one
 * @param {(Node | string)[]} children
 */
export function make(tag, ...children) {
  const [name, className] = tag.split(".");
  const element = document.createElement(name);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/** @param {string} colour */
export function swatch(colour) {
  const element = make("i");
  element.style.background = colour;
  return element;
}

/**
 * Clears a canvas and fits it to its place, so that drawing is in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 */
export function clearCanvas(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  const ctx = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  ctx.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  ctx.clearRect(0, 0, width, height);
  ctx.font = "11px system-ui, sans-serif";
  return { ctx, width, height };
}

/**
 * The least of 1, 2, 5, 10, 20 and so on that is not below the number.
 * @param {number} number above 0
 */
export function roundUp(number) {
  const power = 10 ** Math.floor(Math.log10(number));
  return power * ([1, 2, 5].find((step) => step * power >= number) ?? 10);
}
