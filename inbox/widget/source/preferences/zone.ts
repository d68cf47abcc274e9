// The time zone: a button that opens a list which can be searched.
import type { Schemas } from "messages-client";

import { button, h, setText } from "../dom.js";
import type { Form } from "./form.js";

type Choice = Schemas["GridChoice"];

/** So that "sao paulo" finds São Paulo, and "new york" America/New_York. */
const folded = (text: string) => text.normalize("NFKD").replace(/\p{M}/gu, "").replaceAll("_", " ").toLowerCase();

/** Those that have every word. A city that begins with the text comes before a country or a time that holds it. */
function matching(choices: Choice[], typed: string): Choice[] {
  const text = folded(typed).trim();
  const found = choices.filter(({ value, label }) => text.split(/\s+/).every((word) => folded(`${label} ${value}`).includes(word)));
  const rank = ({ label }: Choice) => Number(!folded(label).startsWith(text));
  return found.sort((a, b) => rank(a) - rank(b));
}

/** One zone may have several names, and the browser has its own favourite. With no name, the device's zone. */
function browserName(timeZone?: string): string | undefined {
  try {
    return Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone;
  } catch {
    return timeZone;
  }
}

export function zonePicker(form: Form): HTMLElement {
  const { key, label } = form.grid.settings.timezone;
  const device = browserName() ?? "";
  const text = h("span", { class: "text", id: "zone" });
  const opener = button({ id: key, class: "box", part: "control", "aria-labelledby": "zone-label zone", "aria-expanded": false }, text);
  const search = h("input", {
    part: "control",
    role: "combobox",
    placeholder: form.say("searchZones"),
    autocomplete: "off",
    spellcheck: "false",
    "aria-label": form.say("searchZones"),
    "aria-autocomplete": "list",
    "aria-controls": "zones",
  });
  const list = h("ul", { id: "zones", role: "listbox", tabindex: -1, "aria-label": label });
  const status = h("p", { class: "hint", role: "status" });
  const popup = h("div", { class: "zones", hidden: "" }, search, list, status);
  const offer = button({ class: "link", part: "button" }, form.say("useZone", { zone: device }));
  let shown: Choice[] = [];
  let active = 0;

  const setting = () => (form.store.state.grid ?? form.grid).settings.timezone;
  const loadZones = () => form.store.loadZones().then(() => true, () => false);

  function highlight(place: number) {
    list.children[active]?.setAttribute("aria-selected", "false");
    const option = list.children[(active = Math.max(Math.min(place, shown.length - 1), 0))];
    option?.setAttribute("aria-selected", "true");
    option?.scrollIntoView({ block: "nearest" });
    search.setAttribute("aria-activedescendant", option?.id ?? "");
  }

  function showMatches() {
    const { zones } = form.store.state;
    const { choices, value } = setting();
    const unlisted = choices.filter((choice) => !zones?.some((zone) => zone.value === choice.value));
    shown = zones ? matching([...unlisted, ...zones], search.value) : [];
    const option = (choice: Choice, place: number) =>
      h("li", { id: `zone-${place}`, role: "option", part: "option", onclick: () => choose(choice.value) }, choice.label);
    list.replaceChildren(...shown.map(option));
    list.hidden = !shown.length;
    search.ariaExpanded = String(!list.hidden);
    setText(status, shown.length ? "" : form.say(zones ? "noZone" : "loading"));
    highlight(search.value ? 0 : shown.findIndex((choice) => choice.value === value));
  }

  async function open() {
    [popup.hidden, opener.ariaExpanded, search.value] = [false, "true", ""];
    search.focus();
    showMatches();
    if (await loadZones()) showMatches();
    else setText(status, form.say("zonesFailed"));
    popup.scrollIntoView({ block: "nearest" });
  }

  function close() {
    opener.focus();
    [popup.hidden, opener.ariaExpanded] = [true, "false"];
    list.replaceChildren();
  }

  function choose(value: string) {
    close();
    void form.save({ [key]: value }, label, opener);
  }

  async function chooseDevices() {
    await loadZones();
    const names = form.store.state.zones?.map(({ value }) => value) ?? [];
    if (!form.signal.aborted) choose(names.includes(device) ? device : (names.find((name) => browserName(name) === device) ?? device));
  }

  opener.addEventListener("click", () => (popup.hidden ? void open() : close()));
  offer.addEventListener("click", () => void chooseDevices());
  search.addEventListener("input", showMatches);
  list.addEventListener("mousedown", (event) => event.preventDefault()); // The focus stays in the search box.
  search.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: 6, PageUp: -6 }[event.key];
    if (event.isComposing || !(step || event.key === "Enter" || event.key === "Escape")) return;
    event.preventDefault(); // Escape would also close the bell.
    event.stopPropagation();
    const choice = shown[active];
    if (step) highlight(active + step);
    else if (event.key === "Escape") close();
    else if (choice) choose(choice.value);
  });
  form.watch(({ zone, settings: { timezone } }) => {
    const choices = [...timezone.choices, ...(form.store.state.zones ?? [])];
    setText(text, choices.find(({ value }) => value === timezone.value)?.label ?? timezone.value);
    offer.hidden = !device || device === "Etc/Unknown" || browserName(timezone.value || zone) === device;
  });
  return h("div", { class: "field whole" }, h("span", { id: "zone-label", part: "label" }, label), opener, popup, offer);
}
