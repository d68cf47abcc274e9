// The template editor: holds the draft, keeps its preview current, and saves it.

import { button, byId, element, languageName, notify, redraw } from "./dom.js";
import { Field } from "./field.js";
import { Keeper } from "./keeping.js";
import { Languages } from "./languages.js";
import { showChannel, showPreviews } from "./previews.js";
import { ask } from "./server.js";
import { showVariables, suggest } from "./variables.js";

const TYPING_PAUSE = 200;
const CHANNEL_OF_FIELD = { mail_subject: "email", short: "sms" };

const start = JSON.parse(byId("start").textContent);
const root = byId("editor");
const keeper = new Keeper(start.key);
const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

// `base` is what the draft began as, and `live` describes the version that it came from.
let { draft: base, live } = start;
let draft = structuredClone(base);
let conflicts = [];
let mistakes = [];
let isKept = true;
let lastField;
let meanwhile;

const sample = new Field(byId("sample").querySelector(".field"), "", start.labels);
const languages = new Languages(
  {
    get draft() {
      return draft;
    },
    changed,
    readIn(tag) {
      drawReaderLanguages(tag);
      refresh();
    },
    offerUndo(words, undo) {
      notify("undo", "", words, button("Undo", () => (notify("undo"), undo())));
    },
  },
  start,
);

const allFields = () => [sample, ...languages.fields];
const fieldAt = ({ language, field }) => allFields().find((each) => each.language === language && each.name === field);
const isUnsaved = () => !same(draft, base) || conflicts.length > 0;

function setText({ language, name }, text) {
  (language ? draft.languages[language] : draft)[name] = text;
  // Whoever found a translation still right had not seen this.
  if (language === languages.tags[0]) draft.checked = [];
}

// A phone shows one pane at a time, and each comes back where it was left.
const scrolled = {};

function showPane(name) {
  const isAlone = matchMedia("(max-width: 859px)").matches && name !== root.dataset.pane;
  scrolled[root.dataset.pane] = scrollY;
  root.dataset.pane = name;
  if (isAlone) scrollTo(0, scrolled[name] ?? scrollY + root.querySelector(".panes").getBoundingClientRect().top);
  for (const each of root.querySelectorAll("[data-show]")) each.ariaPressed = each.dataset.show === name;
}

function goTo(place) {
  showPane(place.language ? "fields" : "values");
  if (place.language) languages.select(place.language);
  else byId("sample").open = true;
  fieldAt(place)?.goTo(place.line);
}

// Drawing

function drawReaderLanguages(chosen = byId("reader-language").value) {
  const tags = [...new Set([...languages.tags, ...start.wanted.map(({ tag }) => tag), ...start.catalogues])];
  redraw(byId("reader-language"), tags, () => tags.map((tag) => new Option(languageName(tag), tag)));
  byId("reader-language").value = tags.includes(chosen) ? chosen : languages.current;
}

function conflictBox(conflict) {
  const settle = (text) => {
    const field = fieldAt(conflict);
    if (text !== undefined) setText(field, text);
    conflicts = conflicts.filter((each) => each !== conflict);
    changed();
    if (conflicts.length) return goTo(conflicts[0]);
    notify("save", "good", "That was the last conflict. Now press Save.");
    byId("save").focus();
  };
  const choices = conflict.theirs === null ? [button("I have seen it", () => settle())] : [button("Keep mine", () => settle()), button("Use theirs", () => settle(conflict.theirs))];
  const theirs = conflict.theirs !== null && element("pre", { dir: "auto" }, conflict.theirs || "(nothing)");
  return element("div", { className: "notice warn conflict" }, element("p", {}, conflict.words), theirs, ...choices);
}

function draw() {
  languages.draw();
  sample.text = draft.sample;
  drawReaderLanguages();
  conflicts = conflicts.filter(fieldAt);
  for (const field of allFields()) {
    const own = conflicts.filter((conflict) => fieldAt(conflict) === field);
    redraw(field.root.querySelector(".conflicts"), own, () => own.map(conflictBox));
    if (own.length) field.root.closest(".action")?.removeAttribute("hidden");
  }
  const status = isUnsaved() ? "Unsaved changes" : (live?.words ?? "Not saved yet");
  redraw(byId("status"), status, () => [status]);
  byId("status").classList.toggle("unsaved", isUnsaved());
  for (const link of root.querySelectorAll("#history, #remove")) Object.assign(link, { hidden: !live, href: live?.urls[link.id] ?? "" });
}

