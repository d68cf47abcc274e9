// Saves each change on the preferences page as it is made.

import { edited, save, say, sendTheRest } from "./saving.js";
import { searchZones } from "./zones.js";

// A time or a date changes with each digit, so it is saved after a rest.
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

function commitTimes() {
  clearTimeout(resting);
  for (const control of [...edited].filter(isTimeOrDate)) commit(control);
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
  if (!(target === paused_until && target.value.startsWith("0"))) resting = setTimeout(commitTimes, TYPING_REST);
});
// The first digit in an empty time or date fires no `input`, and a redraw must not wipe it.
form.addEventListener("keydown", ({ target, key }) => isTimeOrDate(target) && /^\p{Nd}$/u.test(key) && edited.add(target));
form.addEventListener("change", ({ target }) => {
  if (target === timezone || isTimeOrDate(target)) return;
  showChoice(target);
  commit(target);
});
form.addEventListener("focusout", commitTimes);
form.addEventListener("redrawn", () => {
  sent.clear();
  showQuietHours();
});
form.addEventListener("submit", (event) => {
  const { name, value } = event.submitter ?? {};
  event.preventDefault();
  if (name === "end_pause") document.getElementById("content").focus({ preventScroll: true });
  if (name) save({ [name]: value });
  else commitTimes();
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
  commitTimes();
  sendTheRest();
});

document.getElementById("save").hidden = true;
searchZones(commit);
showQuietHours();
