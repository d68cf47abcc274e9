// The line that says how the last change went, and offers to undo it.
import { button, h, letterOf } from "../dom.js";

const SHOWN_MS = 8000;

let lateWarning: HTMLElement | undefined;

export const dropLateWarning = (): void => lateWarning?.remove();

/** For a failure that comes after the preferences have left the page. It lies over the page until it is closed. */
export function warnLate(parent: Node, sheet: CSSStyleSheet, text: string, close: string, written: { lang: string; dir: string }): void {
  dropLateWarning();
  const bar = h("div", { part: "notice failure", class: "late", popover: "manual", role: "alert", ...written });
  const root = (lateWarning = h("div")).attachShadow({ mode: "open" });
  root.adoptedStyleSheets = [sheet];
  root.append(bar);
  parent.appendChild(lateWarning);
  bar.showPopover();
  bar.append(h("span", {}, text), button({ onclick: dropLateWarning }, close));
}

export class Notice {
  readonly #bar = h("div", { part: "notice", role: "status" });
  readonly node = h("div", { class: "dock" }, this.#bar);
  #undo?: HTMLButtonElement;
  #timer?: number;

  clear(): void {
    clearInterval(this.#timer);
    this.#undo = undefined;
    this.#bar.replaceChildren();
  }

  /** It stays until the next change, so that a failure cannot be missed. */
  warn(text: string): void {
    this.clear();
    this.#bar.part.add("failure");
    this.#bar.append(h("span", {}, text));
  }

  tell(text: string, about?: string, undo?: { label: string; onclick: () => void }): void {
    this.clear();
    this.#bar.part.remove("failure");
    this.#bar.append(h("span", {}, h("b", {}, text), about && h("bdi", {}, ` ${about}`)));
    if (undo) this.#bar.append((this.#undo = button({ part: "undo", "aria-keyshortcuts": "Control+Z Meta+Z", onclick: undo.onclick }, undo.label)));
    this.#timer = setInterval(() => this.#bar.matches(":hover, :focus-within") || this.clear(), SHOWN_MS);
  }

  /** The button may be many controls away. */
  onKey(event: KeyboardEvent): void {
    const isInText = event.target instanceof HTMLInputElement && event.target.type === "text";
    if (!this.#undo || letterOf(event) !== "Z" || !(event.ctrlKey || event.metaKey) || event.shiftKey || event.altKey || isInText) return;
    event.preventDefault();
    this.#undo.click();
  }
}
