import { checkName, checkNumber, checkOptions } from "./checks.js";

/** The settings of the built-in step, which runs inside the module. */
export class Walk {
  /** @param {import("./tidelock.js").WalkOptions} options */
  constructor(options) {
    checkOptions(options, "walk", ["input", "maxSpeed", "acceleration", "friction"]);
    const { input = "move", maxSpeed = 6, acceleration = 40, friction = 30 } = options;
    this.input = checkName(input, "input");
    this.maxSpeed = checkNumber(maxSpeed, "maxSpeed", 1e12);
    this.acceleration = checkNumber(acceleration, "acceleration", Infinity);
    this.friction = checkNumber(friction, "friction", Infinity);
    Object.freeze(this);
  }
}

/** @type {typeof import("./tidelock.js").walk} */
export const walk = (options = {}) => new Walk(options);
