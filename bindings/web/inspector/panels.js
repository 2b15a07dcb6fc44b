// The header and the panels beside the map.
import { byId, duration, make, percent, rate, rounded, span, swatch, tierColour } from "./text.js";

/**
 * @typedef {import("./feed.js").Status} Status
 * @typedef {import("./feed.js").View} View
 */

/** @param {number} count @param {string} one @param {string} many */
const counted = (count, one, many) => [make("b", count.toLocaleString("en")), ` ${count === 1 ? one : many}`];

/** @param {string} path */
const fileName = (path) => path.replace(/^.*\//, "");

/** @param {number} share @param {string} colour @param {number} bytes */
function bytesCells(share, colour, bytes) {
  const fill = make("div");
  Object.assign(fill.style, { width: percent(share || 0), background: colour });
  return [make("td", make("div.bar", fill)), make("td.rate", rate(bytes))];
}

/** Leaves an element alone while its text is unchanged, so that its text can be selected.
 * @param {string} id @param {(Node | string)[]} children */
function show(id, ...children) {
  if (make("div", ...children).textContent !== byId(id).textContent) byId(id).replaceChildren(...children);
}

/** @param {Status} status @param {number} clients */
export function showHeader({ policy, version, error, entities, tickRate }, clients) {
  const named = policy ? [make("b", fileName(policy)), " version ", make("b", String(version))] : [];
  show("policy", ...(policy ? named : ["No policy: everything is sent exactly"]));
  byId("policy").title = policy ?? "";
  show("counts", ...counted(entities, "entity", "entities"), " · ", ...counted(clients, "client", "clients"), " · ",
    ...counted(tickRate, "tick a second", "ticks a second"));
  byId("error").hidden = !error;
  show("error-title", `The policy's last error. Version ${version} is in force.`);
  show("error-text", error ?? "");
}

/** @param {View} view */
export function showClient({ client, seen, rtt, loss, budget }) {
  const facts = ["sees ", make("b", seen.length.toLocaleString("en")), " · round trip ", make("b", duration(rtt)),
    " · loss ", make("b", percent(loss)), ...(budget ? [" · budget ", make("b", rate(budget))] : [])];
  show("client-facts", ...(client ? facts : []));
}

/** @param {import("./feed.js").Tier[]} tiers @param {View | undefined} view */
export function showTiers(tiers, view) {
  const total = tiers.reduce((sum, { bytes }) => sum + bytes, 0);
  const rows = tiers.flatMap((tier, index) => {
    const seen = view?.seen.filter((entity) => entity.tier === index) ?? [];
    if (tier.fallback && !tier.bytes && !seen.length && tiers.length > 1) return [];
    const worst = seen.reduce((most, { error }) => Math.max(most, error), 0);
    const name = make("td", swatch(tierColour(index)), tier.name, make("small", ` ${rounded(tier.rate)} Hz`));
    name.title = tier.name;
    return make("tr", name, make("td", String(seen.length)), make("td", seen.length ? worst.toFixed(2) : "–"),
      ...bytesCells(tier.bytes / total, tierColour(index), tier.bytes));
  });
  show("tiers", ...rows);
}

/**
 * The samples give the shares, and the host's own count gives the whole.
 * @param {import("./feed.js").Kind[]} kinds @param {number[][]} samples @param {number} stateBytes
 */
export function showFields(kinds, samples, stateBytes) {
  const sum = (/** @type {number[][]} */ some) => some.reduce((total, [, , bits]) => total + bits, 0);
  const total = sum(samples);
  /** @param {string} tag @param {string} name @param {number} bits @param {string} colour */
  const row = (tag, name, bits, colour) =>
    make(tag, make("td", name), ...bytesCells(bits / total, colour, (stateBytes * bits) / total));
  const rows = kinds
    .map((kind, index) => ({ kind, own: samples.filter(([of]) => of === index).sort((a, b) => b[2] - a[2]) }))
    .filter(({ own }) => own.length)
    .sort((a, b) => sum(b.own) - sum(a.own))
    .flatMap(({ kind, own }) => [
      row("tr", kind.name, sum(own), "#8fd0ff"),
      ...own.map(([, field, bits]) => row("tr.field", kind.fields[field] ?? "(headers)", bits, "#7c8aa3")),
    ]);
  show("fields", ...(rows.length ? rows : [make("tr", make("td.quiet", "No updates sampled lately."))]));
}

/**
 * @param {import("./feed.js").Kind[]} kinds @param {import("./feed.js").Tier[]} tiers @param {View} view
 * @param {number[][]} corrections
 */
export function showPrediction(kinds, tiers, { seen }, corrections) {
  const predicted = seen.filter(({ tier }) => tiers[tier]?.predicted);
  const rows = kinds.flatMap(({ name, fields }, index) => {
    const count = predicted.filter(({ kind }) => kind === index).length;
    const own = corrections.filter(([kind]) => kind === index).sort((a, b) => b[2] - a[2]);
    const corrected = own.map(([, field, times]) =>
      make("tr.field", make("td", fields[field]), make("td", `corrected ${times.toLocaleString("en")}×`)));
    return count || own.length ? [make("tr", make("td", name), make("td", `${count} predicted`)), ...corrected] : [];
  });
  byId("prediction-card").hidden = !tiers.some((tier) => tier.predicted);
  show("prediction", ...(rows.length ? rows : [make("tr", make("td.quiet", "This client predicts nothing."))]));
}

/** @param {Status} status @param {number} now the host's time */
export function showWrites({ refusals, conflicts, decisions }, now) {
  const rows = Object.entries(refusals)
    .map(([code, count]) => ({ name: `Refused: ${code}`, count }))
    .concat({ name: "Conflicts decided", count: conflicts })
    .filter(({ count }) => count)
    .map(({ name, count }) => make("tr", make("td", name), make("td", count.toLocaleString("en"))));
  show("writes", ...(rows.length ? rows : [make("tr", make("td.quiet", "None so far."))]));
  const who = (/** @type {number} */ id) => (id ? `client ${id}` : "the host");
  show("decisions", ...decisions.map(({ entity, field, strategy, outcome, heldBy, writtenBy, time }) =>
    make("li", make("b", `${field} of ${entity}`), `: ${who(writtenBy)} wrote over ${who(heldBy)}; the value was `,
      `${outcome} by ${strategy}, ${span(Math.max(now - time, 0))} ago`)));
}

/** Shows a file and line of the policy as code, without the folder. @param {string} line */
function sentence(line) {
  const parts = line.split(/(?<=\()([^()]+:\d+)(?=\))/);
  return make("p", ...parts.map((part, index) =>
    index % 2 ? Object.assign(make("code", fileName(part)), { title: part }) : part));
}

/** @param {import("./feed.js").Explanation | undefined} explanation @param {View | undefined} view */
export function showExplanation(explanation, view) {
  if (!explanation) {
    const hint = "Click any dot on the map, even a grey one, to learn what this client is sent of it, and why.";
    return show("explanation", make("p.quiet", hint));
  }
  const { text, failure, entity, client } = explanation;
  const seen = view?.seen.find(({ id, x }) => String(id) === entity && !Number.isNaN(x));
  const lines = (text ?? (client ? failure : "No client is connected, so nothing is sent.") ?? "").split("\n");
  if (seen?.isDrawn) lines.push(`It is drawn ${seen.error.toFixed(2)} from its true position.`);
  show("explanation", ...lines.map(sentence));
}
