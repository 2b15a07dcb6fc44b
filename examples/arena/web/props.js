// Draws the platform, the crate and the grenades, in metres.
import { CRATE_SIDE, PLATFORM_RADIUS } from "./movement.js";
import { disc, glow, line, ring } from "./shapes.js";

/**
 * @typedef {import("./entities.js").Prop} Prop
 * @typedef {CanvasRenderingContext2D} Pen
 */

const SECTORS = 12;
const AMBER = "#ffb648";

/** @type {Record<string, (pen: Pen, prop: Prop) => void>} Each draws around the origin. */
const PAINTERS = {
  platform(pen, { facing }) {
    const rim = PLATFORM_RADIUS;
    disc(pen, "#050912", 0, 0, rim + 0.25);
    ring(pen, "#4fe3d055", 0.05, 0, 0, rim + 0.25);
    pen.rotate(facing);
    for (let sector = 0; sector < SECTORS; sector++) {
      pen.fillStyle = sector % 2 ? "#1b2c49" : "#203455";
      pen.beginPath();
      pen.moveTo(0, 0);
      pen.arc(0, 0, rim, 0, (2 * Math.PI) / SECTORS);
      pen.fill();
      line(pen, "#111c32", 0.05, 0, 0, rim, 0);
      pen.rotate(Math.PI / SECTORS);
      if (sector % 2) for (const side of [-0.4, 0.4]) line(pen, "#3a7f93", 0.14, 3.4, 0.25, 3.4 + side, -0.2);
      pen.rotate(Math.PI / SECTORS);
    }
    ring(pen, "#111c32", 0.5, 0, 0, rim - 0.25);
    pen.lineCap = "butt";
    pen.setLineDash([(Math.PI * (rim - 0.25)) / 24]);
    ring(pen, "#b98a3c", 0.2, 0, 0, rim - 0.25);
    pen.setLineDash([]);
    disc(pen, "#111c32", 0, 0, 1.2);
    ring(pen, "#3a7f93", 0.08, 0, 0, 0.9);
    glow(pen, "#4fe3d0", 0.3, 0, 0, 1.1);
  },
  crate(pen, { facing }) {
    /** @type {(colour: string, side: number) => void} */
    const square = (colour, side) => {
      pen.fillStyle = colour;
      pen.fillRect(-side / 2, -side / 2, side, side);
    };
    const inner = CRATE_SIDE / 2 - 0.25;
    pen.rotate(facing);
    square("#0005", CRATE_SIDE + 0.25);
    square("#060a13", CRATE_SIDE + 0.08);
    square("#c98d4b", CRATE_SIDE);
    square("#7d5229", 2 * inner + 0.1);
    for (const y of [-0.35, 0, 0.35]) line(pen, "#5c3a1b", 0.04, -inner, y, inner, y);
    for (const side of [-inner, inner]) line(pen, "#b57b3e", 0.2, -inner, side, inner, -side);
    const bolts = [-inner - 0.13, inner + 0.13];
    for (const x of bolts) for (const y of bolts) disc(pen, "#4a2f16", x, y, 0.05);
  },
  // Height shows as size, and as the distance from its shadow.
  grenade(pen, { z }) {
    const [lift, radius] = [0.3 * z, 0.2 + 0.04 * z];
    disc(pen, "#0007", 0, 0, 0.2);
    glow(pen, AMBER, 0.55, 0, lift, 3.5 * radius);
    disc(pen, "#1a1208", 0, lift, radius);
    ring(pen, AMBER, 0.06, 0, lift, radius);
    disc(pen, "#fff1d0", 0, lift, 0.35 * radius);
  },
};

/** @type {(pen: Pen, props: Prop[], kind: string) => void} */
export function drawProps(pen, props, kind) {
  for (const prop of props.filter((each) => each.kind === kind)) {
    pen.save();
    pen.translate(prop.x, prop.y);
    PAINTERS[kind](pen, prop);
    pen.restore();
  }
}
