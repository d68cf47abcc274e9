// Sends the preferences page's changes one after another, says what became of them, and redraws the page.

import { morph } from "./morph.js";

const PATIENCE = 15_000;
// Shorter than the time for which the server leaves waiting notifications as they are.
const UNDO_SHOWN = 20_000;

const form = document.getElementById("preferences");
const said = document.getElementById("said");
const otherTabs = new BroadcastChannel("messages-preferences");
// Each is the fields to post, or null to read the page again.
const queue = [];
// The controls that hold something which has not been sent.
export const edited = new Set();
// The server's latest word on the page.
let truth = document.cloneNode(true);
let leaving;

function request(fields) {
  const options = { headers: { "X-Requested-With": "fetch" }, signal: AbortSignal.timeout(PATIENCE) };
  if (!fields) return fetch(form.action, options);
  const body = new URLSearchParams({ ...fields, csrfmiddlewaretoken: form.elements.csrfmiddlewaretoken.value });
  return fetch(form.action, { ...options, method: "POST", body, keepalive: true });
}

// Returns the page that answers, or nothing if there is none. It leaves this one if it is of no more use.
async function ask(fields) {
  try {
    const response = await request(fields);
    if ([401, 403].includes(response.status)) return void location.reload();
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const reader = page.getElementById(form.id)?.dataset.reader;
    if (!reader) return;
    if (reader !== form.dataset.reader) return void location.reload();
    truth = page;
    return { page, url: response.url };
  } catch (error) {
    console.warn(error);
  }
}

function hideLater() {
  clearTimeout(leaving);
  if (said.querySelector(".bad")) return;
  leaving = setTimeout(() => (said.matches(":hover, :focus-within") ? hideLater() : say()), UNDO_SHOWN);
}

export function say(banner) {
  if (said.contains(document.activeElement)) document.getElementById(said.firstElementChild.dataset.about)?.focus();
  said.replaceChildren(...(banner ? [banner.cloneNode(true)] : []));
  hideLater();
}

function redraw() {
  for (const part of document.querySelectorAll("[data-redrawn]")) {
    morph(part, truth.getElementById(part.id), (control) => edited.has(control));
  }
  form.dispatchEvent(new Event("redrawn"));
}

async function work() {
  let banner, address;
  let hasPosted = false;
  for (; queue.length; queue.shift()) {
    const [fields] = queue;
    const answer = await ask(fields);
    address = answer?.url ?? address;
    if (!fields) continue;
    hasPosted = true;
    const outcome = answer ? answer.page.querySelector("#said > *") : document.getElementById("failed").content.firstChild;
    // A later success must not hide a failure.
    if (!banner?.matches(".bad")) banner = outcome;
    if (!answer) queue.push(null); // It may have been saved all the same.
  }
  if (hasPosted) otherTabs.postMessage("changed");
  if (address && truth.documentElement.lang !== document.documentElement.lang) {
    // The fragment keeps their place. An address that differed in nothing else would not be loaded.
    return location.replace(new URL(address).search ? `${address}#id_language` : address);
  }
  redraw();
  if (hasPosted) say(banner);
}

function enqueue(fields) {
  if (queue.push(fields) === 1) work();
}

export function save(fields) {
  say();
  enqueue(fields);
}

function refresh() {
  if (!document.hidden && (queue.length < 2 || queue.at(-1))) enqueue(null);
}

// What is still in line when the page is left goes as one change.
export function sendTheRest() {
  const rest = queue.splice(1).filter(Boolean);
  if (rest.length) request(Object.assign({}, ...rest)).catch(console.warn);
}

otherTabs.addEventListener("message", refresh);
document.addEventListener("visibilitychange", refresh);
addEventListener("online", refresh);
addEventListener("pageshow", (event) => event.persisted && refresh());
// Otherwise a reload, or Back, would say it again.
const here = new URL(location);
here.searchParams.delete("said");
history.replaceState(null, "", here);
hideLater();
