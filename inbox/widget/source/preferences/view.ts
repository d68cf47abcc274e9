// One reader's preferences. The form is built once for each set of words and categories, and then kept in step.
import { type InboxStore, type PreferencesGrid, PreferencesStore, type Problem, type Undo } from "messages-client";

import { button, h, setText } from "../dom.js";
import { filledIn, type ReaderElement } from "../reader.js";
import { type Form, hint, type Values } from "./form.js";
import { gridSection } from "./grid.js";
import { dropLateWarning, Notice, warnLate } from "./notice.js";
import styles from "./preferences.css";
import { languageSection, pauseSection, quietSection, scheduleSection } from "./settings.js";

/** What the element gives its view. */
export interface Host {
  element: ReaderElement;
  store: InboxStore;
  /** Aborted when the element goes, or gets another store. */
  signal: AbortSignal;
  say: (name: string) => string;
  fire: (name: string, detail: unknown) => void;
}

const PARTS = "form status banner failure section heading hint grid row category cell chosen off locked label control option error button link notice undo";

const sheet = new CSSStyleSheet();
sheet.replaceSync(styles);

/** All that a form cannot change without being built again. */
const shapeOf = ({ language, channels, rows }: PreferencesGrid) =>
  JSON.stringify([language, channels.map(({ name }) => name), rows.map((row) => [row.type, row.label, row.hint, row.cells.map((cell) => cell.locked && cell.text)])]);

// The store may be that of another bundle, whose errors are of other classes.
const isNamed = (error: unknown, name: string) => error instanceof Error && error.name === name;
const reasonFor = (error: unknown) => (isNamed(error, "Problem") ? (error as Problem).errors[0]?.detail : undefined);

export class View {
  readonly #trouble = h("p", { part: "status", role: "status" });
  readonly #content = h("div", { class: "content" });
  readonly #notice = new Notice();
  readonly #node = h("div", { part: "form", tabindex: -1 }, this.#trouble, this.#content, this.#notice.node);
  readonly #host: Host;
  readonly #root: ShadowRoot;
  readonly #store: PreferencesStore;
  #form?: { shape: string; draws: ((grid: PreferencesGrid) => void)[]; life: AbortController };
  #lastChange?: symbol;
  // What a warning needs once the element has gone, and the store has forgotten the grid.
  readonly #bell?: ShadowRoot;
  #words: Values = {};

