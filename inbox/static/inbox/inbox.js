// Makes the inbox live. The server draws everything; this only fetches the page again, and sends its form.

import { follow } from "./live.js";
import { closeMenus } from "./menus.js";
import { firstPresent, hold, keepingFocus, redraw } from "./redraw.js";
import { areKeysWaiting, holdKeys } from "./shortcuts.js";
import { bodyAsShown, noteShown, scrollRestored, wasShown } from "./shown.js";

const TIMEOUT = 30_000;
const RETRY_PAUSE = 3_000;
// The least time between two redraws, so that a flood of changes costs the server little.
const REDRAW_PAUSE = 100;

const byId = (id) => document.getElementById(id);
const form = byId("edit");
const boxes = () => [...form.elements].filter((element) => element.name === "item" && wasShown(element.closest(".item")));
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// One request at a time, so that an older answer is never drawn over a newer one.
let queue = Promise.resolve();
const inTurn = (task) => (queue = queue.then(task).catch(reportError));

function request(url, options) {
  return fetch(url, { headers: { "X-Requested-With": "fetch" }, signal: AbortSignal.timeout(TIMEOUT), ...options });
}

// A key that is waiting was pressed before the reader could see any of this.
function look() {
  if (!areKeysWaiting()) noteShown();
  showSelection();
}

async function load(url, options) {
  const response = await request(url, options);
  if (response.status === 401) location.replace(form.dataset.signedOut);
  if (!response.ok) throw new Error(`The server answered ${response.status}.`);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  // Another tab may have signed in as someone else.
  if (fresh.getElementById("edit").dataset.reader !== form.dataset.reader) location.reload();
  else redraw(fresh, { isOwnEdit: options?.method === "POST" });
  look();
  return fresh;
}

let isRefreshDue = false;
let retry;

function refresh() {
  if (isRefreshDue) return;
  isRefreshDue = true;
  inTurn(async () => {
    isRefreshDue = false;
    clearTimeout(retry);
    try {
      await load(form.dataset.here);
      byId("offline").hidden = true;
    } catch {
      byId("offline").hidden = false;
      retry = setTimeout(refresh, RETRY_PAUSE);
    }
    await pause(REDRAW_PAUSE);
  });
}

function showSelection() {
  const all = byId("pick-all");
  if (!all) return;
  const count = boxes().filter((box) => box.checked).length;
  all.checked = count === boxes().length;
  all.indeterminate = count > 0 && !all.checked;
  byId("picked").textContent = byId("picked").dataset.text.replace("{count}", count);
}

form.addEventListener("change", ({ target }) => {
  if (target.id === "pick-all") for (const box of boxes()) box.checked = target.checked;
  showSelection();
});

// The buttons whose edits are on their way.
const pressed = new Set();
// The rows that the last edit was made on. After its Undo the focus goes back to the first.
let edited = [];

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const action = event.submitter.value;
  if (pressed.has(action)) return;
  pressed.add(action);
  const [url, body] = [form.action, bodyAsShown(form, event.submitter)];
  const ticked = [...form.querySelectorAll(".item:has(:checked)")].map((row) => row.id);
  const isUndo = action.startsWith("undo:");
  const rows = [event.submitter.closest(".item"), ...(action.endsWith(":selected") ? ticked.map(byId) : []), document.activeElement.closest(".item")];
  if (!isUndo) edited = rows.filter(Boolean);
  const releaseKeys = holdKeys();
  closeMenus();
  returnToList();
  inTurn(async () => {
    let hasFailed = true;
    try {
      const toasts = (await load(url, { method: "POST", body })).getElementById("toasts");
      hasFailed = Boolean(toasts.querySelector("[data-refusal]"));
      showToasts(...toasts.children);
      if (action.endsWith(":selected") && !hasFailed) clearSelection(ticked);
      if (isUndo && document.activeElement !== byId("search")) firstPresent(edited)?.focus();
    } catch {
      showToasts(byId("failure").content.cloneNode(true));
    }
    pressed.delete(action);
    releaseKeys({ hasFailed });
    look();
  });
});

let lastItemId;
form.addEventListener("focusin", ({ target }) => (lastItemId = target.closest(".item")?.id ?? lastItemId));

