// Saves each change on the preferences page as it is made.

import { edited, save, say, sendTheRest } from "./saving.js";
import { searchZones } from "./zones.js";

// A time or a date changes with each digit, and a closed list with each arrow key, so they are saved after a rest.
const TYPING_REST = 800;

const form = document.getElementById("preferences");
const { timezone, quiet_from, quiet_until, paused_until, paused_time } = form.elements;
const quietHours = [quiet_from, quiet_until];
const pause = [paused_until, paused_time];
const clear = document.getElementById("clear-quiet-hours");
const halfQuiet = document.getElementById("half-quiet");
// What was last sent for a control, until the page is next redrawn.
const sent = new Map();
let resting;
let isStepping = false;

const groupOf = (control) => [quietHours, pause].find((group) => group.includes(control)) ?? [control];
const valueOf = (control) => (control.type === "checkbox" ? (control.checked ? "on" : "") : control.value);
const savedValueOf = (control) => sent.get(control) ?? form.elements[`initial-${control.name}`].value;
const isTimeOrDate = (control) => ["time", "date"].includes(control.type);
const isHalfQuiet = () => !quiet_from.value !== !quiet_until.value;

function isUnfinished(group) {
  if (group.some((control) => control.validity.badInput)) return true;
  if (group === pause) return !paused_until.value && paused_time.value && !savedValueOf(paused_until);
  return group === quietHours && isHalfQuiet();
}

function showQuietHours() {
  // A time that is half typed has no value.
  clear.hidden = !quietHours.some((time) => time.value || time.validity.badInput);
  halfQuiet.textContent = isHalfQuiet() ? halfQuiet.dataset.text : "";
}

function commit(control) {
  const group = groupOf(control);
  showQuietHours();
  if (isUnfinished(group)) return;
  for (const each of group) edited.delete(each);
  if (group.every((each) => valueOf(each) === savedValueOf(each))) return;
  for (const each of group) sent.set(each, valueOf(each));
  save(Object.fromEntries(group.map((each) => [each.name, valueOf(each)])));
}

function commitRested() {
  clearTimeout(resting);
  for (const control of [...edited].filter((each) => each !== timezone)) commit(control);
}

function showChoice(select) {
  const pick = select.closest(".pick");
  if (!pick) return;
  pick.classList.toggle("is-own", Boolean(select.value));
  pick.classList.toggle("is-off", select.value === "off");
  pick.querySelector(".face > span").textContent = select.value ? select.selectedOptions[0].text : pick.dataset.default;
}

form.addEventListener("input", ({ target }) => {
  if (target !== timezone && !isTimeOrDate(target)) return;
  for (const each of groupOf(target)) edited.add(each);
  clearTimeout(resting);
  // A year is complete only with its fourth digit.
  if (!(target === paused_until && target.value.startsWith("0"))) resting = setTimeout(commitRested, TYPING_REST);
});
// The first digit in an empty time or date fires no `input`, and a redraw must not wipe it.
form.addEventListener("keydown", ({ target, key }) => isTimeOrDate(target) && /^\p{Nd}$/u.test(key) && edited.add(target));
// Otherwise each choice on the way would be saved, and Undo would lead to one of those.
form.addEventListener("keydown", ({ target, key }) => (isStepping = target.matches("select") && !["Enter", "Tab", " "].includes(key)));
for (const name of ["keyup", "pointerdown", "focusout"]) form.addEventListener(name, () => (isStepping = false));
form.addEventListener("change", ({ target }) => {
  if (target === timezone || isTimeOrDate(target)) return;
  showChoice(target);
  if (!isStepping) return commit(target);
  say();
  edited.add(target);
  clearTimeout(resting);
  resting = setTimeout(commitRested, TYPING_REST);
});
form.addEventListener("focusout", commitRested);
form.addEventListener("redrawn", () => {
  sent.clear();
  for (const control of edited) showChoice(control);
  showQuietHours();
});
form.addEventListener("submit", (event) => {
  const { name, value } = event.submitter ?? {};
  event.preventDefault();
  if (name === "end_pause") document.getElementById("content").focus({ preventScroll: true });
  if (name) save({ [name]: value });
  else commitRested();
});
// Without this script, "Unmute" sends the preferences form, so that what is unsaved there comes back.
for (const button of document.querySelectorAll("[name=unmute]")) button.removeAttribute("form");
clear.addEventListener("click", () => {
  for (const time of quietHours) time.value = "";
  quiet_from.focus();
  commit(quiet_from);
});
document.addEventListener("keydown", (event) => {
  // On a keyboard with no Latin letters, the key in the place of Z.
  const isZ = /^[a-z]$/i.test(event.key) ? event.key.toLowerCase() === "z" : event.code === "KeyZ";
  const undo = document.querySelector("#said [name=undo]");
  if (event.key === "Escape" && !event.defaultPrevented) say();
  if (!(undo && isZ && (event.ctrlKey || event.metaKey)) || event.shiftKey || edited.has(timezone)) return;
  event.preventDefault();
  undo.click();
});
addEventListener("pagehide", () => {
  commitRested();
  sendTheRest();
});

document.getElementById("save").hidden = true;
searchZones(commit);
showQuietHours();

// On a slow line the page can be used before this script has come.
for (const control of form.querySelectorAll("select, [type=checkbox], [type=time], [type=date]")) {
  const drawn = control.options ? ([...control.options].find((each) => each.defaultSelected) ?? control.options[0]).value : control.defaultValue;
  if (control.type === "checkbox" ? control.checked === control.defaultChecked : control.value === drawn) continue;
  showChoice(control);
  commit(control);
}