function keep() {
  if (!start.mayEdit) return;
  if (isUnsaved()) isKept = keeper.write({ draft, base, live, conflicts });
  else keeper.forget();
}

function changed() {
  draw();
  keep();
  refresh(TYPING_PAUSE);
}

// The preview

function question() {
  const reader = { language: byId("reader-language").value, name: byId("reader-name").value, tenant: byId("reader-tenant")?.value };
  return { draft, ...reader, event: Number(byId("event").value) || null, based_on: live?.number };
}

function insert(snippet) {
  const fields = languages.panels.get(languages.current).fields;
  const field = fields.find(({ name, root }) => name === lastField?.name && !root.closest("[hidden]")) ?? fields.find(({ name }) => name === "body");
  showPane("fields");
  field.insert(field.root.matches(".long") ? snippet.block : snippet.inline);
}

function setSample(text) {
  draft.sample = text;
  byId("sample").open = true;
  changed();
}

function showMistakes(found, cautions = []) {
  mistakes = found;
  for (const field of allFields()) {
    const isHere = (each) => fieldAt(each) === field;
    const extend = (text) => (field.area.focus(), setSample(text));
    field.showMistakes(mistakes.filter(isHere), cautions.filter(isHere), start.mayEdit && extend);
  }
  if (mistakes.some(({ language }) => !language)) byId("sample").open = true;
}

function showAnswer(answer) {
  showMistakes(answer.mistakes, answer.cautions);
  languages.showStandings(answer.languages, mistakes);
  showPreviews(answer.previews);
  // An event has its own tenant.
  if (byId("reader-tenant")) byId("reader-tenant").disabled = Boolean(byId("event").value);
  if (answer.variables) showVariables(answer.variables, start.mayEdit && insert);
  if (answer.meanwhile !== meanwhile) notify("meanwhile", "", (meanwhile = answer.meanwhile));
  byId("stand-ins").hidden = !answer.has_stand_ins;
  if (answer.is_event_gone) {
    byId("event").selectedOptions[0].remove();
    notify("event", "warn", "That event can no longer be shown, so the preview has the sample.");
  }
  if (!start.mayEdit) return;
  byId("extend-sample").hidden = !answer.extended_sample;
  byId("extend-sample").onclick = () => setSample(answer.extended_sample);
}

// One question is out at a time, so answers cannot cross. One that a newer question waits behind is dropped.
const preview = { timer: 0, isAsking: false, isDue: false };

function refresh(delay = 0) {
  preview.isDue = true;
  root.ariaBusy = true;
  clearTimeout(preview.timer);
  preview.timer = setTimeout(askForPreview, delay);
}

async function askForPreview() {
  if (preview.isAsking) return;
  Object.assign(preview, { isAsking: true, isDue: false });
  const answer = await ask(start.urls.preview, question());
  preview.isAsking = false;
  if (preview.isDue) return refresh();
  root.ariaBusy = false;
  if (answer) showAnswer(answer);
}

// Saving and testing

// While it runs, further clicks do nothing. `disabled` would take the focus away.
function oneAtATime(control, work) {
  return async (...given) => {
    if (control.ariaDisabled === "true") return;
    control.ariaDisabled = true;
    try {
      await work(...given);
    } finally {
      control.ariaDisabled = false;
    }
  };
}

async function save(anyway) {
  notify("save");
  if (conflicts.length) {
    notify("save", "warn", "Nothing was saved. Choose between your text and theirs first.");
    return goTo(conflicts[0]);
  }
  const sent = structuredClone(draft);
  const answer = await ask(start.urls.save, { draft: sent, base, anyway });
  if (!answer) return notify("save", "warn", "The save was not confirmed. It is safe to press Save again.");
  const hasTypedOn = !same(draft, sent);
  if (hasTypedOn && answer.outcome !== "saved") return save(anyway);

  if (answer.outcome === "failures") {
    byId("failures").innerHTML = answer.html; // The server has escaped it.
    return byId("trial-dialog").showModal();
  }
  // If they have typed on, the next save merges that with whatever this one took in.
  if (hasTypedOn) [base, live] = [sent, answer.live];
  else if (answer.draft) ({ draft, base, live, conflicts } = answer);
  if (answer.outcome === "saved") {
    history.replaceState(null, "", live.urls.edit);
    for (const name of ["kept", "undo", "meanwhile", "test"]) notify(name);
    if (live.number !== start.live?.number) byId("fallbacks")?.remove();
  }
  changed();
  notify("save", answer.outcome !== "saved" ? "bad" : anyway ? "warn" : "good", answer.words);
  const [first] = [...conflicts, ...(answer.mistakes ?? [])];
  if (first && !hasTypedOn) goTo(first);
}

