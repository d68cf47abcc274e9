// Each shortcut presses a button or follows a link that is on the page anyway.

import { menuAction, openMenu } from "./menus.js";
import { firstPresent, gap, hasSelection } from "./redraw.js";

const SETTING = "messages-shortcuts";
const dialog = document.getElementById("shortcuts");
const inUse = document.getElementById("use-shortcuts");

const find = (selector) => document.querySelector(selector);
const current = () => document.activeElement.closest(".item");
// The selection if there is one, and otherwise the item that has the focus.
const tools = () => (hasSelection() ? find(".for-selection") : current()?.querySelector(".tools"));
const press = (verb) => () => tools()?.querySelector(`[value^="${verb}:"]`)?.click();
const click = (selector) => () => find(selector)?.click();

function move(step) {
  const items = [...document.querySelectorAll(".item")];
  const besideGap = gap && firstPresent(step > 0 ? [...gap.after, ...gap.before] : [...gap.before, ...gap.after]);
  const next = current() ? items[items.indexOf(current()) + step] : (besideGap ?? items[0]);
  next?.focus();
}

function open() {
  const item = current();
  (item?.querySelector(".entries > summary") ?? item?.querySelector("h3 a, .rest > summary"))?.click();
}

function snooze() {
  const menu = tools()?.querySelector(".menu");
  if (menu) openMenu(menu);
}

const shortcuts = new Map(
  Object.entries({
    j: () => move(1),
    k: () => move(-1),
    o: open,
    x: () => current()?.querySelector(".pick input").click(),
    a: click("#pick-all"),
    r: press("read"),
    u: press("unread"),
    e: press("archive"),
    i: press("restore"),
    s: snooze,
    m: () => find(`[value="read:${hasSelection() || gap?.hadSelection ? "selected" : "all"}"]`)?.click(),
    z: click('[value^="undo:"]'),
    1: click("#status-unread"),
    2: click("#status-all"),
    3: click("#status-snoozed"),
    4: click("#status-archived"),
    "/": () => find("#search").select(),
    "?": () => dialog.showModal(),
  }),
);

function actionFor(key) {
  const focused = document.activeElement;
  const menu = find(".menu[open]");
  if (dialog.open) return undefined;
  if (menu) return menuAction(menu, key);
  if (focused.id === "search") return key === "Escape" ? () => find("#content").focus() : undefined;
  if (key === "Enter" && focused.matches(".item")) return open;
  return inUse.checked ? shortcuts.get(key) : undefined;
}

// A key acts on the page as the keys before it leave it, so it waits while an edit is on its way to the server.
const waiting = [];
let editsUnderWay = 0;

export const areKeysWaiting = () => waiting.length > 0;

function replay(key) {
  const action = actionFor(key);
  const search = find("#search");
  if (action) action();
  else if (document.activeElement === search) {
    if (key === "Enter") search.form.requestSubmit();
    else if (key === "Backspace") search.value = search.value.slice(0, -1);
    else if (key.length === 1) search.setRangeText(key, search.selectionStart, search.selectionEnd, "end");
  }
}

// Returns the function that lets the keys go on. After a failure they are dropped: they were meant for another row.
export function holdKeys() {
  editsUnderWay++;
  return ({ hasFailed }) => {
    editsUnderWay--;
    if (hasFailed) waiting.length = 0;
    while (waiting.length && !editsUnderWay) replay(waiting.shift());
  };
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const action = actionFor(event.key);
  const followsOthers = waiting.length && /^(.|Enter|Escape|Backspace|ArrowUp|ArrowDown)$/.test(event.key);
  if (!action && !followsOthers) return;
  event.preventDefault();
  if (!editsUnderWay) action();
  // A key that is held down must not go on archiving after it is let go.
  else if (!event.repeat) waiting.push(event.key);
});

find("#show-shortcuts").addEventListener("click", () => dialog.showModal());
inUse.checked = localStorage.getItem(SETTING) !== "off";
inUse.addEventListener("change", () => localStorage.setItem(SETTING, inUse.checked ? "on" : "off"));
