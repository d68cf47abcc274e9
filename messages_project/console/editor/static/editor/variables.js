// The list of variables, and the suggestions that appear while one is typed.

import { byId, element, redraw } from "./dom.js";

const MOST_SUGGESTED = 8;
const UNFINISHED = /(?:\{\{-?\s*|\{%-?\s*(?:if|unless|elsif|case|for \w+ in)\s+)([\w.]*)$|\{\{[^{}]*\|\s*(\w*)$/;
const FILTERS = ["date", "time", "datetime", "number", 'money: "EUR"', "percent", 'plural: "item", "items"', 'default: ""', "markdown", "upcase", "downcase", "capitalize", "truncate: 80", "size"];

const list = byId("suggestions");
let variables = [];
let offered;

export function showVariables(found, insert) {
  variables = found;
  const row = ({ name, value, snippet }) => {
    const parts = [element("code", {}, name), element("bdi", {}, value)];
    return element("li", {}, insert ? element("button", { type: "button", onclick: () => insert(snippet) }, ...parts) : element("div", {}, ...parts));
  };
  redraw(byId("variables"), found, () => found.map(row));
}

function close() {
  offered?.field.area.removeAttribute("aria-activedescendant");
  offered = undefined;
  list.hidden = true;
}

function highlight(place) {
  offered.place = (place + list.children.length) % list.children.length;
  for (const [each, option] of [...list.children].entries()) option.ariaSelected = each === offered.place;
  offered.field.area.setAttribute("aria-activedescendant", list.children[offered.place].id);
}

function accept(place) {
  const { field, typed, names, isOutput } = offered;
  const { value, selectionEnd: end } = field.area;
  const isClosed = !isOutput || /^[^{\n]*\}\}/.test(value.slice(end));
  field.area.setSelectionRange(end - typed.length, end + value.slice(end).match(/^[\w.]*/)[0].length);
  const space = /\s/.test(value[end - typed.length - 1]) ? "" : " ";
  field.insert(space + names[place].name + (isClosed ? "" : " }}"));
  close();
}

export function suggest(field) {
  close();
  const before = field.area.value.slice(0, field.area.selectionEnd);
  const found = field.language && before.slice(-200).match(UNFINISHED);
  if (!found) return;
  const typed = found[1] ?? found[2];
  const all = found[1] === undefined ? FILTERS.map((name) => ({ name })) : variables;
  const names = all.filter(({ name }) => name.toLowerCase().includes(typed.toLowerCase())).slice(0, MOST_SUGGESTED);
  if (!names.length || names.some(({ name }) => name === typed)) return;

  offered = { field, typed, names, isOutput: found[0].startsWith("{{") };
  const option = ({ name, value }, place) => element("li", { id: `suggestion-${place}`, role: "option", onclick: () => accept(place) }, element("code", {}, name), element("bdi", {}, value));
  list.replaceChildren(...names.map(option));
  const line = field.lines.children[before.split("\n").length - 1];
  field.lines.after(list);
  list.style.top = `${line.offsetTop + line.offsetHeight + 4}px`;
  list.hidden = false;
  highlight(0);
}

function steer(event) {
  if (!offered || event.isComposing) return;
  const act = {
    ArrowDown: () => highlight(offered.place + 1),
    ArrowUp: () => highlight(offered.place - 1),
    Enter: () => accept(offered.place),
    Tab: event.shiftKey ? undefined : () => accept(offered.place),
    Escape: close,
  }[event.key];
  if (act) event.preventDefault();
  if (act || /^(Arrow|Home|End|Page)/.test(event.key)) (act ?? close)();
}

document.addEventListener("keydown", steer);
document.addEventListener("focusout", close);
// A press on a suggestion must leave the focus in the field.
document.addEventListener("mousedown", (event) => (list.contains(event.target) ? event.preventDefault() : close()));