async function sendTest() {
  notify("test", "", "Sending…");
  const answer = await ask(start.urls.test, question());
  notify("test", answer?.is_sent ? "good" : "bad", answer?.words);
}

async function addLanguage(event) {
  event.preventDefault();
  const answer = await ask(start.urls.language, { given: byId("language").value });
  event.target.querySelector(".mistakes").textContent = answer?.words ?? "";
  if (answer?.words) return;
  byId("language-dialog").close();
  if (answer) languages.add(answer.tag);
}

function takeUpKeptWork() {
  const kept = keeper.read();
  if (!kept?.draft || same(kept.draft, base)) return keeper.forget();
  ({ draft, base, live, conflicts } = kept);
  const discard = () => {
    const discarded = { draft, base, live, conflicts };
    [draft, base, live, conflicts] = [structuredClone(start.draft), start.draft, start.live, []];
    changed();
    notify("kept", "", "They are discarded.", button("Undo", () => (({ draft, base, live, conflicts } = discarded), notify("kept"), changed())));
  };
  const when = new Date(kept.at).toLocaleString("en", { dateStyle: "medium", timeStyle: "short", timeZone: document.querySelector("[data-zone]").dataset.zone, hourCycle: "h23" });
  notify("kept", "warn", `Your unsaved changes of ${when} are back.`, button("Discard them", discard));
}

function startEditing() {
  takeUpKeptWork();
  const saveOnce = oneAtATime(byId("save"), save);
  byId("save").onclick = () => saveOnce(false);
  byId("save-anyway").onclick = () => (byId("trial-dialog").close(), saveOnce(true));
  byId("test").onclick = oneAtATime(byId("test"), sendTest);
  byId("add-language").onclick = () => (byId("language").form.reset(), byId("language-dialog").showModal());
  byId("language").form.onsubmit = addLanguage;
  for (const control of root.querySelectorAll("[data-close]")) control.onclick = () => control.closest("dialog").close();
  document.addEventListener("keydown", (event) => {
    if (event.key.toLowerCase() !== "s" || !(event.ctrlKey || event.metaKey) || event.altKey) return;
    event.preventDefault();
    if (!root.querySelector("dialog[open]")) saveOnce(false);
  });
  window.addEventListener("beforeunload", (event) => {
    // The link to sign in again leads back here, where the draft is taken up.
    if (isUnsaved() && !(isKept && byId("notice-server")?.contains(document.activeElement))) event.preventDefault();
  });
}

root.addEventListener("input", ({ target }) => {
  const field = allFields().find(({ area }) => area === target);
  if (!field) return target.matches("select, #reader-name") && refresh(TYPING_PAUSE);
  setText(field, target.value);
  if (!conflicts.length) notify("save");
  changed();
  suggest(field);
});
root.addEventListener("click", ({ target }) => {
  const { event, language, field } = target.dataset;
  if (!event) return;
  byId("trial-dialog").close();
  if (![...byId("event").options].some(({ value }) => value === event)) byId("event").add(new Option(target.textContent, event));
  byId("event").value = event;
  if (field) goTo({ ...target.dataset, language: language in draft.languages ? language : languages.current });
  else refresh();
});
root.addEventListener("focusin", ({ target }) => {
  const field = languages.fields.find(({ area }) => area === target);
  if (field !== lastField && field?.name in CHANNEL_OF_FIELD) showChannel(CHANNEL_OF_FIELD[field.name]);
  lastField = field ?? lastField;
});
for (const control of root.querySelectorAll("[data-show]")) control.onclick = () => showPane(control.dataset.show);
// Someone may have saved meanwhile, or the writer signed in again in another tab.
window.addEventListener("focus", () => refresh());

if (start.mayEdit) startEditing();
draw();
refresh();
