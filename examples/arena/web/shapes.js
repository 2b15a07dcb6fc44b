// The few shapes that everything is drawn with.

/**
 * @typedef {CanvasRenderingContext2D} Pen
 * @typedef {string | CanvasGradient} Paint
 */

/** @type {(pen: Pen, colour: Paint, x: number, y: number, radius: number) => void} */
export function disc(pen, colour, x, y, radius) {
  pen.fillStyle = colour;
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fill();
}

/** @type {(pen: Pen, colour: string, width: number, x: number, y: number, radius: number, share?: number) => void} */
export function ring(pen, colour, width, x, y, radius, share = 1) {
  pen.strokeStyle = colour;
  pen.lineWidth = width;
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI * share);
  pen.stroke();
}

/**
 * A line with round ends.
 * @type {(pen: Pen, colour: Paint, width: number, x: number, y: number, toX: number, toY: number) => void}
 */
export function line(pen, colour, width, x, y, toX, toY) {
  pen.strokeStyle = colour;
  pen.lineWidth = width;
  pen.lineCap = "round";
  pen.beginPath();
  pen.moveTo(x, y);
  pen.lineTo(toX, toY);
  pen.stroke();
}

/** @type {(pen: Pen, colour: string, strength: number, x: number, y: number, radius: number) => void} */
export function glow(pen, colour, strength, x, y, radius) {
  pen.save();
  const light = pen.createRadialGradient(x, y, 0, x, y, radius);
  light.addColorStop(0, colour);
  light.addColorStop(1, "#000");
  pen.globalCompositeOperation = "lighter";
  pen.globalAlpha *= strength;
  disc(pen, light, x, y, radius);
  pen.restore();
}
