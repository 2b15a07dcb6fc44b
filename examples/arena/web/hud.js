// What lies over the arena: the scoreboard, the kill feed and the chat.
import { byId, element, inputById, nameTag } from "./dom.js";

/** @typedef {import("./entities.js").Player} Player */

const FEED_LINES = 5;
const SCORE_ROWS = 8;
/** As in ../game.lua. */
const CHAT_BYTES = 200;

/** @type {(id: string, item: HTMLElement) => void} */
function addLine(id, item) {
  const list = byId(id);
  list.append(item);
  if (list.childElementCount > FEED_LINES) list.firstElementChild?.remove();
}

/** @type {(kill: Record<string, string>, ownName: string | undefined) => void} */
export function showKill({ killer, verb, victim }, ownName) {
  const item = element("li", nameTag(killer), ` ${verb} `, nameTag(victim));
  item.classList.toggle("own", killer === ownName || victim === ownName);
  addLine("kills", item);
  if (victim === ownName) byId("fallen").replaceChildren(verb === "shot" ? "Shot by " : "Blasted by ", nameTag(killer));
}

/** @type {(name: string, text: string) => void} */
export function showChat(name, text) {
  addLine("chat-lines", element("li", nameTag(name), " ", text));
}

let shownScores = "";

/** @param {Player[]} players */
export function showScores(players) {
  const hasFallen = players.some((player) => player.isOwn && player.health === 0);
  if (!hasFallen && !byId("fallen").hidden) byId("fallen").replaceChildren();
  byId("fallen").hidden = !hasFallen;

  const ranked = [...players].sort((a, b) => b.kills - a.kills).filter(({ isOwn }, rank) => isOwn || rank < SCORE_ROWS);
  const scores = JSON.stringify(ranked.map(({ name, kills, isOwn }) => [name, kills, isOwn]));
  if (scores === shownScores) return;
  shownScores = scores;
  const rows = ranked.map(({ name, kills, isOwn }) => {
    const row = element("tr", element("td", nameTag(name)), element("td", String(kills)));
    row.classList.toggle("own", isOwn);
    return row;
  });
  byId("score-rows").replaceChildren(...rows);
}

/** @param {(text: string) => boolean} say Returns whether the text was sent. If not, it stays in the box. */
export function listenToChat(say) {
  const box = inputById("chat-text");
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") box.blur();
    const isTaken = event.target instanceof Element && event.target.matches("button, input:not([type])");
    if (event.key !== "Enter" || isTaken) return;
    event.preventDefault();
    box.focus();
  });
  box.addEventListener("input", () => {
    const excess = new TextEncoder().encode(box.value).length - CHAT_BYTES;
    box.setCustomValidity(excess > 0 ? `This is ${excess} bytes too long.` : "");
  });
  byId("chat").addEventListener("submit", (event) => {
    event.preventDefault();
    const text = box.value.trim();
    if (text && !say(text)) return;
    box.value = "";
    box.blur();
  });
}
