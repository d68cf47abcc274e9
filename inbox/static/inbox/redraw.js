// Brings the page up to date with a fresh copy of itself, keeping what the reader was doing.

const FOCUSABLE = "a, button, input, summary, .prose [tabindex]";
const REACTION_TIME = 600;
// Each part's markup as the server sent it, before the reader opened or ticked anything.
const drawnFrom = new WeakMap();

// Leaves out the snoozes' times, or every row would be replaced each minute.
function markupOf(part) {
  const copy = part.cloneNode(true);
  for (const time of copy.querySelectorAll("[data-when]")) time.remove();
  return copy.outerHTML;
}

for (const part of document.querySelectorAll("[data-live] > *")) drawnFrom.set(part, markupOf(part));

const READERS_OWN = [
  [".pick input", "checked"],
  [".until input", "value"],
  [".opens", "open"],
  [".menu", "open"],
];

function carryOver(old, fresh) {
  for (const [selector, property] of READERS_OWN) {
    const before = old.querySelectorAll(selector);
    fresh.querySelectorAll(selector).forEach((element, place) => {
      if (before[place]) element[property] = before[place][property];
    });
  }
  // A reply moves the message that is being read down among its thread's earlier ones.
  for (const before of old.querySelectorAll(".rest[open], .item:not(.thread) .opens[open]")) {
    const rest = [...fresh.querySelectorAll(".rest")].find((each) => each.dataset.key === before.dataset.key);
    if (rest) rest.open = true;
  }
}

// Opening a row reads it, which must not take it from under the reader's eyes. It stays until it is closed.
export function hold(row) {
  row.classList.add("held");
  row.classList.remove("unread");
}

function keepHeldRows(region, wanted) {
  const placeOf = (part) => wanted.findIndex((each) => each.id === part.id);
  for (const row of region.querySelectorAll(".held:has(.opens[open])")) {
    if (placeOf(row) >= 0) continue;
    const parts = [...region.children];
    let place = placeOf(parts.slice(0, parts.indexOf(row)).findLast((part) => placeOf(part) >= 0)) + 1;
    if (wanted[place]?.matches(".day") && wanted[place].textContent === row.previousElementSibling.textContent) place++;
    wanted.splice(place, 0, row);
  }
}

function redrawRegion(region, freshRegion, { isOwnEdit }) {
  const present = new Map([...region.children].map((part) => [part.id, part]));
  const wanted = [...freshRegion.children].map((fresh) => {
    const old = present.get(fresh.id);
    const markup = markupOf(fresh);
    if (old && !(isOwnEdit && old.matches(".held")) && drawnFrom.get(old) === markup) return old;
    drawnFrom.set(fresh, markup);
    if (old) carryOver(old, fresh);
    // This copy may be from before the read was saved.
    if (old?.matches(".held") && !isOwnEdit) hold(fresh);
    return fresh;
  });
  if (!isOwnEdit) keepHeldRows(region, wanted);
  // Parts that stay are not moved, since moving one would drop its focus and selected text.
  for (const part of [...region.children]) if (!wanted.includes(part)) part.remove();
  wanted.forEach((part, place) => {
    if (region.children[place] !== part) region.insertBefore(part, region.children[place] ?? null);
  });
}

// The control of a part's replacement that does what `control` did. A message's links come and go, and its buttons stay.
function counterpart(control, part, replacement) {
  const kindOf = (each) => (each.closest(".content") ? each.href ?? each.closest(".rest")?.dataset.key ?? each.parentElement.className : "");
  const alike = (within) => [...within.querySelectorAll(FOCUSABLE)].filter((each) => kindOf(each) === kindOf(control));
  return alike(replacement)[alike(part).indexOf(control)];
}

// Set while what the keys were acting on is gone, and not by the reader's hand: the rows that were around it.
export let gap;
for (const name of ["focusin", "click"]) document.addEventListener(name, () => (gap = undefined));

export const hasSelection = () => Boolean(document.querySelector(".item :checked"));
export const firstPresent = (parts) => parts.map((part) => document.getElementById(part.id)).find(Boolean);

// Runs `change`. If that removes what had the focus, the focus goes to its replacement. It goes to a neighbour only
// after the reader's own edit. Otherwise their next key would act on a row that they never chose.
export function keepingFocus(change, { isOwnEdit } = {}) {
  const focused = document.activeElement;
  const part = focused.closest("[data-live] > *");
  const items = [...document.querySelectorAll(".item")];
  const at = items.indexOf(part);
  const [after, before] = [items.slice(at + 1), items.slice(0, Math.max(at, 0)).reverse()];
  const hadSelection = hasSelection();
  const aimedAt = items.find((item) => item.matches(":hover"));
  const height = aimedAt?.getBoundingClientRect().top;

  change();

  // Another row may have slid under the pointer, and a click that is on its way was not meant for that one.
  if (aimedAt && !isOwnEdit && document.getElementById(aimedAt.id)?.getBoundingClientRect().top !== height) {
    for (const item of document.querySelectorAll(".item")) item.animate({ pointerEvents: ["none", "none"] }, REACTION_TIME);
  }
  const same = part && document.getElementById(part.id);
  const isSelectionGone = hadSelection && !hasSelection();
  if (!isOwnEdit && (isSelectionGone || (at >= 0 && !same))) {
    if (part) focused.blur();
    gap = { after: at < 0 ? after : [part, ...after], before, hadSelection };
    return;
  }
  if (focused.isConnected || !part) return;
  const neighbour = firstPresent([...after, ...before]);
  for (const heir of [same && counterpart(focused, part, same), same, neighbour, document.getElementById("content")]) {
    heir?.focus({ preventScroll: true });
    if (document.activeElement === heir) return;
  }
}

function redrawSnoozeTimes(fresh) {
  const times = new Map([...fresh.querySelectorAll("[data-when]")].map((time) => [time.dataset.when, time.textContent]));
  for (const time of document.querySelectorAll("[data-when]")) {
    if (time.textContent !== times.get(time.dataset.when)) time.textContent = times.get(time.dataset.when);
  }
}

export function redraw(fresh, options) {
  redrawSnoozeTimes(fresh);
  keepingFocus(() => {
    for (const region of document.querySelectorAll("[data-live]")) redrawRegion(region, fresh.getElementById(region.id), options);
  }, options);
  document.title = fresh.title;
  for (const id of ["up-to", "drawn-at"]) document.getElementById(id).value = fresh.getElementById(id).value;
  // Signing in again in another tab replaces the token.
  const token = fresh.querySelector("[name=csrfmiddlewaretoken]").value;
  for (const field of document.querySelectorAll("[name=csrfmiddlewaretoken]")) field.value = token;
}