// The selection's buttons are about to be hidden. From a row, the focus finds a neighbour if that row goes too.
function returnToList() {
  if (!document.activeElement.closest(".for-selection")) return;
  (byId(lastItemId) ?? form.querySelector(".item:has(:checked)"))?.focus({ preventScroll: true });
}

function showToasts(...toasts) {
  if (byId("toasts").contains(document.activeElement)) byId("content").focus({ preventScroll: true });
  byId("toasts").replaceChildren(...toasts);
}

function clearSelection(ids) {
  for (const box of boxes()) if (ids.includes(box.closest(".item").id)) box.checked = false;
  showSelection();
}

// Following a message's link reads it, and no other of its thread. The request outlives the page.
function readOnOpening({ target, button }) {
  const link = button < 2 && target.closest("[data-opens]");
  if (!link) return;
  const { reads } = link.closest("[data-reads]").dataset;
  if (reads) report(`read:${reads}`);
  const { clicks, source, publicationId } = link.closest("[data-clicks]")?.dataset ?? {};
  if (clicks && !link.closest(".files")) report(`click:${clicks}`, source && { source, publication_id: publicationId });
}

// A click beside a row's links and buttons opens it, and reads the message that it was on. A thread's are read one by one.
function openOnClick({ target, detail }) {
  const row = target.closest(".item");
  if (!row || target.closest("a, label, .tools")) return;
  const [opens, isInside] = [row.querySelector(".opens"), target.closest(".inside")];
  const isClosing = opens?.open && !isInside;
  if (!target.closest("summary")) {
    const isSelectingText = detail > 1 || (detail && !getSelection().isCollapsed);
    if (isSelectingText) return;
    if (opens && !isInside) opens.open = !opens.open;
  }
  const message = target.closest("[data-reads]");
  if (isClosing && row.matches(".held")) refresh();
  if (isClosing || !message.dataset.reads || message.matches(".thread, .held")) return;
  report(`read:${message.dataset.reads}`);
  if (message === row && byId("status-unread").matches("[aria-current]")) hold(row);
}

function report(action, entry) {
  const body = new URLSearchParams({ csrfmiddlewaretoken: form.elements.csrfmiddlewaretoken.value, do: action, ...entry });
  request(form.action, { method: "POST", body, keepalive: true, redirect: "manual" }).catch(() => {});
}

form.addEventListener("auxclick", readOnOpening);
form.addEventListener("click", (event) => {
  readOnOpening(event);
  openOnClick(event);
  if (event.target.closest("[data-dismisses]")) {
    event.preventDefault();
    showToasts();
  }
});

// The list changes in place, since whoever empties the box may be about to type other words.
byId("search").addEventListener("input", ({ target: search }) => {
  if (search.value || !search.dataset.unsearched) return;
  const here = new URL(search.dataset.unsearched, location);
  delete search.dataset.unsearched;
  search.defaultValue = "";
  // A list that could not be drawn follows no stream.
  if (!byId("drawn-at").value) return location.assign(here);
  history.replaceState(null, "", here);
  form.dataset.here = here;
  form.action = new URL(form.action).pathname + here.search;
  refresh();
});

// A page that Back takes from the browser's memory still has the words that led away from it.
addEventListener("pageshow", ({ persisted }) => persisted && byId("search").form.reset());

document.documentElement.classList.add("has-script");
for (const name of ["scroll", "resize", "visibilitychange"]) addEventListener(name, look);
scrollRestored.then(look);
look();

// A list that could not be drawn has no cursor.
if (byId("drawn-at").value) {
  // "Today" may have become yesterday.
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  // The times in a snooze menu have moved on since it was drawn.
  form.addEventListener("toggle", ({ target }) => target.matches(".menu[open]") && refresh(), true);
  follow({
    url: form.dataset.stream,
    cursor: () => byId("drawn-at").value,
    onChange(change) {
      if (change.op === "remove") keepingFocus(() => form.querySelector(`.item:has([name=item][value="${change.id}"])`)?.remove());
      refresh();
    },
    // Either way the page finds out: what it missed, that the server is away, or that the session has ended.
    onConnection: refresh,
  });
}
