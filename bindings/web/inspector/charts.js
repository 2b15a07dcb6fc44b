// The row of charts, drawn by Chart.js. They share a time axis, and pointing at one reads them all at that time.
import { HISTORY } from "./feed.js";
import { duration, make, percent, rate, roundUp, span, swatch } from "./text.js";

/** @typedef {import("./feed.js").Reload} Reload */

/** Undefined in a build without Chart.js. */
const ChartJs = /** @type {any} */ (globalThis).Chart;

const ROWS_KEPT = 600;
const SHORTEST_SECONDS = 20;
const COLOURS = ["#8fd0ff", "#7c8aa3"];
const LETTER_PIXELS = 7;

/** A chart's value axis reaches at least to `floor`. */
const CHARTS = [
  { title: "Bytes sent", format: rate, floor: 100, series: { all: HISTORY.wire, state: HISTORY.state } },
  { title: "Tick time", format: duration, floor: 1e-5, series: { mean: HISTORY.tick, worst: HISTORY.tickMost } },
  { title: "Lua time a tick", format: duration, floor: 1e-5, series: { policy: HISTORY.policy, game: HISTORY.game } },
  { title: "Round trip", format: duration, floor: 1e-3, series: { mean: HISTORY.rtt, worst: HISTORY.rttMost } },
  { title: "Loss", format: percent, floor: 0.01, series: { mean: HISTORY.loss, worst: HISTORY.lossMost } },
];

/**
 * A linear axis whose ticks are given, each with its label and the colour of its line across the chart.
 * @param {number} min @param {number} max @param {{ value: number, text: string, colour: string }[]} marks
 * @param {{ ticks?: object, grid?: object, [option: string]: unknown }} options
 */
const axis = (min, max, marks, { ticks, grid, ...options }) => ({
  type: "linear", min, max, ...options,
  afterBuildTicks: (/** @type {any} */ scale) => (scale.ticks = marks.map(({ value }) => ({ value }))),
  ticks: { autoSkip: false, maxRotation: 0, padding: 2, ...ticks,
    callback: (/** @type {number} */ _, /** @type {number} */ index) => marks[index].text },
  grid: { drawBorder: false, drawTicks: false, color: marks.map(({ colour }) => colour), ...grid },
});

/** Labels come and go along a time axis, which must not move the chart. @param {object} scale */
const afterFit = (scale) => Object.assign(scale, { height: 17, paddingLeft: 0, paddingRight: 0 });

/**
 * Marks for the policy's versions. A label ends at its line, and is left out where there is no room for it.
 * @param {Reload[]} reloads
 * @param {number} freeFrom the time at which the value axis's label ends
 * @param {number} letter a letter's width, in seconds
 */
function versionMarks(reloads, freeFrom, letter) {
  let freeUntil = Infinity;
  return [...reloads].reverse().map(({ time, version, rollback }) => {
    const text = `${rollback ? "back to " : ""}v${version}`;
    const left = time - (text.length + 1) * letter;
    const fits = left >= freeFrom && time <= freeUntil;
    if (fits) freeUntil = left;
    return { value: time, text: fits ? text : "", colour: rollback ? "#ff8f8f" : "#d9b8ff" };
  }).reverse();
}

export class Charts {
  /** @type {number[][]} A row for each second, with the columns of HISTORY. */
  history = [];
  /** @type {Reload[]} */
  #reloads = [];
  /** @type {number | undefined} How far across the pointer is, from 0 to 1. */
  #pointer;
  #cards;

