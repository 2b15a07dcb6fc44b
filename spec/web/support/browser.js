// Drives headless Chromium for browser.lua: a line of JSON comes in for each request, and one goes out in answer.
import { accessSync, constants, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import process from "node:process";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

/** With these Chromium asks nothing of any machine but this one. */
const OFFLINE_FLAGS = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-quic",
  "--disable-sync",
  "--no-first-run",
  "--no-proxy-server",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE ::1, EXCLUDE localhost",
];

function findChromium() {
  for (const folder of (process.env.PATH ?? "").split(delimiter)) {
    try {
      accessSync(join(folder, "chromium"), constants.X_OK);
      return join(folder, "chromium");
    } catch {
      // It may be in a later folder.
    }
  }
  throw new Error("there is no chromium on the PATH");
}

const browser = await chromium.launch({ executablePath: findChromium(), args: ["--disable-gpu", ...OFFLINE_FLAGS] });
/** @type {{ page: import("playwright-core").Page, problems: string[] }[]} */
const tabs = [];

/** @type {Record<string, (request: any) => unknown>} */
const verbs = {
  async open({ url, width, height, scripts }) {
    const page = await browser.newPage({ viewport: { width, height } });
    /** @type {string[]} */
    const problems = [];
    page.on("pageerror", (error) => problems.push(String(error.stack)));
    page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
    for (const path of scripts) await page.addInitScript({ path });
    await page.goto(url);
    return tabs.push({ page, problems }) - 1;
  },
  async call({ tab, method, values }) {
    const page = /** @type {any} */ (tabs[tab].page);
    const [first, second] = method.split(".");
    return second ? page[first][second](...values) : page[first](...values);
  },
  async heap({ tab }) {
    const { page } = tabs[tab];
    const session = await page.context().newCDPSession(page);
    await session.send("HeapProfiler.collectGarbage");
    const { usedSize, backingStorageSize } = await session.send("Runtime.getHeapUsage");
    await session.detach();
    return usedSize + (backingStorageSize ?? 0);
  },
  problems: ({ tab }) => tabs[tab].problems,
};

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  if (request.verb === "quit") break;
  try {
    const value = await verbs[request.verb](request);
    // A screenshot's bytes are wanted in its file, not in the answer.
    process.stdout.write(`${JSON.stringify(value instanceof Uint8Array ? {} : { value })}\n`);
  } catch (error) {
    process.stdout.write(`${JSON.stringify({ error: String(error) })}\n`);
  }
  if (request.done) writeFileSync(request.done, "");
}
await browser.close();
process.exit();
