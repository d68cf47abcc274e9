// What the parts of the form share, and the controls that save themselves.
import type { PreferencesGrid, PreferencesStore, Schemas } from "messages-client";

import { h, setText } from "../dom.js";

// A typed time passes through other times, and arrow keys pass through "Right away", which would send what waits.
const SETTLE_MS = 1000;

export type Values = Record<string, string>;
export type Setting = Schemas["GridSetting"];
export type Control = HTMLInputElement | HTMLSelectElement;

export interface Form {
  store: PreferencesStore;
  /** As it was when the form was built. Only values, choices and notices change without a new form. */
  grid: PreferencesGrid;
  /** Aborted when the form goes. */
  signal: AbortSignal;
  say: (name: string, values?: Values) => string;
  /** Calls `draw` after each change. */
  watch: (draw: (grid: PreferencesGrid) => void) => void;
  redraw: () => void;
  /** Says how it went, under this label. Gives the server's reason if it refused. */
  save: (values: Values, label: string, control: HTMLElement) => Promise<string | undefined>;
}

interface Binding {
  label: string;
  controls: [Control, ...Control[]];
  read: () => Values;
  show: (grid: PreferencesGrid) => void;
  /** Until it is, it is saved only when the focus leaves. */
  isComplete?: () => boolean;
  /** Where a refusal is shown. With none, what was refused goes back. */
  error?: HTMLElement;
}

/** Saves what is entered within `node`, and otherwise keeps it in step. Gives the function that drops what is unsaved. */
export function bind(form: Form, node: HTMLElement, { label, controls, read, show, isComplete, error }: Binding): () => void {
  let draft: { isSent: boolean } | undefined;
  let timer: number | undefined;
  let isByKey = false;

  const complain = (reason = "") => {
    if (!error) return;
    setText(error, reason);
    for (const control of controls) control.ariaInvalid = reason ? "true" : null;
  };
  const drop = () => {
    draft = undefined;
    complain();
    form.redraw();
  };
  const send = async () => {
    const sent = draft;
    if (!sent || sent.isSent) return;
    sent.isSent = true;
    const reason = await form.save(read(), label, controls[0]);
    if (draft !== sent) return;
    if (reason && error) complain(reason);
    else drop();
  };
  const sendIfComplete = () => {
    if (controls.every(({ validity }) => validity.valid) && (isComplete?.() ?? true)) void send();
  };

  node.addEventListener("input", ({ target }) => {
    draft = { isSent: false };
    clearTimeout(timer);
    const isTyped = target instanceof HTMLInputElement ? target.type !== "checkbox" : isByKey;
    if (isTyped) timer = setTimeout(sendIfComplete, SETTLE_MS);
    else void send();
  });
  node.addEventListener("keydown", ({ key }) => {
    isByKey = key !== "Enter" && key !== " ";
    if (key === "Enter") void send();
  });
  node.addEventListener("pointerdown", () => (isByKey = false));
  node.addEventListener("focusout", ({ relatedTarget }) => node.contains(relatedTarget as Node | null) || void send());
  document.addEventListener("visibilitychange", sendIfComplete, { signal: form.signal });
  form.signal.addEventListener("abort", sendIfComplete);
  form.watch((grid) => draft || show(grid));
  return drop;
}

/** Writing the same value again would move the caret, and what is half typed has no value to compare. */
export function setValue(input: HTMLInputElement, value: string): void {
  if (input.value !== value && !(input.validity.badInput && input.matches(":focus"))) input.value = value;
}

/** For what is half typed, something that the server refuses in the reader's words. Nothing would clear the setting. */
export const typedIn = (input: HTMLInputElement): string => (input.validity.badInput ? "?" : input.value);

/** A select lies unseen over its own text, which can wrap, as that of a select cannot. */
export function chooser(form: Form, find: (grid: PreferencesGrid) => Setting & { text?: string }, caption?: Node) {
  const { key, label } = find(form.grid);
  const select = h("select", { id: key, "aria-label": label });
  const text = h("span", { class: "text", "aria-hidden": "true" });
  const node = h("div", { class: "box", part: "control" }, caption, text, select);
  const showOption = () => setText(text, select.selectedOptions[0]?.text ?? "");
  let listed = "";
  const show = (grid: PreferencesGrid) => {
    const { choices, value, text: inForce } = find(grid);
    if (listed !== (listed = JSON.stringify(choices))) select.replaceChildren(...choices.map((each) => new Option(each.label, each.value)));
    if (select.value !== value) select.value = value;
    if (inForce) setText(text, inForce);
    else showOption();
  };
  select.addEventListener("input", showOption);
  bind(form, node, { label, controls: [select], read: () => ({ [key]: select.value }), show });
  return node;
}

export const hint = (text: string, id?: string) => h("p", { part: "hint", id }, text);

export const section = (heading: string, ...children: (Node | false)[]) =>
  h("div", { part: "section", role: "group", "aria-label": heading }, h("h2", { part: "heading" }, heading), ...children);
