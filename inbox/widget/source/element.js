// <messages-inbox>: the bell, its badge, and where the popover goes.
import { InboxStore } from "messages-client";

import { button, h, icon, setText } from "./dom.js";
import { Panel } from "./panel.js";
import { checkSubscriptions } from "./subscriptions.js";
import STYLES from "./widget.css";

const SCRIPT_ORIGIN = document.currentScript?.src ? new URL(document.currentScript.src).origin : "";
const MARGIN = 8;

// A constructed sheet needs no `style-src` in the host page's policy.
const sheet = new CSSStyleSheet();
sheet.replaceSync(STYLES);

function validLanguage(tag) {
  try {
    return Intl.getCanonicalLocales(tag)[0];
  } catch {
    return navigator.language;
  }
}

// The second half of a double click, like a held Enter, would land on whatever the first has put in its place.
function ignoreRepeat(event) {
  if (!(event.detail > 1 || (event.repeat && event.key === "Enter"))) return;
  event.preventDefault();
  event.stopPropagation();
}

class MessagesInbox extends HTMLElement {
  static observedAttributes = ["server", "token", "lang"];

  #badge = h("span", { class: "badge", part: "badge", "aria-hidden": "true" });
  #bell = button(
    { class: "bell", part: "bell", popovertarget: "panel", "aria-haspopup": "dialog", "aria-expanded": false },
    h("slot", { name: "icon" }, icon("bell")),
    this.#badge,
  );
  #popover = h("div", { id: "panel", part: "panel", popover: "", role: "dialog", tabindex: -1, autofocus: "" });
  #announcer = h("span", { class: "unseen", role: "status" });
  #getToken;
  #strings;
  #language;
  #givenStore;
  #store;
  #unsubscribe;
  #shown; // The open tab, its list, and how to leave it.
  #panel;
  #panelSetup;
  #firedCounts;
  #seenCounts;
  #whileOpen;
  #isRestarting;

  constructor() {
    super();
    const root = this.attachShadow({ mode: "open" });
    root.adoptedStyleSheets = [sheet];
    root.append(this.#bell, this.#popover, this.#announcer);
    for (const name of ["mousedown", "click", "keydown"]) root.addEventListener(name, ignoreRepeat, true);
    this.#popover.addEventListener("beforetoggle", (event) => this.#toggled(event.newState === "open"));
    this.#popover.addEventListener("keydown", (event) => this.#panel?.onKey(event));
    // What the page set before this script ran hides the accessors.
    for (const name of ["server", "token", "getToken", "strings", "store"]) {
      if (!Object.hasOwn(this, name)) continue;
      const value = this[name];
      delete this[name];
      this[name] = value;
    }
  }

  get server() {
    return this.getAttribute("server") || SCRIPT_ORIGIN;
  }
  set server(url) {
    this.setAttribute("server", url ?? "");
  }

  get token() {
    return this.getAttribute("token");
  }
  set token(token) {
    this.setAttribute("token", token ?? "");
  }

  get getToken() {
    return this.#getToken;
  }
  // A framework may hand over a new function at every render, which is no reason to reconnect.
  set getToken(getToken) {
    if (!getToken !== !this.#getToken) this.#restart();
    this.#getToken = getToken;
  }

  get store() {
    return this.#givenStore;
  }
  set store(store) {
    if (store !== this.#givenStore) this.#restart();
    this.#givenStore = store;
  }

  get strings() {
    return this.#strings;
  }
  set strings(strings) {
    if (JSON.stringify(strings) === JSON.stringify(this.#strings)) return;
    [this.#strings, this.#panel] = [strings, null];
    this.#render();
  }

  open() {
    this.#popover.togglePopover(true);
  }

  close() {
    this.#popover.togglePopover(false);
  }

  connectedCallback() {
    this.#restart();
  }

  disconnectedCallback() {
    this.#toggled(false);
    this.#restart();
  }

  attributeChangedCallback(name, before, after) {
    if (before !== after) this.#restart();
  }

  // Waits for the page's other changes of this moment, then starts once. A new token may be another person's.
  async #restart() {
    if (this.#isRestarting) return;
    await (this.#isRestarting = true);
    this.#isRestarting = false;
    this.#unsubscribe?.();
    this.#shown?.leave();
    this.#store = this.#panel = this.#shown = null;
    if (!this.isConnected) return;
    this.#language = validLanguage(this.closest("[lang]")?.lang || navigator.language);
    const store = (this.#store = this.#givenStore ?? this.#ownStore());
    let checked;
    const update = () => {
      const { session } = store;
      if (store.state.setup && checked !== session) {
        checked = session;
        checkSubscriptions((subscription) => session.checkPush(subscription)).catch(console.warn);
      }
      if (this.#shown) this.#render();
    };
    this.#unsubscribe = store.subscribe(update);
    this.#show("all");
    update();
  }

  // `token` serves until it is refused, and `getToken` from then on.
  #ownStore() {
    const given = this.token ? [this.token] : [];
    const getToken = (this.token || this.#getToken) && (() => given.pop() ?? this.#getToken?.());
    return new InboxStore(new URL(this.server || "/", location.href).href, getToken, { language: this.#language });
  }

  #show(tab) {
    this.#shown?.leave();
    const list = this.#store.list({ status: tab === "all" ? undefined : tab });
    list.setInSight(Boolean(this.#whileOpen));
    this.#shown = { tab, list };
    this.#shown.leave = list.subscribe(() => this.#render());
    this.#render();
  }

  #say = (name, values = {}) => {
    const { strings, plurals, language } = this.#store?.state.setup ?? WORDS;
    const counted = "count" in values ? plurals?.[new Intl.PluralRules(language).select(values.count)] : null;
    const text = this.#strings?.[name] ?? counted?.[name] ?? strings[name] ?? WORDS.strings[name];
    return String(text).replace(/\{(\w+)\}/g, (whole, key) => values[key] ?? whole);
  };

  #fire = (name, detail, cancelable = false) =>
    this.dispatchEvent(new CustomEvent(name, { detail: structuredClone(detail), bubbles: true, composed: true, cancelable }));

  // Marks the popover with the language of its words, and returns the one for dates.
  #speak({ language, direction, locale = this.#language }) {
    const isThePages = `${this.#language}-`.startsWith(`${locale}-`);
    // A page may bring words of its own, in a language that the server has none in.
    const followsPage = isThePages && direction === "ltr" && (this.#strings || this.#language.startsWith(language));
    for (const [name, value] of [["lang", language], ["dir", direction]]) {
      if (followsPage) this.#popover.removeAttribute(name);
      else this.#popover.setAttribute(name, value);
    }
    return isThePages ? this.#language : validLanguage(locale);
  }

  #render() {
    if (!this.#store) return;
    const { counts, setup, trouble } = this.#store.state;
    const unread = counts?.unread ?? 0;
    const label = unread ? this.#say("bellUnread", { count: unread }) : this.#say("title");
    this.#bell.setAttribute("aria-label", label);
    setText(this.#badge, unread > 99 ? "99+" : unread ? String(unread) : "");

    const known = counts ?? (trouble && this.#firedCounts ? { unread: 0, unseen: 0 } : null);
    if (known && JSON.stringify(known) !== JSON.stringify(this.#firedCounts)) {
      if (unread > this.#firedCounts?.unread) setText(this.#announcer, label);
      this.#fire("messages-counts", (this.#firedCounts = known));
    }

    if (!this.#panel || this.#panelSetup !== setup) {
      const hadFocus = this.#popover.matches(":focus-within");
      const host = { say: this.#say, fire: this.#fire, language: this.#speak(setup ?? WORDS), close: () => this.close() };
      Object.assign(host, { shown: () => this.#shown, show: (tab) => this.#show(tab) });
      [this.#panel, this.#panelSetup] = [new Panel(this.#store, host), setup];
      this.#popover.setAttribute("aria-label", this.#say("title"));
      this.#popover.replaceChildren(...this.#panel.nodes);
      if (hadFocus) this.#popover.focus();
    }
    this.#panel.render();
    if (this.#whileOpen && counts?.unseen && counts !== this.#seenCounts && !document.hidden) {
      this.#seenCounts = counts;
      this.#store.markSeen().catch(() => (this.#seenCounts = null));
    }
  }

  #toggled(isOpen) {
    this.#whileOpen?.abort();
    this.#whileOpen = isOpen ? new AbortController() : null;
    this.#bell.setAttribute("aria-expanded", isOpen);
    this.#shown?.list.setInSight(isOpen);
    if (!isOpen) {
      // Browsers do this themselves, but not reliably inside a shadow root.
      if (this.#popover.matches(":focus-within")) this.#bell.focus();
      return;
    }
    const { signal } = this.#whileOpen;
    for (const name of ["resize", "scroll"]) addEventListener(name, () => this.#place(), { signal, capture: true });
    const clock = setInterval(() => this.#render(), 30_000);
    signal.addEventListener("abort", () => clearInterval(clock));
    this.#place();
    this.#render();
  }

  // Towards the middle of the window, and never outside it.
  #place() {
    const bell = this.#bell.getBoundingClientRect();
    const width = document.documentElement.clientWidth;
    const [above, below] = [bell.top, innerHeight - bell.bottom];
    const isDown = below >= above;
    const start = bell.left < width / 2 ? `${bell.left}px` : `${bell.right}px - var(--width)`;
    Object.assign(this.#popover.style, {
      left: `clamp(${MARGIN}px, ${start}, ${width - MARGIN}px - var(--width))`,
      top: isDown ? `${bell.bottom + MARGIN}px` : "auto",
      bottom: isDown ? "auto" : `${innerHeight - bell.top + MARGIN}px`,
      maxHeight: `${Math.max(above, below) - 2 * MARGIN}px`,
      // The page's colour scheme if it declares one, and otherwise the person's.
      colorScheme: getComputedStyle(this).colorScheme === "normal" ? "light dark" : "",
    });
  }
}

if (!customElements.get("messages-inbox")) customElements.define("messages-inbox", MessagesInbox);