  /** @param {HTMLElement} parent */
  constructor(parent) {
    this.#cards = CHARTS.map((about) => {
      const readings = make("p.readings");
      const card = parent.appendChild(make("section.card", make("h2", about.title), readings));
      return { ...about, readings, chart: ChartJs && this.#addChart(card) };
    });
    if (!ChartJs) parent.after(make("p.note", "There are no charts, as Tidelock was built without Chart.js."));
  }

  /** @param {number[][]} rows @param {Reload[]} reloads */
  add(rows, reloads) {
    this.history = this.history.concat(rows).slice(-ROWS_KEPT);
    this.#reloads = this.#reloads.concat(reloads).slice(-ROWS_KEPT);
    this.#draw(this.#pointer);
  }

  clear() {
    this.history = [];
    this.#reloads = [];
  }

  /** @param {HTMLElement} card */
  #addChart(card) {
    const canvas = Object.assign(make("canvas"), { role: "img" });
    card.append(make("div.frame", canvas));
    Object.assign(ChartJs.defaults, { color: "#97a3b6" }).font = { family: "system-ui, sans-serif", size: 11 };
    const chart = new ChartJs(canvas, {
      type: "line",
      data: { datasets: COLOURS.map((borderColor, index) => ({ borderColor, borderWidth: index ? 1.25 : 2 })) },
      options: { animation: false, events: [], maintainAspectRatio: false, parsing: false, pointRadius: 0,
        borderJoinStyle: "round", clip: 2, layout: { autoPadding: false, padding: { right: 1 } },
        plugins: { legend: false } },
    });
    canvas.onpointermove = ({ offsetX }) =>
      this.#draw(Math.min(Math.max((offsetX - chart.chartArea.left) / chart.chartArea.width, 0), 1));
    canvas.onpointerleave = () => this.#draw(undefined);
    return chart;
  }

  /** @param {number | undefined} pointer */
  #draw(pointer) {
    this.#pointer = pointer;
    if (!this.history.length) return;
    const end = this.history[this.history.length - 1][HISTORY.time];
    const seconds = Math.max(end - this.history[0][HISTORY.time], SHORTEST_SECONDS);
    const start = end - seconds;
    const pointed = start + seconds * (pointer ?? 1);
    const read = this.history.find((row) => row[HISTORY.time] >= pointed - 0.5) ?? this.history[0];
    const readTime = read[HISTORY.time];
    const reloads = this.#reloads.filter(({ time }) => time >= start && time <= end);
    const times = [
      { value: start, text: `${span(seconds)} ago`, colour: "transparent" },
      { value: readTime, text: "", colour: pointer === undefined ? "transparent" : "#97a3b6" },
      { value: end, text: readTime === end ? "now" : `reading ${span(end - readTime)} ago`, colour: "transparent" },
    ];
    for (const { title, format, floor, series, readings, chart } of this.#cards) {
      readings.replaceChildren(...Object.entries(series).map(([name, column], index) =>
        make("span", swatch(COLOURS[index]), `${name} `, make("b", read[column] < 0 ? "–" : format(read[column])))));
      if (!chart) continue;
      const columns = Object.values(series);
      columns.forEach((column, index) => (chart.data.datasets[index].data =
        this.history.map((row) => ({ x: row[HISTORY.time], y: row[column] < 0 ? NaN : row[column] }))));
      const top = roundUp(Math.max(floor, ...this.history.flatMap((row) => columns.map((column) => row[column]))));
      const levels = ["", "", format(top)].map((text, at) => ({ value: (top * at) / 2, text, colour: "#283142" }));
      const letter = (LETTER_PIXELS * seconds) / chart.width;
      const versions = versionMarks(reloads, start + format(top).length * letter, letter);
      chart.options.scales = {
        x: axis(start, end, times, { afterFit, ticks: { align: "inner" } }),
        y: axis(0, top, levels, { ticks: { mirror: true, labelOffset: -8, padding: 0 } }),
        versions: axis(start, end, versions, { afterFit, axis: "x", position: "top", grid: { borderDash: [3, 2] },
          ticks: { align: "end", color: versions.map(({ colour }) => colour) } }),
      };
      chart.update();
      chart.canvas.ariaLabel = `${title}. Reloads: ${reloads.map(({ version }) => `v${version}`).join(", ") || "none"}`;
    }
  }
}
