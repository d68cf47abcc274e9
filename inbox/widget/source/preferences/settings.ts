// The sections below the grid: when digests arrive, quiet hours, the pause and the language.
import type { PreferencesGrid } from "messages-client";

import { button, h, setText } from "../dom.js";
import { bind, chooser, type Form, hint, section, setValue, typedIn } from "./form.js";
import { zonePicker } from "./zone.js";

const DAY_MS = 86_400_000;

const input = (type: string, id: string, describedBy: string) => h("input", { type, id, part: "control", "aria-describedby": describedBy });
const errorLine = (id: string) => h("p", { id, part: "error" });
const fields = (...children: Node[]) => h("div", { class: "fields" }, ...children);

function field(label: string, id: string, ...children: Node[]) {
  return h("div", { class: "field" }, h("label", { for: id, part: "label" }, label), ...children);
}

function digestTime(form: Form) {
  const { key, label, hint: usual } = form.grid.settings.digest_at;
  const [time, error] = [input("time", key, "usual-time time-error"), errorLine("time-error")];
  const node = field(label, key, time, hint(usual, "usual-time"), error);
  const show = ({ settings }: PreferencesGrid) => setValue(time, settings.digest_at.value);
  bind(form, node, { label, controls: [time], error, read: () => ({ [key]: typedIn(time) }), show });
  return node;
}

export function scheduleSection(form: Form): HTMLElement {
  const { key, label } = form.grid.settings.digest_weekday;
  const next = hint("");
  form.watch((grid) => setText(next, grid.next_digest));
  const weekday = field(label, key, chooser(form, ({ settings }) => settings.digest_weekday));
  return section(form.say("schedule"), next, fields(zonePicker(form), digestTime(form), weekday));
}

export function quietSection(form: Form): HTMLElement {
  const { quiet_from: first, quiet_until: last } = form.grid.settings;
  const [label, error] = [form.say("quietHours"), errorLine("quiet-error")];
  const [from, until] = [input("time", first.key, error.id), input("time", last.key, error.id)];
  const clear = button({ class: "link", part: "button" }, form.say("clearQuietHours"));
  const times = fields(field(first.label, from.id, from), field(last.label, until.id, until));
  const node = section(label, hint(form.say("quietHoursHint")), times, clear, error);
  const drop = bind(form, node, {
    label,
    controls: [from, until],
    error,
    read: () => ({ [first.key]: typedIn(from), [last.key]: typedIn(until) }),
    isComplete: () => !from.value === !until.value,
    show: ({ settings }) => {
      setValue(from, settings.quiet_from.value);
      setValue(until, settings.quiet_until.value);
      clear.hidden = !from.value;
    },
  });
  node.addEventListener("input", () => (clear.hidden = false));
  clear.addEventListener("click", () => {
    from.value = until.value = "";
    from.focus();
    void form.save({ [first.key]: "", [last.key]: "" }, label, from);
    drop();
  });
  return node;
}

export function pauseSection(form: Form): HTMLElement {
  const { key, label } = form.grid.settings.paused_until;
  const error = errorLine("pause-error");
  const [date, time] = [input("date", key, error.id), input("time", "pause-time", error.id)];
  // A year that is being typed passes through 0002. Their own today may be yesterday in UTC.
  [date.min, date.max] = [new Date(Date.now() - DAY_MS).toISOString().slice(0, 10), "9999-12-31"];
  const moment = fields(field(label, date.id, date), field(form.say("pauseTime"), time.id, time));
  const node = section(form.say("pause"), hint(form.say("pauseHint")), moment, error);
  bind(form, node, {
    label: form.say("pause"),
    controls: [date, time],
    error,
    read: () => ({ [key]: typedIn(date) && [typedIn(date), typedIn(time)].filter(Boolean).join("T") }),
    // A time may be given before its date.
    isComplete: () => Boolean(date.value || form.store.state.grid?.settings.paused_until.value),
    show: ({ settings }) => {
      setValue(date, settings.paused_until.date);
      setValue(time, settings.paused_until.time);
    },
  });
  return node;
}

export function languageSection(form: Form): HTMLElement {
  const { label, hint: reach } = form.grid.settings.language;
  return section(label, hint(reach), fields(chooser(form, ({ settings }) => settings.language)));
}
