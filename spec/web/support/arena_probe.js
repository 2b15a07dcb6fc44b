// Runs in the arena's page before its own scripts. It notes what is drawn, holds frames and timers, and drops sends.
(() => {
  if (location.protocol === "about:") return;
  const KEPT_FRAMES = 600;
  const { requestAnimationFrame: nextFrame } = window;
  /** @type {(() => void)[] | undefined} */
  let held;
  /** @type {Record<string, { x: number, y: number }>} */
  let labels = {};
  let strokes = 0;
  const { send } = WebSocket.prototype;

  const probe = {
    /** @type {any} The page's main module. */
    page: undefined,
    /** @type {WebAssembly.Memory | undefined} */
    memory: undefined,
    /** @type {{ now: number, time: number, labels: typeof labels, strokes: number, newest: any, drawn: any }[]} */
    frames: [],
    /** @type {(name: string) => { x: number, y: number } | undefined} */
    label: (name) => probe.frames.at(-1)?.labels[name],
    /** @type {(id: string) => number} */
    figure: (id) => Number(document.getElementById(id)?.textContent),
    hold() {
      held = [];
    },
    release() {
      const calls = held ?? [];
      held = undefined;
      probe.frames = [];
      for (const call of calls) call();
    },
    /** Drops further sends, and gives the earlier ones time to leave. */
    async mute() {
      WebSocket.prototype.send = () => {};
      // A request waits on the same network process as they do.
      await fetch("/main.js", { cache: "no-store" });
    },
    unmute() {
      WebSocket.prototype.send = send;
    },
    /**
     * Runs the page's rules on the cases of arena_tape.lua, and gives what they did in Lua's terms.
     * @param {{ name: string, values: unknown[], answers: unknown[] }[]} cases
     */
    async replay(cases) {
      const { step, simulate } = await import(new URL("/movement.js", location.href).href);
      return cases.map(({ name, values, answers }) => {
        /** @type {unknown[][]} */
        const calls = [];
        /** @type {(target: object, method: string) => (...values: unknown[]) => unknown} */
        const get = (_, method) => (...values) => {
          calls.push([method.replace("setParent", "set_parent"), ...values.map((value) => value ?? false)]);
          return answers.shift() || undefined;
        };
        return { calls, result: (simulate[name] ?? step)(...values, new Proxy({}, { get })) };
      });
    },
    /**
     * How many of the canvas's pixels are bright in a square of 40 below a label, which is where its player stands.
     * @param {{ x: number, y: number }} label
     */
    brightPixels({ x, y }) {
      const pen = /** @type {CanvasRenderingContext2D} */ (document.querySelector("canvas")?.getContext("2d"));
      const { data } = pen.getImageData(x - 20, y + 14, 40, 40);
      return data.filter((red, at) => at % 4 === 0 && Math.max(red, data[at + 1], data[at + 2]) > 150).length;
    },
  };
  Object.assign(window, { probe });

  /** @type {(owner: any, name: string, make: (original: Function) => Function) => void} */
  const wrap = (owner, name, make) => (owner[name] = make(owner[name]));

  window.requestAnimationFrame = function request(callback) {
    return nextFrame((milliseconds) => {
      if (held) return void held.push(() => request(callback));
      [labels, strokes] = [{}, 0];
      const now = performance.now() / 1000;
      callback(milliseconds);
      const client = probe.page?.client;
      const { time, avatar } = client?.stats() ?? {};
      // One sample of each kind, and the page's own player.
      const samples = client?.entities("drawn").map((/** @type {number} */ id) => client.sample(id)) ?? [];
      const drawn = Object.fromEntries(
        samples.map((/** @type {any} */ sample) => [sample.id === avatar ? "own" : sample.kind, sample]),
      );
      probe.frames.push({ now, time, labels, strokes, drawn, newest: avatar && client.get(avatar) });
      if (probe.frames.length > KEPT_FRAMES) probe.frames.shift();
    });
  };

  for (const timer of ["setTimeout", "setInterval"]) {
    wrap(window, timer, (start) => (/** @type {() => void} */ callback, /** @type {number} */ delay) =>
      start(() => (held ? held.includes(callback) || held.push(callback) : callback()), delay),
    );
  }

  wrap(WebAssembly, "instantiate", (instantiate) => async (/** @type {unknown[]} */ ...values) => {
    const instance = await instantiate(...values);
    probe.memory = instance.exports.memory;
    return instance;
  });

  const { fillText, stroke } = CanvasRenderingContext2D.prototype;
  CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
    labels[text] = { x, y };
    fillText.call(this, text, x, y);
  };
  CanvasRenderingContext2D.prototype.stroke = function () {
    strokes++;
    Reflect.apply(stroke, this, []);
  };

  addEventListener("load", async () => (probe.page = await import(new URL("/main.js", location.href).href)));
})();
