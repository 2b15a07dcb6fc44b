// Finds and makes elements. What players wrote only ever becomes a text node.
import { colourOf } from "./entities.js";

/** @type {(id: string) => HTMLElement} */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(id: string) => HTMLInputElement} */
export const inputById = (id) => /** @type {HTMLInputElement} */ (byId(id));

/** @type {(id: string) => CanvasRenderingContext2D} */
export const penById = (id) =>
  /** @type {CanvasRenderingContext2D} */ (/** @type {HTMLCanvasElement} */ (byId(id)).getContext("2d"));

/**
 * @param {string} tag
 * @param {...(Node | string)} children
 */
export function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** @param {string} name */
export function nameTag(name) {
  const tag = element("bdi", name);
  tag.style.color = colourOf(name);
  return tag;
}

/**
 * Leaves text that has not changed alone, which spares the layout and screen readers.
 * @param {string} id
 * @param {string} text
 */
export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}
