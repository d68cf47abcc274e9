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
  const link = !item?.querySelector(".entries") && item?.querySelector("h3 a");
  (link || item)?.click();
}

function mute() {
  if (!hasSelection()) current()?.querySelector('[value^="mute:"], [value^="unmute:"]')?.click();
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
    t: mute,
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

// A Latin layout's letters count wherever it puts them. In another script a key counts as on an American keyboard.
function shortcutOf({ key, code, shiftKey }) {
  const isOtherScript = /^(?![\p{Script=Latin}0-9])[\p{L}\p{M}\p{Nd}]/u.test(key);
  // The Russian and Hebrew layouts have a full stop there.
  if (code === "Slash" && (isOtherScript || /^[.,؟]$/.test(key))) return shiftKey ? "?" : "/";
  return isOtherScript && !shiftKey ? code.replace(/^(Key|Digit)/, "").toLowerCase() : key;
}

function actionFor(stroke) {
  const { key } = stroke;
  const focused = document.activeElement;
  const menu = find(".menu[open]");
  if (dialog.open) return undefined;
  if (menu) return menuAction(menu, key);
  if (focused.id === "search") return key === "Escape" ? () => find("#content").focus() : undefined;
  if (key === "Enter" && focused.matches(".item")) return open;
  if (key === " " && focused.matches(".item:has(.opens)")) return () => focused.click();
  return inUse.checked ? shortcuts.get(shortcutOf(stroke)) : undefined;
}

// A key acts on the page as the keys before it leave it, so it waits while an edit is on its way to the server.
const waiting = [];
let editsUnderWay = 0;

export const areKeysWaiting = () => waiting.length > 0;

function replay(stroke) {
  const { key } = stroke;
  const action = actionFor(stroke);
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
  const action = actionFor(event);
  const followsOthers = waiting.length && /^(.|Enter|Escape|Backspace|ArrowUp|ArrowDown)$/.test(event.key);
  if (!action && !followsOthers) return;
  event.preventDefault();
  if (!editsUnderWay) action();
  // A key that is held down must not go on archiving after it is let go.
  else if (!event.repeat) waiting.push(event);
});

find("#show-shortcuts").addEventListener("click", () => dialog.showModal());
inUse.checked = localStorage.getItem(SETTING) !== "off";
inUse.addEventListener("change", () => localStorage.setItem(SETTING, inUse.checked ? "on" : "off"));
