// Draws the charts of a report, in which this file is inlined after Chart.js. page.lua puts each chart's points in its
// canvas's `data-lines`.

/** @typedef {{ x: number, y?: number }} Point without a y, the line breaks */

/** A chart is logarithmic if its highest point is this many times some line's median, which would be pressed flat. */
const LOGARITHMIC_RATIO = 20;

const ChartJs = /** @type {any} */ (globalThis).Chart;
const policies = [...document.querySelectorAll(".cards h2")].map((heading) => heading.textContent);

/** @param {number} value */
const format = (value) =>
  value.toLocaleString("en", value < 99.95 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });

/** @param {Point[][]} lines */
function valueAxis(lines) {
  const sorted = lines.map((line) => line.flatMap(({ y }) => y ?? []).sort((a, b) => a - b)).filter((ys) => ys.length);
  const median = Math.min(...sorted.map((ys) => ys[(ys.length - 1) >> 1]));
  const highest = Math.max(...sorted.map((ys) => ys[ys.length - 1]));
  const linear = { min: 0, ticks: { maxTicksLimit: 6, callback: format } };
  if (!(median > 0 && highest > LOGARITHMIC_RATIO * median)) return linear;
  const [first, last] = [Math.floor(Math.log10(median / 3)), Math.ceil(Math.log10(highest))];
  const powers = Array.from({ length: last - first + 1 }, (_, index) => ({ value: 10 ** (first + index) }));
  return {
    type: "logarithmic",
    min: 10 ** first,
    max: 10 ** last,
    title: { display: true, text: "log scale" },
    ticks: { callback: format },
    afterBuildTicks: (/** @type {{ ticks: object[] }} */ axis) => (axis.ticks = powers),
  };
}

/** @param {HTMLCanvasElement} canvas */
function draw(canvas) {
  /** @type {{ colour: string, points?: Point[] }[]} */
  const lines = JSON.parse(canvas.dataset.lines ?? "");
  const y = valueAxis(lines.map(({ points = [] }) => points));
  const datasets = lines.map(({ colour, points = [] }, index) => ({
    label: policies[index],
    // A logarithmic axis has no place for 0, so what is below the axis is drawn on it.
    data: points.map((point) => ({ x: point.x, y: Math.max(point.y ?? NaN, y.min), value: point.y })),
    borderColor: colour,
    backgroundColor: colour,
    pointRadius: points.map((_, at) => ((points[at - 1]?.y ?? points[at + 1]?.y) === undefined ? 1.5 : 0)),
  }));
  const x = {
    type: "linear",
    title: { display: true, text: canvas.dataset.x },
    grid: { display: false },
    ticks: { maxTicksLimit: 7, maxRotation: 0 },
  };
  const label = (/** @type {any} */ { dataset, raw }) => `${dataset.label}: ${format(raw.value ?? NaN)}`;
  new ChartJs(canvas, {
    type: "line",
    data: { datasets },
    options: {
      animation: false,
      locale: "en",
      maintainAspectRatio: false,
      elements: { line: { borderWidth: 1.6, borderJoinStyle: "round" } },
      interaction: { mode: "index", intersect: false },
      plugins: { legend: { display: false }, tooltip: { callbacks: { label } } },
      scales: { x, y },
    },
  });
}

Object.assign(ChartJs.defaults, { color: "#5a6472", borderColor: "#e6e9ed" });
Object.assign(ChartJs.defaults.font, { family: "system-ui, sans-serif", size: 11 });
document.querySelectorAll("canvas").forEach(draw);
