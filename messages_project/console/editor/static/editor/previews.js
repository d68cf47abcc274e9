// Shows one channel's preview, in a frame that can run nothing.

import { byId, element, moveByArrows, redraw, selectTab } from "./dom.js";

const tabs = byId("channels");
const holder = byId("frame");
let previews = {};
let channel;
let latest;

// Its own height has no part in that of its page's root, so it can shrink too.
function fit(frame) {
  const page = frame.contentDocument?.documentElement;
  if (page) frame.style.height = `${Math.ceil(page.getBoundingClientRect().height)}px`;
}

// A new frame loads unseen behind the old one. Changing the old one would flicker, and give Back a step for each key.
function load(html, title) {
  if (latest?.srcdoc === html) return;
  // Its origin is ours only so that it can be measured. Scripts, forms and new windows stay forbidden.
  const frame = (latest = element("iframe", { title, className: "loading", sandbox: "allow-same-origin", srcdoc: html }));
  frame.onload = () => {
    if (frame !== latest) return frame.remove();
    for (const other of [...holder.children]) if (other !== frame) other.remove();
    frame.className = "";
    fit(frame);
    frame.contentDocument.addEventListener("toggle", () => fit(frame), true);
  };
  holder.append(frame);
}

function draw() {
  const tab = byId(`channel-${channel}`);
  selectTab(tabs, tab);
  byId("screen").setAttribute("aria-labelledby", tab.id);
  const { html = "", facts = {}, note = "", text = "" } = previews[channel] ?? {};
  const pair = ([name, value]) => [element("dt", {}, name), element("dd", {}, element("bdi", {}, value))];
  redraw(byId("facts"), facts, () => Object.entries(facts).flatMap(pair));
  byId("note").textContent = note;
  byId("text-part").hidden = !text;
  byId("text-part").lastChild.textContent = text;
  holder.hidden = !html;
  if (html) load(html, `${tab.firstChild.textContent.trim()} preview`);
}

export function showChannel(name) {
  channel = name;
  draw();
}

// With none, the last ones stay.
export function showPreviews(fresh) {
  previews = fresh ?? previews;
  holder.classList.toggle("outdated", !fresh);
  byId("outdated").hidden = Boolean(fresh);
  byId("outdated").textContent = previews[channel] ? "This is the last preview that worked." : "The preview appears once the mistakes are mended.";
  for (const tab of tabs.children) tab.lastChild.textContent = previews[tab.dataset.channel]?.badge ?? "";
  draw();
}

for (const tab of tabs.children) tab.onclick = () => showChannel(tab.dataset.channel);
moveByArrows(tabs);
const { theme = "auto" } = document.documentElement.dataset;
byId("dark").checked = theme === "dark" || (theme === "auto" && matchMedia("(prefers-color-scheme: dark)").matches);
new ResizeObserver(() => requestAnimationFrame(() => latest && fit(latest))).observe(holder);
showChannel(tabs.firstElementChild.dataset.channel);
