// What both elements share: how a host says who is reading, the store that follows from that, and the words.
import { type GetToken, InboxStore, type Setup } from "messages-client";

export type Words = Record<string, string>;

/** The server puts these before the script. They serve until it has said who is reading. */
declare const WORDS: Pick<Setup, "strings" | "language"> & Partial<Setup>;

/** A module has no `currentScript`. */
export const SCRIPT = (document.currentScript ?? document.querySelector("script[src*='/inbox/widget']")) as HTMLScriptElement | null;

export function validLanguage(tag: string): string {
  try {
    return Intl.getCanonicalLocales(tag)[0]!;
  } catch {
    return navigator.language;
  }
}

export const filledIn = (text: string, values: Record<string, string | number> = {}): string =>
  String(text).replace(/\{(\w+)\}/g, (whole, key: string) => String(values[key] ?? whole));

// The second half of a double click, like a held Enter, would land on whatever the first has put in its place.
function ignoreRepeat(event: Event) {
  const { detail, repeat, key, target } = event as KeyboardEvent;
  if ((target as Element).matches("messages-preferences, input, textarea")) return;
  if (!(detail > 1 || (repeat && key === "Enter"))) return;
  event.preventDefault();
  event.stopPropagation();
}

export abstract class ReaderElement extends HTMLElement {
  static observedAttributes = ["server", "token", "lang"];

  #getToken?: GetToken;
  #strings?: Words;
  #givenStore?: InboxStore;
  #store?: InboxStore;
  #running?: AbortController;
  #isRestarting = false;

  constructor() {
    super();
    const root = this.attachShadow({ mode: "open" });
    for (const name of ["mousedown", "click", "keydown"]) root.addEventListener(name, ignoreRepeat, true);
  }

  get server(): string {
    return this.getAttribute("server") || (SCRIPT?.src ? new URL(SCRIPT.src).origin : "");
  }
  set server(url: string | null) {
    this.setAttribute("server", url ?? "");
  }

  get token(): string | null {
    return this.getAttribute("token");
  }
  set token(token) {
    this.setAttribute("token", token ?? "");
  }

  get getToken(): GetToken | undefined {
    return this.#getToken;
  }
  // A framework may hand over a new function at every render, which is no reason to reconnect.
  set getToken(getToken) {
    if (!getToken !== !this.#getToken) void this.#restart();
    this.#getToken = getToken;
  }

  get store(): InboxStore | undefined {
    return this.#givenStore;
  }
  set store(store) {
    if (store !== this.#givenStore) void this.#restart();
    this.#givenStore = store;
  }

  get strings(): Words | undefined {
    return this.#strings;
  }
  set strings(strings) {
    if (JSON.stringify(strings) === JSON.stringify(this.#strings)) return;
    this.#strings = strings;
    this.reword();
  }

  connectedCallback(): void {
    void this.#restart();
  }

  disconnectedCallback(): void {
    void this.#restart();
  }

  attributeChangedCallback(_name: string, before: string | null, after: string | null): void {
    if (before !== after) void this.#restart();
  }

  /** Shows this store until the signal is aborted. `language` is the page's. */
  protected abstract start(store: InboxStore, signal: AbortSignal, language: string): void;

  /** The host has given other `strings`. */
  protected abstract reword(): void;

  /** What the page set before this script ran hides the accessors. A subclass calls it, once its own fields exist. */
  protected takeProperties(...own: string[]): void {
    for (const name of ["server", "token", "getToken", "strings", "store", ...own] as (keyof this)[]) {
      if (!Object.hasOwn(this, name)) continue;
      const value = this[name];
      delete this[name];
      this[name] = value;
    }
  }

  protected say = (name: string, values: Record<string, string | number> = {}): string => {
    const { strings, plurals, language } = this.#store?.state.setup ?? WORDS;
    const counted = "count" in values ? plurals?.[new Intl.PluralRules(language).select(values.count as number)] : null;
    return filledIn(this.#strings?.[name] ?? counted?.[name] ?? strings[name] ?? WORDS.strings[name]!, values);
  };

  protected fire = (name: string, detail: unknown, cancelable = false): boolean =>
    this.dispatchEvent(new CustomEvent(name, { detail: structuredClone(detail), bubbles: true, composed: true, cancelable }));

  // Waits for the page's other changes of this moment, then starts once. A new token may be another person's.
  async #restart(): Promise<void> {
    if (this.#isRestarting) return;
    this.#isRestarting = true;
    await Promise.resolve();
    this.#isRestarting = false;
    this.#running?.abort();
    this.#store = undefined;
    if (!this.isConnected) return;
    const language = validLanguage(this.closest<HTMLElement>("[lang]")?.lang || navigator.language);
    this.#store = this.#givenStore ?? this.#ownStore(language);
    this.start(this.#store, (this.#running = new AbortController()).signal, language);
  }

  // `token` serves until it is refused, and `getToken` from then on.
  #ownStore(language: string): InboxStore {
    const given = this.token ? [this.token] : [];
    const getToken = (this.token || this.#getToken) && (() => given.pop() ?? this.#getToken?.());
    return new InboxStore(new URL(this.server || "/", location.href).href, getToken, { language });
  }
}
