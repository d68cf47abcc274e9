// New items, shown for a moment in a corner of the window.
import { type Item, statusOf } from "messages-client";

import { faces } from "./avatar.js";
import { button, h, isHeld, setText, toolButton, writtenAs } from "./dom.js";

const MOST = 3;
const SECONDS = 7;
const MORE = "more"; // The key of the toast that counts those for which there was no room.

interface Panel {
  say(name: string, values?: object): string;
  isUrgent(item: Item): boolean;
  activate(event: Event, detail: object): boolean;
}

interface Toast {
  node: HTMLElement;
  secondsLeft: number;
  isUrgent?: boolean;
  item?: Item;
}

export class Toasts {
  readonly node: HTMLElement = h("div", { part: "toasts", popover: "manual", role: "group" });
  // Apart from the toasts, since a live region must be on the page before what it announces.
  readonly announcer: HTMLElement = h("div", { class: "unseen", "aria-live": "polite" });
  readonly #toasts = new Map<string, Toast>();
  #unshown = 0;
  #clock?: ReturnType<typeof setInterval>;
  #cameFrom?: HTMLElement | null;

  constructor(private readonly openList: (type?: string | null) => void) {
    this.node.addEventListener("keydown", (event) => event.key === "Escape" && this.clear());
    this.node.addEventListener("focusin", ({ relatedTarget }) => {
      if (!this.node.contains(relatedTarget as Node)) this.#cameFrom = relatedTarget as HTMLElement | null;
    });
  }

  show(item: Item, panel: Panel): void {
    const isUrgent = panel.isUrgent(item);
    // So that one lively thread does not take all the room.
    for (const [key, { item: earlier, isUrgent, node }] of this.#toasts) {
      if (item.subject && earlier?.subject === item.subject && !isUrgent && !isHeld(node)) this.#remove(key);
    }
    const shown = [...this.#toasts].filter(([key]) => key !== MORE);
    const isFull = shown.length >= MOST;
    // Only what is urgent pushes another out, so that a burst leaves time to read.
    const [pushedOut] = (isFull && isUrgent && shown.find(([, toast]) => !toast.isUrgent && !isHeld(toast.node))) || [];
    if (pushedOut) this.#remove(pushedOut);
    if (isFull) this.#countUnshown(panel);
    if (isFull && !pushedOut) return;
    this.#add(item.id, { node: this.#drawn(item, panel), secondsLeft: SECONDS * (isUrgent ? 2 : 1), isUrgent, item });
    this.announcer.append(h("p", { "data-id": item.id, ...writtenAs(item) }, item.title));
  }

  /** A toast goes when its item is retracted, corrected or dealt with elsewhere. */
  follow(id: string, item: Item | null): void {
    if (!item || statusOf(item) !== "unread" || item.revised_at !== this.#toasts.get(id)?.item?.revised_at) this.#remove(id);
  }

  clear(): void {
    for (const key of this.#toasts.keys()) this.#remove(key);
  }

  #drawn(item: Item, panel: Panel): HTMLElement {
    const url = item.entries ? null : (item.url ?? null);
    const onclick = (event: MouseEvent) => {
      if (event.button > 1) return;
      if (panel.activate(event, { item, url }) && !url) this.openList(item.type);
      this.#remove(item.id);
    };
    const title = { part: "toast-title", ...writtenAs(item), onclick };
    const words = h("span", {}, item.title);
    return h(
      "div",
      { part: panel.isUrgent(item) ? "toast urgent" : "toast" },
      faces(item, item.actor ? [item.actor] : [], panel),
      h(
        "div",
        { class: "toast-text" },
        url ? h("a", { ...title, href: url, onauxclick: onclick }, words) : button(title, words),
        item.body_text && h("p", { part: "toast-body", ...writtenAs(item) }, item.body_text.slice(0, 300)),
      ),
      toolButton("close", panel.say("close"), { onclick: () => this.#remove(item.id) }),
    );
  }

  #countUnshown(panel: Panel): void {
    const onclick = () => {
      this.clear();
      this.openList();
    };
    const node = this.#toasts.get(MORE)?.node ?? button({ part: "toast more", onclick });
    setText(node, panel.say("andMore", { count: ++this.#unshown }));
    this.#add(MORE, { node, secondsLeft: SECONDS });
  }

  #add(key: string, toast: Toast): void {
    if (key !== MORE) this.#remove(key);
    this.#toasts.set(key, toast);
    // The stack grows upwards, so that none moves from under the pointer.
    if (!toast.node.parentNode) this.node.prepend(toast.node);
    this.node.togglePopover(true);
    this.#clock ??= setInterval(() => this.#tick(), 1000);
  }

  #tick(): void {
    if (document.hidden || isHeld(this.node)) return;
    for (const [key, toast] of this.#toasts) if (!--toast.secondsLeft) this.#remove(key);
  }

  #remove(key: string): void {
    const node = this.#toasts.get(key)?.node;
    if (!node) return;
    const hadFocus = node.matches(":focus-within");
    this.#toasts.delete(key);
    node.remove();
    this.announcer.querySelector(`[data-id="${key}"]`)?.remove();
    if (key === MORE) this.#unshown = 0;
    if (hadFocus) this.#cameFrom?.focus();
    if (this.#toasts.size) return;
    clearInterval(this.#clock);
    this.#clock = undefined;
    if (this.node.matches(":popover-open")) this.node.hidePopover();
  }
}
