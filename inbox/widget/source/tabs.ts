// The host's tabs: checking them, and the bar that shows them.
import { type InboxStore, LiveCounts, type Unsubscribe } from "messages-client";

import { button, h, setText } from "./dom.js";

const STATUSES = ["unread", "read", "snoozed", "archived"] as const;

export interface Tab {
  label?: string;
  types?: string[];
  status?: (typeof STATUSES)[number];
}

interface Words {
  language: string;
  say(name: string): string;
  label(type: string): string | false;
}

const DEFAULT_TABS: Tab[] = [{}, { status: "unread" }, { status: "snoozed" }, { status: "archived" }];

const isText = (value: unknown) => typeof value === "string" && value.trim() !== "";

function faultOf(tab: unknown): string | undefined {
  if (!tab || typeof tab !== "object" || Array.isArray(tab)) return " must be an object";
  const { label, types, status, ...others } = tab as Tab;
  const [other] = Object.keys(others);
  if (other) return `.${other} is unknown: a tab has label, types and status`;
  if (label != null && !isText(label)) return ".label must be text";
  if (types != null && !(Array.isArray(types) && types.length && types.every(isText))) return ".types must list one or more types";
  if (status != null && !STATUSES.includes(status)) return `.status must be left out, or be one of ${STATUSES.join(", ")}`;
}

/** Takes a list, or one in JSON. For a bad one it says why, and gives the default. */
export function tabsFrom(value: unknown): Tab[] {
  try {
    const tabs: unknown = typeof value === "string" ? JSON.parse(value) : value;
    if (tabs == null) return DEFAULT_TABS;
    if (!Array.isArray(tabs) || !tabs.length) throw new TypeError("tabs must be an array of one or more { label, types, status }");
    for (const [place, tab] of tabs.entries()) {
      const fault = faultOf(tab);
      if (fault) throw new TypeError(`tabs[${place}]${fault}`);
    }
    return (tabs as Tab[]).map(({ label, types, status }) => ({
      label,
      types: types ? [...new Set(types)] : undefined,
      status: status ?? undefined,
    }));
  } catch (error) {
    const { message } = error as Error;
    const fault = error instanceof SyntaxError ? `tabs is not JSON: ${message}` : message;
    console.error(`messages-inbox: ${fault}. The default tabs are shown.`);
    return DEFAULT_TABS;
  }
}

export class TabBar {
  readonly node: HTMLElement;
  readonly #buttons: HTMLElement[];
  readonly unread = new Map<Tab, number>();

  constructor(
    private readonly tabs: Tab[],
    private readonly words: Words,
    choose: (tab: Tab) => void,
  ) {
    this.#buttons = tabs.map((tab, place) => {
      const label = tab.label ?? tab.types?.map((type) => words.label(type) || type).join(", ") ?? words.say(tab.status ?? "all");
      const attributes = { id: `tab${place}`, part: "tab", role: "tab", "aria-controls": "list", onclick: () => choose(tab) };
      return button(attributes, h("bdi", {}, label), h("span", { part: "tab-count" }));
    });
    const onkeydown = (event: KeyboardEvent) => this.#onKey(event);
    this.node = h("div", { part: "tabs", role: "tablist", "aria-label": words.say("title"), onkeydown }, this.#buttons);
    this.node.hidden = tabs.length < 2;
  }

  /** Keeps `unread` current. It stays as it was afterwards, so that the tabs keep their widths until the next time. */
  count(store: InboxStore, changed: () => void): Unsubscribe[] {
    return this.tabs.filter(({ status = "unread" }) => status === "unread").map((tab) => {
      const counts = new LiveCounts(store, tab.types);
      const note = () => counts.state && this.unread.set(tab, counts.state.unread);
      const unsubscribe = counts.subscribe(() => note() && changed());
      note();
      return unsubscribe;
    });
  }

  /** Gives the button of the selected tab. */
  render(selected: Tab): HTMLElement | undefined {
    this.#buttons.forEach((node, place) => {
      const tab = this.tabs[place]!;
      const isSelected = tab === selected;
      for (const names of [node.part, node.classList]) names.toggle("selected", isSelected);
      node.ariaSelected = String(isSelected);
      node.tabIndex = isSelected ? 0 : -1;
      // Beside the default "Unread", a count on "All" would only repeat it.
      const unread = tab === DEFAULT_TABS[0] ? 0 : this.unread.get(tab);
      setText(node.lastChild, unread ? unread.toLocaleString(this.words.language) : "");
    });
    return this.#buttons[this.tabs.indexOf(selected)];
  }

  #onKey(event: KeyboardEvent): void {
    const place = this.#buttons.indexOf(event.target as HTMLElement);
    const step = this.node.matches(":dir(rtl)") ? -1 : 1;
    const wanted = { ArrowRight: place + step, ArrowLeft: place - step, Home: 0, End: -1 }[event.key];
    if (wanted === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    const next = this.#buttons.at(wanted % this.tabs.length);
    next?.focus();
    next?.click();
  }
}
