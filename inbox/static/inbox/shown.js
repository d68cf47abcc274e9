// What the reader has been shown. The list changes out of their sight too, and an action must not take that along.

const byId = (id) => document.getElementById(id);
const nameOf = (row) => row.querySelector(".pick input").value;
const cursorsNow = () => ({ up_to: byId("up-to").value, drawn_at: byId("drawn-at").value });

// After Back or a reload the browser scrolls to where the reader was, so the top may be new and out of sight.
const KEY = `messages-shown ${byId("edit").dataset.reader} ${location.search}`;
const isReturn = performance.getEntriesByType("navigation")[0]?.type !== "navigate";
const stored = recalled();
const earlier = isReturn ? stored : null;
let isScrollPending = Boolean(earlier);
export const scrollRestored = new Promise((resolve) => addEventListener("pageshow", () => requestAnimationFrame(resolve))).then(
  () => (isScrollPending = false),
);

function recalled() {
  try {
    const storage = sessionStorage;
    addEventListener("pagehide", () => storage.setItem(KEY, JSON.stringify({ cursors, newest })));
    return JSON.parse(storage.getItem(KEY));
  } catch {
    return null; // The browser blocks storage.
  }
}

// By each row's id, its name when it was last in view. A thread's name stands for no reply that came later.
const names = new Map();
// As they were when the top of the list, where things arrive, was last in view.
let { cursors, newest } = earlier ?? {};
let oldest = earlier ? newest + 1 : Infinity;
let present = new Set();

export const wasShown = (row) => names.has(row.id);

// What lies below the top counts as shown once the top is, as it does on a page that has just been opened.
export function noteShown() {
  if (cursors && document.hidden) return;
  const rows = [...document.querySelectorAll(".item")];
  const ceiling = byId("toolbar")?.getBoundingClientRect().bottom;
  const heightOf = (row) => row.querySelector("h3").getBoundingClientRect().top;
  const isInView = (row) => !isScrollPending && heightOf(row) >= ceiling && heightOf(row) < innerHeight;
  const isAtTop = !cursors || (!isScrollPending && (!rows.length || heightOf(rows[0]) >= ceiling));
  if (isAtTop) [cursors, newest] = [cursorsNow(), Number(rows[0]?.dataset.arrival ?? 0)];
  for (const row of rows) {
    if (names.get(row.id) === nameOf(row)) continue;
    // A subject whose row had left the list is back with other items.
    if (!present.has(row.id)) names.delete(row.id);
    const arrival = Number(row.dataset.arrival);
    // One that is older than all the others has only moved up from the next page.
    if (!isInView(row) && (wasShown(row) || !(isAtTop || arrival < oldest))) continue;
    names.set(row.id, nameOf(row));
    oldest = Math.min(oldest, arrival);
  }
  present = new Set(rows.map((row) => row.id));
}

// What the form would send if the page were still as it was shown.
export function bodyAsShown(form, button) {
  const body = new URLSearchParams(new FormData(form, button));
  const [verb, which] = button.value.split(":");
  const rows = which === "selected" ? [...form.querySelectorAll(".item:has(:checked)")] : [button.closest(".item")];
  const shownName = (row) => names.get(row.id) ?? nameOf(row);
  const changed = rows.filter((row) => row && shownName(row) !== nameOf(row));
  if (which === "all" || changed.length) for (const name in cursors) body.set(name, cursors[name]);
  for (const row of changed) {
    if (which === "selected") {
      body.delete("item", nameOf(row));
      body.append("item", shownName(row));
    } else if (!verb.endsWith("mute")) {
      body.set("do", `${verb}:${shownName(row)}`);
      body.set(`until:${shownName(row)}`, body.get(`until:${which}`));
    }
  }
  return body;
}