  constructor(host: Host) {
    [this.#host, this.#root, this.#store] = [host, host.element.shadowRoot!, PreferencesStore.of(host.store)];
    this.#root.adoptedStyleSheets = [sheet];
    this.#root.replaceChildren(this.#node);
    // Here and not in the bell, whose script every page loads.
    const around = host.element.getRootNode();
    if (around instanceof ShadowRoot && around.host.localName === "messages-inbox") {
      this.#bell = around;
      host.element.setAttribute("exportparts", PARTS.split(" ").map((part) => `${part}: preferences-${part}`).join());
      // The bell would be drawn anew, and take these preferences and their Undo away.
      this.#store.holdLanguage(host.signal);
    }
    this.#node.addEventListener("keydown", (event) => this.#notice.onKey(event));
    host.signal.addEventListener("abort", this.#store.subscribe(() => this.#draw()));
    host.signal.addEventListener("abort", () => this.#dropForm());
    this.#draw();
  }

  reword(): void {
    if (this.#form) this.#form.shape = "";
    this.#draw();
  }

  #say = (name: string, values?: Values): string =>
    filledIn(this.#host.element.strings?.[name] ?? this.#words[name] ?? this.#host.say(name), values);

  #draw(): void {
    if (this.#host.signal.aborted) return;
    const { grid, trouble } = this.#store.state;
    this.#words = { close: this.#host.say("close"), ...grid?.strings };
    setText(this.#trouble, trouble || !grid ? this.#say(trouble ?? "loading") : "");
    if (!grid) {
      this.#dropForm();
      this.#begin();
      return this.#content.replaceChildren();
    }
    const focused = this.#root.activeElement;
    if (this.#form?.shape !== shapeOf(grid)) this.#build(grid);
    for (const draw of this.#form?.draws ?? []) draw(this.#store.state.grid ?? grid);
    if (focused && !(focused.isConnected && focused.checkVisibility())) this.#focus(focused.id);
  }

  #focus(id: string, options: FocusOptions = { preventScroll: true }): void {
    const control = this.#root.getElementById(id);
    (control?.checkVisibility() ? control : this.#node).focus(options);
  }

  #dropForm(): void {
    const form = this.#form;
    this.#form = undefined;
    form?.life.abort();
  }

  #build(grid: PreferencesGrid): void {
    const [earlier, { session }] = [this.#form, this.#host.store];
    const { draws, life } = (this.#form = { shape: shapeOf(grid), draws: [] as ((grid: PreferencesGrid) => void)[], life: new AbortController() });
    const form: Form = {
      store: this.#store,
      grid,
      signal: life.signal,
      say: this.#say,
      watch: (draw) => void draws.push(draw),
      redraw: () => this.#draw(),
      // What was being typed is saved as the form goes, but never for the next reader.
      save: async (values, label, { id }) => (session === this.#host.store.session ? this.#save(values, label, id) : undefined),
    };
    const href = this.#host.store.state.setup?.preferences_url;
    const sections = [gridSection, scheduleSection, quietSection, pauseSection, languageSection].map((section) => section(form));
    const more = href ? [h("a", { part: "link", href, target: "_blank", rel: "noopener" }, this.#say("more"))] : [];
    this.#content.replaceChildren(hint(this.#say("savedAtOnce")), this.#banners(form), ...sections, ...more);
    Object.assign(this.#node, { lang: grid.language, dir: grid.direction });
    earlier?.life.abort();
  }

  #banners(form: Form): HTMLElement {
    const { key } = form.grid.settings.paused_until;
    const [addresses, until] = [h("div"), h("span")];
    const end = button({ id: "end-pause", class: "link", part: "button" }, this.#say("endPause"));
    end.addEventListener("click", () => void form.save({ [key]: "" }, this.#say("pause"), end));
    const away = h("p", { part: "banner" }, until, end);
    let shown = "";
    form.watch(({ notices, settings }) => {
      const banner = ({ kind, text }: (typeof notices)[number]) => h("p", { part: kind === "unsubscribed" ? "banner" : "banner failure" }, text);
      if (shown !== (shown = JSON.stringify(notices))) addresses.replaceChildren(...notices.map(banner));
      setText(until, settings.paused_until.text);
      away.hidden = !settings.paused_until.text;
    });
    return h("div", {}, addresses, away);
  }

  /** Undo is for the last change alone. Gives the test of whether this one still is. */
  #begin(): () => boolean {
    const change = (this.#lastChange = Symbol());
    this.#notice.clear();
    return () => change === this.#lastChange;
  }

  async #save(values: Values, label: string, id: string): Promise<string | undefined> {
    const [isLast, { session }] = [this.#begin(), this.#host.store];
    const language = this.#store.state.grid?.language;
    if (!this.#host.signal.aborted) dropLateWarning();
    try {
      const undo = await this.#store.change(values);
      if (!undo || session !== this.#host.store.session) return;
      const about = language === this.#store.state.grid?.language ? label : "";
      if (isLast()) this.#notice.tell(this.#say("saved"), about, { label: this.#say("undo"), onclick: () => void this.#undo(undo, id) });
      this.#announce();
    } catch (error) {
      this.#fail(error, session, label);
      return reasonFor(error);
    }
  }

  async #undo(undo: Undo, id: string): Promise<void> {
    const [undoing, isLast, { session }] = [undo(), this.#begin(), this.#host.store];
    this.#focus(id, {});
    try {
      await undoing;
      if (isLast()) this.#notice.tell(this.#say("undone"));
      this.#announce();
    } catch (error) {
      this.#fail(error, session);
    }
  }

  #announce(): void {
    const { grid } = this.#store.state;
    if (grid) this.#host.fire("messages-preferences-change", { grid });
  }

  #fail(error: unknown, session: InboxStore["session"], label?: string): void {
    this.#begin(); // So that no later "Saved" covers it.
    if (session !== this.#host.store.session) return;
    const reason = reasonFor(error);
    const text = reason ? `${this.#say("refused")} ${reason}` : this.#say(isNamed(error, "Overtaken") ? "conflict" : "failed");
    const labelled = label ? `${label} · ${text}` : text;
    if (this.#form) return this.#notice.warn(reason ? text : labelled);
    // Still on the page, the element has another reader by now, or none.
    if (this.#host.element.isConnected) return;
    const { lang, dir } = this.#node;
    warnLate(this.#bell?.isConnected ? this.#bell : document.body, sheet, labelled, this.#say("close"), { lang, dir });
  }
}
