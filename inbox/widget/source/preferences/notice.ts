// The line that says how the last change went, and offers to undo it.
import { button, h } from "../dom.js";

const SHOWN_MS = 8000;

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

  /** The button may be many controls away. On a keyboard with other letters, it is the key in Z's place. */
  onKey(event: KeyboardEvent): void {
    const isZ = /^[a-z]$/i.test(event.key) ? event.key === "z" : event.code === "KeyZ";
    const isInText = event.target instanceof HTMLInputElement && event.target.type === "text";
    if (!this.#undo || !isZ || !(event.ctrlKey || event.metaKey) || event.shiftKey || event.altKey || isInText) return;
    event.preventDefault();
    this.#undo.click();
  }
}
