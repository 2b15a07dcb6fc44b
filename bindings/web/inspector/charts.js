// The row of charts. They share one stretch of time, and the pointer reads all of them at one moment.
import { MOMENT } from "./feed.js";
import { duration, freshPen, make, percent, rate, roundUp, span, swatch } from "./text.js";

const MOMENTS_KEPT = 600;
const SHORTEST_SECONDS = 20;
const COLOURS = ["#8fd0ff", "#7c8aa3"];
const [TOP, BOTTOM] = [14, 15];

/** `floor` is the least top of the axis. */
const CHARTS = [
  { title: "Bytes sent", format: rate, floor: 100, series: { all: MOMENT.wire, state: MOMENT.state } },
  { title: "Tick time", format: duration, floor: 1e-5, series: { mean: MOMENT.tick, worst: MOMENT.tickMost } },
  { title: "Lua time a tick", format: duration, floor: 1e-5, series: { policy: MOMENT.policy, game: MOMENT.game } },
  { title: "Round trip", format: duration, floor: 1e-3, series: { mean: MOMENT.rtt, worst: MOMENT.rttMost } },
  { title: "Loss", format: percent, floor: 0.01, series: { mean: MOMENT.loss, worst: MOMENT.lossMost } },
];

export class Charts {
  /** @type {number[][]} */
  moments = [];
  /** @type {import("./feed.js").Mark[]} */
  marks = [];
  /** @type {number | undefined} How far across the pointer is, from 0 to 1. */
  #pointer;
  #cards;

  /** @param {HTMLElement} parent */
  constructor(parent) {
    this.#cards = CHARTS.map((chart) => {
      const [canvas, readings] = [document.createElement("canvas"), make("p.readings")];
      canvas.role = "img";
      canvas.onpointermove = (event) => this.#point(event.offsetX / canvas.clientWidth);
      canvas.onpointerleave = () => this.#point(undefined);
      parent.append(make("section.card", make("h2", chart.title), readings, make("div.frame", canvas)));
      return { ...chart, canvas, readings };
    });
    new ResizeObserver(() => this.#draw()).observe(parent);
  }

  /** @param {number[][]} moments @param {import("./feed.js").Mark[]} marks */
  add(moments, marks) {
    this.moments = this.moments.concat(moments).slice(-MOMENTS_KEPT);
    this.marks = this.marks.concat(marks).slice(-MOMENTS_KEPT);
    this.#draw();
  }

  clear() {
    this.moments = [];
    this.marks = [];
  }

  /** @param {number | undefined} share */
  #point(share) {
    this.#pointer = share;
    this.#draw();
  }

  #draw() {
    if (!this.moments.length) return;
    const end = this.moments[this.moments.length - 1][MOMENT.time];
    const seconds = Math.max(end - this.moments[0][MOMENT.time], SHORTEST_SECONDS);
    const time = end - seconds * (1 - (this.#pointer ?? 1));
    const read = this.moments.find((moment) => moment[MOMENT.time] >= time - 0.5) ?? this.moments[0];
    for (const card of this.#cards) {
      const series = Object.entries(card.series);
      const reading = (/** @type {number} */ column) => (read[column] < 0 ? "–" : card.format(read[column]));
      card.readings.replaceChildren(...series.map(([name, column], index) =>
        make("span", swatch(COLOURS[index]), `${name} `, make("b", reading(column)))));
      this.#plot(card, end, seconds, read[MOMENT.time]);
    }
  }

  /**
   * @param {(typeof CHARTS)[number] & { canvas: HTMLCanvasElement }} card
   * @param {number} end @param {number} seconds @param {number} readTime
   */
  #plot({ canvas, series, format, floor, title }, end, seconds, readTime) {
    const { pen, width, height } = freshPen(canvas);
    const columns = Object.values(series);
    const top = roundUp(Math.max(floor, ...this.moments.flatMap((moment) => columns.map((column) => moment[column]))));
    const x = (/** @type {number} */ time) => (width - 1) * (1 - (end - time) / seconds);
    const y = (/** @type {number} */ value) => height - BOTTOM - ((height - TOP - BOTTOM) * value) / top;
    pen.fillStyle = "#283142";
    for (const share of [0, 0.5, 1]) pen.fillRect(0, Math.round(y(top * share)), width, 1);
    Object.assign(pen, { fillStyle: "#97a3b6", textAlign: "left" }).fillText(format(top), 0, TOP - 4);
    pen.fillText(`${span(seconds)} ago`, 0, height - 2);
    pen.textAlign = "right";
    pen.fillText(readTime === end ? "now" : `reading ${span(end - readTime)} ago`, width, height - 2);
    if (this.#pointer !== undefined) pen.fillRect(Math.round(x(readTime)), TOP, 1, y(0) - TOP);

    const marks = this.marks.filter(({ time }) => time >= end - seconds && time <= end);
    let freeUntil = width;
    for (const { time, version, rollback } of marks.reverse()) {
      pen.fillStyle = rollback ? "#ff8f8f" : "#d9b8ff";
      for (let at = TOP; at < y(0); at += 5) pen.fillRect(Math.round(x(time)), at, 1, 3);
      const text = `${rollback ? "back to " : ""}v${version}`;
      const left = Math.min(x(time) + 8, width) - pen.measureText(text).width;
      if (x(time) > freeUntil || left < pen.measureText(format(top)).width + 4) continue;
      pen.fillText(text, Math.min(x(time) + 8, width), TOP - 4);
      freeUntil = left - 10;
    }
    canvas.ariaLabel = `${title}. Reloads: ${marks.reverse().map(({ version }) => `v${version}`).join(", ") || "none"}`;

    for (const index of [1, 0]) {
      pen.beginPath();
      let isJoined = false;
      for (const { [MOMENT.time]: time, [columns[index]]: value } of this.moments) {
        if (value >= 0) pen[isJoined ? "lineTo" : "moveTo"](x(time), y(value));
        isJoined = value >= 0;
      }
      Object.assign(pen, { strokeStyle: COLOURS[index], lineWidth: index ? 1.25 : 2, lineJoin: "round" }).stroke();
    }
  }
}
