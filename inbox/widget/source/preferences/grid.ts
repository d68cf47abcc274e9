// The categories by the channels, and what there is to say of each channel's address.
import type { PreferencesGrid, Schemas } from "messages-client";

import { h, setText } from "../dom.js";
import { bind, chooser, type Form, hint, section } from "./form.js";

// In pixels. With too little room for these, a category's name goes above its cells.
const NAME_WIDTH = 200;
const [NARROWEST_CELL, WIDEST_CELL] = [160, 200];

function cellAt(form: Form, row: number, column: number) {
  const find = (grid: PreferencesGrid) => grid.rows[row]!.cells[column]!;
  const { locked, text } = find(form.grid);
  const usual = h("span", { class: "usual" }, form.say("default"));
  const channel = h("span", { class: "channel" }, form.grid.channels[column]!.label);
  const caption = h("small", { "aria-hidden": "true" }, channel, !locked && usual);
  const box = locked
    ? h("div", { class: "box", title: locked }, caption, h("span", { class: "text" }, text))
    : chooser(form, find, caption);
  form.watch((grid) => {
    const { value, mode } = find(grid);
    box.part.value = ["control cell", locked && "locked", mode === "off" && "off", value && "chosen"].filter(Boolean).join(" ");
    usual.hidden = Boolean(value);
  });
  return h("td", {}, box);
}

function rowAt(form: Form, row: Schemas["GridRow"], place: number) {
  const name = h("th", { scope: "row" }, h("bdi", { part: "category" }, row.label), row.hint && hint(row.hint));
  return h("tr", { part: "row" }, name, ...row.cells.map((_, column) => cellAt(form, place, column)));
}

function addressOf(form: Form, column: number) {
  const { name, label } = form.grid.channels[column]!;
  const note = h("bdi");
  // Each of mail's notes says that it is about mail.
  const node = h("p", { part: "hint" }, name !== "email" && h("b", {}, `${label} `), note);
  form.watch(({ channels }) => {
    setText(note, channels[column]!.note);
    node.hidden = !note.textContent;
  });
  return node;
}

function unsubscribing(form: Form) {
  const { key, label } = form.grid.settings.unsubscribed;
  const box = h("input", { type: "checkbox", id: key });
  const node = h("label", { class: "check" }, box, label);
  const show = ({ settings }: PreferencesGrid) => (box.checked = Boolean(settings.unsubscribed.value));
  bind(form, node, { label, controls: [box], read: () => ({ [key]: box.checked ? "on" : "" }), show });
  return node;
}

export function gridSection(form: Form): HTMLElement {
  const { channels, rows } = form.grid;
  const headings = [form.say("category"), ...channels.map(({ label }) => label)].map((text) => h("th", { scope: "col" }, text));
  const table = h(
    "table",
    { part: "grid", "aria-label": form.say("grid") },
    h("thead", {}, h("tr", {}, ...headings)),
    h("tbody", {}, ...rows.map((row, place) => rowAt(form, row, place))),
  );
  // A container query cannot count the channels. The ruler has no height, so the new layout does not resize it again.
  const ruler = h("div");
  const observer = new ResizeObserver(() => {
    const room = (ruler.offsetWidth - NAME_WIDTH) / channels.length;
    table.classList.toggle("stacked", room < NARROWEST_CELL);
    table.style.setProperty("--cell-width", `${Math.min(room, WIDEST_CELL)}px`);
  });
  observer.observe(ruler);
  form.signal.addEventListener("abort", () => observer.disconnect());
  const addresses = channels.map((_, column) => addressOf(form, column));
  return section(form.say("grid"), hint(form.say("gridHint")), ruler, table, ...addresses, unsubscribing(form));
}
