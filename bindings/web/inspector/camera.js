// Which part of the world the map shows, and the dragging and scrolling that change it. North is up.

const CLICK_PIXELS = 4;

export class Camera {
  x = 0;
  y = 0;
  /** Pixels to a unit of the world. */
  scale = 2;
  #canvas;

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {{ pan: () => void, zoom: () => void, click: (x: number, y: number) => void }} on
   */
  constructor(canvas, on) {
    this.#canvas = canvas;
    /** @type {{ x: number, y: number, isDrag: boolean } | undefined} */
    let press;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      press = { x: event.offsetX, y: event.offsetY, isDrag: false };
    };
    canvas.onpointermove = ({ offsetX: x, offsetY: y }) => {
      if (!press || (!press.isDrag && Math.hypot(x - press.x, y - press.y) < CLICK_PIXELS)) return;
      this.x -= (x - press.x) / this.scale;
      this.y += (y - press.y) / this.scale;
      press = { x, y, isDrag: true };
      on.pan();
    };
    canvas.onpointerup = (event) => {
      if (press && !press.isDrag) on.click(event.offsetX, event.offsetY);
      press = undefined;
    };
    canvas.onpointercancel = () => (press = undefined);
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
      const scale = Math.min(Math.max(this.scale * Math.exp(-pixels / 500), 1e-6), 1e5);
      this.x += (event.offsetX - canvas.clientWidth / 2) * (1 / this.scale - 1 / scale);
      this.y -= (event.offsetY - canvas.clientHeight / 2) * (1 / this.scale - 1 / scale);
      this.scale = scale;
      on.zoom();
    }, { passive: false });
  }

  /** @param {number[]} box left, bottom, right and top */
  fit([left, bottom, right, top]) {
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    this.x = (left + right) / 2;
    this.y = (bottom + top) / 2;
    this.scale = 0.9 * Math.min(width / Math.max(right - left, 10), height / Math.max(top - bottom, 10)) || 1;
  }

  /** What is on screen, or with a larger `extent` that many times as much each way. */
  box(extent = 1) {
    const across = (extent * this.#canvas.clientWidth) / 2 / this.scale;
    const down = (extent * this.#canvas.clientHeight) / 2 / this.scale;
    return [this.x - across, this.y - down, this.x + across, this.y + down];
  }

  /** Functions from the world's x and y to the screen's. */
  projection() {
    const [left, , , top] = this.box();
    return {
      screenX: (/** @type {number} */ x) => (x - left) * this.scale,
      screenY: (/** @type {number} */ y) => (top - y) * this.scale,
    };
  }
}
