// Turns the keyboard and mouse into inputs, one for each tick of the host.
import { byId } from "./dom.js";
import { DEGREE } from "./entities.js";

/** A little over the host's 0.4, so that jitter does not bring a shot in before the gun is loaded. */
const RELOAD_SECONDS = 0.45;
/** The host saves up no more than this of a client's inputs, so a longer pause is not made up for. */
const CATCH_UP_SECONDS = 0.1;

const KEYS = {
  left: ["KeyA", "ArrowLeft"],
  right: ["KeyD", "ArrowRight"],
  down: ["KeyS", "ArrowDown"],
  up: ["KeyW", "ArrowUp"],
  throw: ["KeyG"],
};

export class Controls {
  /** @type {Set<string>} */
  #held = new Set();
  /** @type {import("./entities.js").Point | undefined} In the canvas's CSS pixels. */
  pointer;
  /** Seconds by which the last input is ahead of the present. */
  #lead = 0;
  #isFiring = false;
  #hasClicked = false;
  #wantsThrow = false;
  #reloading = 0;

  constructor() {
    const canvas = byId("arena");
    addEventListener("keydown", (event) => this.#press(event));
    addEventListener("keyup", (event) => this.#held.delete(event.code));
    addEventListener("blur", () => {
      this.#held.clear();
      this.#isFiring = false;
    });
    canvas.addEventListener("pointermove", (event) => (this.pointer = { x: event.offsetX, y: event.offsetY }));
    canvas.addEventListener("pointerdown", (event) => {
      this.pointer = { x: event.offsetX, y: event.offsetY };
      if (event.button === 0) this.#isFiring = this.#hasClicked = true;
      if (event.button === 2) this.#wantsThrow = true;
    });
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => (this.#isFiring = false));
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const type = event.target instanceof HTMLInputElement && event.target.type;
    const isForField = type === "text" || (type === "range" && event.code.startsWith("Arrow"));
    if (isForField || event.ctrlKey || event.metaKey || event.altKey) return;
    if (!Object.values(KEYS).flat().includes(event.code)) return;
    event.preventDefault();
    this.#held.add(event.code);
    if (KEYS.throw.includes(event.code)) this.#wantsThrow = true;
  }

  /** @param {keyof KEYS} direction */
  #wish(direction) {
    return Number(KEYS[direction].some((code) => this.#held.has(code)));
  }

  /**
   * @param {import("./entities.js").Client} client
   * @param {number} elapsed Seconds since the last frame.
   * @param {import("./entities.js").Point} aim From the player to the pointer, in metres.
   * @param {boolean} canFire
   * @returns {boolean} Whether a shot was fired.
   */
  send(client, elapsed, aim, canFire) {
    const tick = 1 / client.stats().tickRate;
    const yaw = Math.atan2(aim.y, aim.x) / DEGREE;
    const move = { x: this.#wish("right") - this.#wish("left"), y: this.#wish("up") - this.#wish("down"), yaw };
    this.#reloading -= elapsed;
    const fires = canFire && this.#reloading <= 0 && (this.#isFiring || this.#hasClicked);
    this.#hasClicked = false;
    // The shot goes before the move, so that it leaves from where it was aimed.
    if (fires) {
      client.input("shoot", { yaw });
      this.#reloading = RELOAD_SECONDS;
    }
    // The step decides whether a grenade is ready.
    if (this.#wantsThrow) client.input("throw", aim);
    this.#wantsThrow = false;
    this.#lead -= Math.min(elapsed, CATCH_UP_SECONDS);
    for (; this.#lead < 0; this.#lead += tick) client.input("move", move);
    return fires;
  }
}
