// The inbox, in a popover or inline: its header, tabs, list and notices. It is built once for each set of words and tabs.
import { bodyKey } from "./body.js";
import { ago, arrange, button, h, icon, isHeld, letterOf, setText, toolButton } from "./dom.js";
import { row } from "./row.js";
import { TabBar } from "./tabs.js";

const CONTROLS = "a[href], button, input, select, textarea, label, summary, [contenteditable], [role=button], [tabindex]";
const EMPTY = { unread: "emptyUnread", snoozed: "emptySnoozed", archived: "emptyArchived" };
const NOTICE_MS = 8000;
const REACTION_MS = 600;

// A subject's row keeps its key as items join and leave, and so keeps its focus and what is open in it.
const keyOf = (item) => (item.subject && !item.within ? `thread:${item.subject}` : item.id);

export class Panel {
  unfolded = new Set(); // The long bodies that the reader has opened.
  #store;
  #host;
  #rows = new Map();
  #threadCursors = new Map();
  #parts = {};
  tabBar;
  #home; // Where the focus goes when no row can take it.
  #noticeTimer;
  #lastAction;
  #seenUpTo;
  #isChanging = false;
  #lost; // The row that had the focus when it went. A thread is back as soon as its earlier items are fetched.

  // `host` gives the words, the language, the tabs, the open one with its list, the page's drawings, and what the element does.
  constructor(store, host) {
    this.#store = store;
    this.#host = host;
    this.language = host.language;
    this.firstWorkingDay = store.state.setup?.first_working_day ?? 0;
    const say = (this.say = host.say);
    const { setup } = store.state;
    const keep = (name, node) => (this.#parts[name] = node);
    const tool = (name, state, onclick) => keep(name, toolButton(name, say(name), { part: `tool ${state}`, onclick }));

    this.tabBar = new TabBar(host.tabs, this, host.show);
    const list = keep("list", h("ul"));
    const empty = keep("empty", h("div", { part: "empty" }, icon("tray"), h("p")));
    const older = keep("older", button({ part: "older", onclick: () => this.#showOlder() }, say("showOlder")));
    const scroller = { id: "list", part: "list", role: host.tabs.length > 1 ? "tabpanel" : null, tabindex: -1, onscroll: () => this.noteSeen() };
    const inbox = [
      this.tabBar.node,
      keep("trouble", h("p", { part: "trouble", role: "status" })),
      keep("scroller", h("div", scroller, list, empty, older)),
      keep("notice", h("div", { part: "notice", role: "status" })),
      setup?.inbox_url && h("a", { part: "footer", href: setup.inbox_url, target: "_blank", rel: "noopener" }, say("openInbox")),
    ];
    this.nodes = [
      h(
        "div",
        { part: "header" },
        tool("back", "back", () => this.showPreferences(false)),
        h("div", {}, keep("heading", h("h2", { part: "heading" })), setup && h("p", { part: "tenant" }, h("bdi", {}, setup.tenant_name))),
        tool("markAllRead", "mark-all", () => this.#markAllRead()),
        tool("preferences", "settings", () => this.showPreferences(true)),
        !host.isInline && tool("close", "close", host.close),
      ),
      keep("inbox", h("div", { class: "inbox" }, inbox)),
      keep("settings", h("div", { part: "preferences", hidden: "" })),
    ];
    new ResizeObserver(() => this.noteSeen()).observe(this.#parts.scroller);
  }

  get #list() {
    return this.#host.shown().list;
  }

  get showsPreferences() {
    return !this.#parts.settings.hidden;
  }

  showPreferences(isShown) {
    const { inbox, settings, back, preferences } = this.#parts;
    if (isShown === this.showsPreferences) return;
    const hadFocus = inbox.parentNode.matches(":focus-within");
    [inbox.hidden, settings.hidden] = [isShown, !isShown];
    settings.replaceChildren(isShown ? Object.assign(h("messages-preferences"), { store: this.#store, strings: this.#host.strings }) : "");
    this.#host.render();
    if (hadFocus) (isShown ? back : preferences).focus();
  }

  render() {
    const { tab } = this.#host.shown();
    const { counts, setup, trouble } = this.#store.state;
    const { rows: items, hasMore: next, isLoading } = this.#list.state;
    const parts = this.#parts;
    const restoreFocus = this.#rememberFocus();
    const selected = this.tabBar.render(tab);
    this.#home = this.tabBar.node.hidden ? parts.scroller : selected;
    if (this.#home === selected) parts.scroller.setAttribute("aria-labelledby", selected.id);
    setText(parts.heading, this.say(this.showsPreferences ? "preferences" : "title"));
    parts.back.hidden = !this.showsPreferences;
    parts.preferences.hidden = this.showsPreferences || !setup;
    setText(parts.trouble, trouble ? this.say(trouble) : "");
    parts.markAllRead.hidden = this.showsPreferences || (tab.status ?? "unread") !== "unread";
    parts.markAllRead.disabled = !(this.tabBar.unread.get(tab) && items);
    parts.older.hidden = !next;
    parts.empty.hidden = Boolean(items ? items.length || next : trouble);
    setText(parts.empty.lastChild, this.say(items ? (EMPTY[tab.status] ?? "emptyAll") : isLoading || !counts ? "loading" : "failed"));

    const [aimedAt] = [...this.#rows].find(([, { node }]) => node.matches(":hover")) ?? [];
    const heightOfAim = () => this.#rows.get(aimedAt)?.node.getBoundingClientRect().top;
    const height = heightOfAim();
    this.#rows = new Map((items ?? []).flatMap((item) => this.#opened(item)).map((item) => [keyOf(item), this.#row(item)]));
    arrange(parts.list, [...this.#rows.values()].map(({ node }) => node));
    this.#host.drawings.keepOnly(this.#rows);
    for (const key of this.#rows.keys()) {
      const time = this.#find(key, "time");
      setText(time, ago(time.dateTime, this.language));
    }
    // Another row may have slid under the pointer, and a click that is on its way was not meant for that one.
    if (heightOfAim() !== height && !this.#isChanging) parts.list.animate({ pointerEvents: ["none", "none"] }, REACTION_MS);
    restoreFocus();
    this.noteSeen();
  }

  // In a row, or in the default content that a host's drawing of it holds.
  #find(key, selector) {
    return this.#rows.get(key)?.node.querySelector(selector) ?? this.#host.drawings.contentOf(key)?.querySelector(selector);
  }

  // What arrives while the list is closed or scrolled down lands out of sight, and so does a thread that it joins.
  noteSeen() {
    const { scroller } = this.#parts;
    const frame = scroller.getBoundingClientRect();
    if (!frame.height || !this.#host.isInSight()) return;
    if (scroller.scrollTop < 1 && frame.top > -1) this.#seenUpTo = this.#list.state.cursor;
    for (const each of this.#rows.values()) {
      if (each.seenUpTo >= each.arrival) continue;
      const { top, bottom } = each.node.querySelector(".title").getBoundingClientRect();
      if (bottom > Math.max(frame.top, 0) && top < Math.min(frame.bottom, innerHeight)) each.seenUpTo = each.arrival;
    }
  }

  // An open thread's items follow it as rows of their own. The last says how many are still to be fetched.
  #opened(item) {
    const known = this.#rows.get(keyOf(item));
    // A reply must not take away the message that is being read.
    if (item.members && this.#find(keyOf(item), ".fold[aria-expanded=true]") && item.arrival > known.arrival) known.view.expanded = true;
    if (!item.members || !known?.view.expanded) return [item];
    const members = item.members.map((member) => ({ ...member, within: item.id }));
    members.at(-1).unloaded = item.count - members.length;
    return [item, ...members];
  }

  #lookOf(item) {
    const unfolded = (item.entries ?? [item.urgent_item ?? item, item]).map((content) => this.unfolded.has(bodyKey(content)));
    const shown = { ...item, members: null, latest: null, read_at: !item.read_at };
    return JSON.stringify([shown, unfolded], (name, value) => (name === "seen_at" ? null : value));
  }

  // A row is rebuilt only when it would look different.
  #row(item) {
    const isBack = this.#lost?.key === keyOf(item);
    const { view = {}, look, node, seenUpTo = item.arrival } = (isBack ? this.#lost.row : this.#rows.get(keyOf(item))) ?? {};
    const wanted = this.#lookOf(item) + JSON.stringify(view);
    return { view, seenUpTo, arrival: item.arrival, look: wanted, node: look === wanted && !isBack ? node : row(item, view, this) };
  }

  draw(item, view, content) {
    return this.#host.drawings.draw(keyOf(item), item, this.#lookOf(item) + Boolean(view.expanded), content);
  }

  forgetLooks() {
    for (const each of this.#rows.values()) each.look = null;
  }

  // A click on a host's drawing is one on the row's title, unless it is on a control.
  clickDrawing(event, item, lead) {
    const path = event.composedPath();
    const control = path.slice(0, path.indexOf(event.currentTarget)).find((node) => node.matches?.(CONTROLS));
    const { ctrlKey, metaKey, shiftKey } = event;
    const click = new MouseEvent("click", { cancelable: true, ctrlKey, metaKey, shiftKey });
    const isOurs = control?.getRootNode() === this.#host.drawings.contentOf(keyOf(item));
    // Later, since a framework hears of the click only at its root.
    if (!control) setTimeout(() => event.defaultPrevented || this.#find(keyOf(item), "[data-role=title]")?.dispatchEvent(click));
    else if (control.href && !isOurs) this.activate(event, { item: lead, url: control.href });
  }

  // When the focused control goes, the same one in the row that takes its place gets the focus. But if another row
  // takes its place and the reader did not cause that, no control does: they would press it unawares.
  #rememberFocus() {
    const { list } = this.#parts;
    const root = list.getRootNode();
    const before = root.activeElement?.closest(".item") ?? list.querySelector(".item:focus-within");
    const drawn = before && !root.activeElement && root.host.getRootNode().activeElement;
    const focused = drawn ? (drawn.shadowRoot?.activeElement ?? drawn) : root.activeElement;
    const place = focused === this.#parts.older ? list.children.length : [...list.children].indexOf(before);
    const [key, had] = [...this.#rows].find(([, { node }]) => node === before) ?? [];
    if (this.#lost?.heir !== focused) this.#lost = null;
    return () => {
      if (this.#rows.has(this.#lost?.key)) {
        this.#find(this.#lost.key, `[data-role="${this.#lost.role}"]`)?.focus({ preventScroll: Boolean(this.#lost.row) });
        this.#lost = null;
      }
      if (drawn && focused.isConnected) return focused.focus({ preventScroll: true });
      if (!focused || (focused.isConnected && !focused.hidden && !focused.disabled)) return;
      // An open thread's last item becomes the thread's row.
      const same = this.#rows.get(key) ?? [...this.#rows.values()].find(({ node }) => node.dataset.id === key);
      const heir = same?.node ?? list.children[Math.min(place, list.children.length - 1)];
      const control = (role) => this.#find(same ? key : null, `[data-role="${role}"]`) ?? heir?.querySelector(`[data-role="${role}"]`);
      const isUnasked = before && !this.#isChanging;
      const target = focused === before || (isUnasked && !same) ? heir : (control(focused.dataset.role) ?? control("title"));
      (target ?? this.#home).focus({ preventScroll: Boolean(isUnasked || same) });
      if (isUnasked && !same) this.#lost = { key, row: had, role: focused.dataset.role, heir: root.activeElement };
    };
  }

  // A key walks the rows, or presses the button that names it.
  onKey(event) {
    const [path, key] = [event.composedPath(), letterOf(event)];
    const isChord = event.altKey || event.shiftKey || ((event.ctrlKey || event.metaKey) && key !== "Z");
    if (isChord || this.showsPreferences || path[0].matches("input, select, textarea, [contenteditable]")) return;
    const { list, notice, markAllRead } = this.#parts;
    const from = path.find((node) => node.parentNode === list);
    // A row itself has the focus when it took another's place unasked, and a key was not meant for it.
    const isBetweenRows = from === path[0];
    const [isDown, isUp] = [key === "ARROWDOWN" || key === "J", key === "ARROWUP" || key === "K"];
    const buttons = [markAllRead, ...notice.children, ...(from && !isBetweenRows ? from.querySelectorAll("button") : [])];
    const pressed = buttons.find((each) => each.ariaKeyShortcuts === key && !each.hidden);
    if (!(isDown || isUp || pressed)) return;
    event.preventDefault();
    event.stopPropagation(); // The host's page may have a use for the same letter.
    if (!pressed) {
      const to = !from ? list.firstChild : isUp ? from.previousSibling : isBetweenRows ? from : from.nextSibling;
      to?.querySelector("[data-role=title]").focus();
    } else if (!event.repeat) {
      pressed.click();
      if (key === "S") list.querySelector(".item:focus-within [data-role=snoozeHour]")?.focus();
    }
  }

  showNewest() {
    this.showPreferences(false);
    this.#parts.scroller.scrollTop = 0;
  }

  label(type) {
    const categories = this.#store.state.setup?.categories ?? {};
    return Object.hasOwn(categories, type) && categories[type];
  }

  colour(type) {
    const colours = this.#store.state.setup?.category_colours ?? {};
    return Object.hasOwn(colours, type) ? colours[type] : null;
  }

  isUrgent(item) {
    return item.priority === "urgent" || Boolean(this.#store.state.setup?.urgent_categories.includes(item.type));
  }

  // A link to the pages, which only this reader's session may open.
  own(url) {
    const link = new URL(url);
    link.searchParams.set("reader", this.#store.state.setup?.reader);
    return link.href;
  }

  toggle(item, state) {
    const view = this.#rows.get(keyOf(item))?.view ?? {};
    view[state] = !view[state];
    this.render();
    if (view[state] && state !== "expanded") this.#rows.get(keyOf(item)).node.lastChild.scrollIntoView({ block: "nearest" });
  }

  // Opening an item reads it, which must not take it away from under the reader.
  expand(event, item) {
    this.#list.hold(item.id);
    if (!this.activate(event, { item, url: null })) return;
    this.unfolded[this.#rows.get(keyOf(item))?.view.expanded ? "delete" : "add"](bodyKey(item));
    this.toggle(item, "expanded");
  }

  unfold(key, isOpen) {
    this.unfolded[isOpen ? "add" : "delete"](key);
    this.#showAtOnce(() => this.render());
    if (!isOpen) this.#parts.list.querySelector(".fold:focus")?.scrollIntoView({ block: "nearest" });
  }

  // A file's link lasts an hour, and the list may be older. So the item is fetched again.
  download(event, item, content, place) {
    const detail = { item, url: null, attachment: content.attachments[place], ...(item.entries && { entry: content }) };
    this.#list.hold(item.id);
    if (!this.activate(event, detail)) return;
    event.preventDefault();
    const save = (fresh) => {
      const { attachments } = (fresh.entries ?? [fresh]).find((each) => bodyKey(each) === bodyKey(content));
      // A correction may have moved or dropped it meanwhile.
      location.assign([attachments[place], ...attachments].find((each) => each?.name === detail.attachment.name).url);
    };
    this.#attempt(this.#store.call("getItem", { id: item.id }).then(save));
  }

  // Opening a thread reads nothing, since its items show which of them are new.
  expandThread(item) {
    const { view } = this.#rows.get(keyOf(item));
    this.toggle(item, "expanded");
    if (view.expanded) this.loadThread(item.id, item.subject, null);
  }

  // The cursor is a promise, so a page that is asked for early follows the one that is on its way.
  loadThread(id, subject, after = this.#threadCursors.get(id)) {
    const load = async (cursor) => {
      const next = this.#list.loadThread(subject, cursor);
      return (await this.#attempt(next)) ? next : cursor;
    };
    this.#threadCursors.set(id, Promise.resolve(after).then(load));
  }

  mute(item) {
    const { subject, muted } = item;
    const action = this.#beginAction();
    const offer = (undo) => this.#offerUndo(action, muted ? "unmuted" : "muted", undo, keyOf(item));
    this.#attempt(this.#store.mute(subject, !muted).then(offer));
  }

  // Returns whether the host page lets the click take its course. The item is read either way.
  activate(event, detail) {
    if (!detail.item.read_at) this.change(detail.item, { read: true }, null, detail.item.arrival);
    if (detail.url && (detail.entry || !detail.item.entries)) this.#store.noteClick(detail.item.id, detail.entry);
    const proceeds = this.#host.fire("messages-item-click", detail, true);
    if (!proceeds) event.preventDefault();
    return proceeds;
  }

  // `undoable` is the name of what to say afterwards. `opened` is an arrival that was seen, if only in a toast.
  change(item, patch, undoable, opened) {
    this.noteSeen();
    const seenUpTo = opened ?? this.#rows.get(keyOf(item))?.seenUpTo ?? item.arrival;
    const listed = item.members ? (this.#list.state.rows.find(({ id }) => id === item.id) ?? item).members : [item];
    if (listed.every(({ arrival }) => arrival > seenUpTo)) return;
    const action = undoable && this.#beginAction();
    const offer = (undo) => this.#offerUndo(action, undoable, undo, keyOf(item));
    const changing = this.#showAtOnce(() => this.#list.change(item, patch, seenUpTo));
    this.#attempt(changing.then((undo) => undo && undoable && offer(undo)));
  }

  // The list is drawn before `edit` returns, so a row that goes meanwhile goes by the reader's own hand.
  #showAtOnce(edit) {
    this.#isChanging = true;
    const done = edit();
    this.#isChanging = false;
    return done;
  }

  #markAllRead() {
    // The last notice stays meanwhile: a second press marks nothing, and must not take away the first one's Undo.
    const action = this.#lastAction;
    const [first] = this.#rows.keys();
    const offer = (undo) => undo && this.#offerUndo(action, "markedRead", undo, first);
    this.#attempt(this.#list.markRead(this.#seenUpTo).then(offer));
  }

  // Undo is for the reader's last action, in whatever order the answers come.
  #beginAction() {
    this.#tell();
    return (this.#lastAction = Symbol());
  }

  // The focus then goes to the row `key`, as soon as that is back.
  #offerUndo(action, done, undo, key) {
    if (action !== this.#lastAction) return;
    const onclick = () => {
      this.#tell();
      if (this.#rows.has(key)) this.#find(key, "[data-role=title]").focus();
      else this.#lost = { key, role: "title", heir: this.#home.getRootNode().activeElement };
      this.#attempt(this.#showAtOnce(undo));
    };
    this.#tell(h("span", {}, this.say(done)), button({ part: "undo", "aria-keyshortcuts": "Z", onclick }, this.say("undo")));
  }

  #showOlder() {
    this.#attempt(this.#list.loadMore());
  }

  async #attempt(request) {
    try {
      await request;
      return true;
    } catch {
      this.#beginAction(); // So that no Undo which is still to come covers the failure.
      this.#tell(this.say("failed"));
      return false;
    }
  }

  #tell(...parts) {
    const restoreFocus = this.#rememberFocus();
    this.#parts.notice.replaceChildren(...parts);
    restoreFocus();
    clearInterval(this.#noticeTimer);
    // A failure, which has no Undo, waits for the reader to come back.
    const expire = () => isHeld(this.#parts.notice) || (!parts[1] && !this.#host.isInSight()) || this.#tell();
    if (parts.length) this.#noticeTimer = setInterval(expire, NOTICE_MS);
  }
}
