// <messages-inbox>: the bell, its badge, and where the panel goes: in a popover, or inline.
import "./preferences/element.js";

import { button, h, icon, OWN, setText } from "./dom.js";
import { Drawings } from "./drawings.js";
import { Panel } from "./panel.js";
import { ReaderElement, validLanguage } from "./reader.js";
import { checkSubscriptions } from "./subscriptions.js";
import { tabsFrom } from "./tabs.js";
import { Toasts } from "./toasts.js";
import STYLES from "./widget.css";

const MARGIN = 8;

// A constructed sheet needs no `style-src` in the host page's policy.
const sheet = new CSSStyleSheet();
sheet.replaceSync(STYLES.replace(/--(?!messages-)/g, OWN));

// Those whose list the reader can see. While there is one, their other elements show no toasts either.
const inSight = new Set();

class MessagesInbox extends ReaderElement {
  static observedAttributes = [...super.observedAttributes, "tabs", "inline", "toasts"];

  #badge = h("span", { part: "badge", "aria-hidden": "true" });
  #bell = button(
    { part: "bell", popovertarget: "panel", "aria-haspopup": "dialog", "aria-expanded": false },
    h("slot", { name: "icon" }, icon("bell")),
    this.#badge,
  );
  #popover = h("div", { id: "panel", part: "panel", popover: "", role: "dialog", tabindex: -1 });
  #announcer = h("span", { class: "unseen", role: "status" });
  #toasts = new Toasts((type) => this.#reveal(type));
  #drawings = new Drawings(this);
  #onScreen = new IntersectionObserver((entries) => this.inline && this.#toggled(entries.at(-1).isIntersecting));
  #tabs = tabsFrom();
  #language;
  #store;
  #shown; // The open tab, its list, and how to leave it.
  #panel;
  #panelSetup;
  #counted;
  #counting;
  #firedCounts;
  #seenCounts;
  #whileOpen; // Inline: while it is on the screen.

  constructor() {
    super();
    const root = this.shadowRoot;
    root.adoptedStyleSheets = [sheet];
    root.append(this.#bell, this.#popover, this.#announcer, this.#toasts.node, this.#toasts.announcer);
    this.#popover.addEventListener("beforetoggle", (event) => this.#toggled(event.newState === "open"));
    this.#popover.addEventListener("keydown", (event) => this.#panel?.onKey(event));
    this.takeProperties("tabs", "inline", "toasts", "renderItem");
  }

  get tabs() {
    return this.#tabs;
  }
  set tabs(given) {
    const tabs = tabsFrom(given);
    if (JSON.stringify(tabs) === JSON.stringify(this.#tabs)) return;
    const filterOf = (tab) => JSON.stringify([tab?.types, tab?.status]);
    [this.#tabs, this.#panel] = [tabs, null];
    if (this.#shown) this.#show(tabs.find((tab) => filterOf(tab) === filterOf(this.#shown.tab)) ?? tabs[0]);
  }

  get inline() {
    return this.hasAttribute("inline");
  }
  set inline(isInline) {
    this.toggleAttribute("inline", Boolean(isInline));
  }

  get toasts() {
    return this.hasAttribute("toasts");
  }
  set toasts(hasToasts) {
    this.toggleAttribute("toasts", Boolean(hasToasts));
  }

  get renderItem() {
    return this.#drawings.renderItem;
  }
  set renderItem(renderItem) {
    if (renderItem === this.renderItem) return;
    this.#drawings.renderItem = renderItem;
    this.#drawings.keepOnly();
    this.#panel?.forgetLooks();
    this.#render();
  }

  open() {
    if (!this.inline) this.#popover.togglePopover(true);
  }

  close() {
    if (!this.inline) this.#popover.togglePopover(false);
  }

  connectedCallback() {
    this.#reframe(); // An `inline` that the constructor took over calls nothing.
    super.connectedCallback();
  }

  disconnectedCallback() {
    this.#watchScreen();
    super.disconnectedCallback();
  }

  attributeChangedCallback(name, before, after) {
    if (before === after) return;
    if (name === "tabs") this.tabs = after;
    else if (name === "toasts") this.#toasts.clear();
    else if (name === "inline") this.#reframe();
    else super.attributeChangedCallback(name, before, after);
  }

  #reframe() {
    Object.assign(this.#popover, { popover: this.inline ? null : "auto", role: this.inline ? "region" : "dialog" });
    this.#popover.removeAttribute("style");
    this.#panel = null;
    this.#watchScreen();
  }

  #watchScreen() {
    this.#onScreen.disconnect();
    if (this.inline && this.isConnected) this.#onScreen.observe(this.#popover);
    this.#toggled(false);
  }

  start(store, signal, language) {
    [this.#store, this.#language] = [store, language];
    let checked;
    const update = () => {
      const { session } = store;
      if (store.state.setup && checked !== session) {
        checked = session;
        checkSubscriptions((subscription) => session.checkPush(subscription)).catch(console.warn);
      }
      this.#render();
    };
    const subscriptions = [
      store.subscribe(update),
      store.onItem((item) => this.#arrived(item)),
      store.onChange((id, item) => this.#toasts.follow(id, item)),
    ];
    // Preferences that have this store pass a new language on by themselves.
    const followLanguage = (event) =>
      event.composedPath()[0].store === store || event.detail.grid.language === store.state.setup?.language || store.reload();
    addEventListener("messages-preferences-change", followLanguage, { signal });
    signal.addEventListener("abort", () => {
      subscriptions.forEach((end) => end());
      this.#shown?.leave();
      this.#count(null);
      this.#store = this.#panel = this.#shown = null;
      this.#drawings.keepOnly();
      this.#toasts.clear();
      inSight.delete(this);
    });
    this.#show(this.#tabs[0]);
    update();
  }

  reword() {
    this.#panel = null;
    this.#render();
  }

  #show(tab) {
    this.#shown?.leave();
    const list = this.#store.list(tab);
    this.#shown = { tab, list, leave: list.subscribe(() => this.#render()) };
    this.#render();
  }

  // A closed bell asks for no tab's count.
  #count(tabBar) {
    if (tabBar === this.#counted) return;
    this.#counting?.forEach((end) => end());
    this.#counted = tabBar;
    this.#counting = tabBar?.count(this.#store, () => queueMicrotask(() => this.#render()));
  }

  // The list may have been left on a tab that lacks what a toast told of, or scrolled down.
  #reveal(type) {
    const tab = [this.#shown.tab, ...this.#tabs].find(({ types, status }) => !status && (!types || types.includes(type)));
    if (tab && tab !== this.#shown.tab) this.#show(tab);
    this.open();
    this.#panel.showNewest();
    if (this.inline) this.scrollIntoView({ block: "nearest" });
  }

  #arrived(item) {
    if (!this.fire("messages-item", { item }, true) || !this.toasts || !this.#panel) return;
    if ([...inSight].some((other) => other.#panelSetup?.reader === this.#panelSetup?.reader)) return;
    this.#toasts.node.style.colorScheme = this.#colorScheme;
    this.#toasts.show(item, this.#panel);
  }

  get #isInSight() {
    const isVisible = !this.inline || this.checkVisibility({ visibilityProperty: true, opacityProperty: true });
    return Boolean(this.#whileOpen) && isVisible && !document.hidden && !this.#panel?.showsPreferences;
  }

  // The page's colour scheme if it declares one, and otherwise the person's.
  get #colorScheme() {
    return getComputedStyle(this).colorScheme === "normal" ? "light dark" : "";
  }

  // Marks the popover with the language of its words, and returns the one for dates.
  #speak({ language, direction, locale = this.#language }) {
    const isThePages = `${this.#language}-`.startsWith(`${locale}-`);
    // A page may bring words of its own, in a language that the server has none in.
    const followsPage = isThePages && direction === "ltr" && (this.strings || this.#language.startsWith(language));
    for (const [name, value] of [["lang", language], ["dir", direction]]) {
      for (const node of [this.#popover, this.#toasts.node]) {
        if (followsPage) node.removeAttribute(name);
        else node.setAttribute(name, value);
      }
    }
    return isThePages ? this.#language : validLanguage(locale);
  }

  #render() {
    if (!this.#shown) return;
    const { counts, setup, trouble } = this.#store.state;
    const unread = counts?.unread ?? 0;
    const label = unread ? this.say("bellUnread", { count: unread }) : this.say("title");
    this.#bell.setAttribute("aria-label", label);
    setText(this.#badge, unread > 99 ? "99+" : unread ? String(unread) : "");

    // With a given store, an earlier element may have told the page of the last reader's counts.
    const known = counts ?? (trouble && (this.#firedCounts || this.store) ? { unread: 0, unseen: 0 } : null);
    if (known && JSON.stringify(known) !== JSON.stringify(this.#firedCounts)) {
      if (unread > this.#firedCounts?.unread) setText(this.#announcer, label);
      this.fire("messages-counts", (this.#firedCounts = known));
    }

    if (!this.#panel || this.#panelSetup !== setup) {
      const hadFocus = this.#popover.matches(":focus-within");
      const host = { say: this.say, fire: this.fire, language: this.#speak(setup ?? WORDS), close: () => this.close() };
      Object.assign(host, { shown: () => this.#shown, show: (tab) => this.#show(tab), render: () => this.#render() });
      Object.assign(host, { tabs: this.#tabs, drawings: this.#drawings, strings: this.strings });
      Object.assign(host, { isInline: this.inline, isInSight: () => this.#isInSight });
      this.#drawings.keepOnly();
      if (this.#panelSetup !== setup) this.#toasts.clear();
      [this.#panel, this.#panelSetup] = [new Panel(this.#store, host), setup];
      this.#popover.ariaLabel = this.#toasts.node.ariaLabel = this.say("title");
      this.#popover.replaceChildren(...this.#panel.nodes);
      if (hadFocus) this.#popover.focus();
    }
    this.#count(this.#whileOpen ? this.#panel.tabBar : null);
    this.#panel.render();
    const isInSight = this.#isInSight;
    this.#shown.list.setInSight(isInSight);
    inSight[isInSight ? "add" : "delete"](this);
    if (isInSight) this.#toasts.clear();
    if (isInSight && counts?.unseen && counts !== this.#seenCounts) {
      this.#seenCounts = counts;
      this.#store.markSeen().catch(() => (this.#seenCounts = null));
    }
  }

  #toggled(isOpen) {
    this.#whileOpen?.abort();
    this.#whileOpen = isOpen ? new AbortController() : null;
    this.#bell.setAttribute("aria-expanded", isOpen);
    this.#popover.autofocus = isOpen && !this.inline;
    if (!isOpen && !this.inline) {
      const hadFocus = this.#popover.matches(":focus-within");
      this.#panel?.showPreferences(false);
      // Browsers do this themselves, but not reliably inside a shadow root.
      if (hadFocus) this.#bell.focus();
    }
    if (isOpen) {
      const { signal } = this.#whileOpen;
      const render = () => this.#render();
      for (const name of ["resize", "scroll"]) addEventListener(name, () => this.#place(), { signal, capture: true });
      document.addEventListener("visibilitychange", render, { signal });
      // Nothing tells of a change of `visibility` or `opacity` around an inline list.
      let wasInSight = this.#isInSight;
      const clocks = [setInterval(render, 30_000), setInterval(() => wasInSight === (wasInSight = this.#isInSight) || render(), 500)];
      signal.addEventListener("abort", () => clocks.forEach(clearInterval));
      this.#place();
      // A closed popover cannot be scrolled, and this one is only about to open.
      if (!this.inline && this.#store?.state.counts?.unseen) requestAnimationFrame(() => (this.#popover.querySelector(".list").scrollTop = 0));
    }
    this.#render();
  }

  // Towards the middle of the window, and never outside it.
  #place() {
    if (this.inline) return this.#panel?.noteSeen();
    const bell = this.#bell.getBoundingClientRect();
    const width = document.documentElement.clientWidth;
    const [above, below] = [bell.top, innerHeight - bell.bottom];
    const isDown = below >= above;
    const start = bell.left < width / 2 ? `${bell.left}px` : `${bell.right}px - var(${OWN}width)`;
    Object.assign(this.#popover.style, {
      left: `clamp(${MARGIN}px, ${start}, ${width - MARGIN}px - var(${OWN}width))`,
      top: isDown ? `${bell.bottom + MARGIN}px` : "auto",
      bottom: isDown ? "auto" : `${innerHeight - bell.top + MARGIN}px`,
      maxHeight: `${Math.max(above, below) - 2 * MARGIN}px`,
      colorScheme: this.#colorScheme,
    });
  }
}

if (!customElements.get("messages-inbox")) customElements.define("messages-inbox", MessagesInbox);
