// The popover: its header, tabs, list and notices. It is built once for each set of words, and then kept in step.
import { bodyKey } from "./body.js";
import { ago, arrange, button, h, icon, setText } from "./dom.js";
import { row } from "./row.js";

const TABS = { all: "emptyAll", unread: "emptyUnread", snoozed: "emptySnoozed", archived: "emptyArchived" };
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
  #noticeTimer;
  #lastAction;
  #seenUpTo;
  #isChanging = false;
  #lost; // The row that had the focus when it went. A thread is back as soon as its earlier items are fetched.

  // `host` gives the words, the language, the open tab with its list, and the element's `close` and `fire`.
  constructor(store, host) {
    this.#store = store;
    this.#host = host;
    this.language = host.language;
    this.firstWorkingDay = store.state.setup?.first_working_day ?? 0;
    const say = (this.say = host.say);
    const { tenant_name: tenant, inbox_url: inboxUrl, preferences_url: preferencesUrl } = store.state.setup ?? {};
    const keep = (name, node) => (this.#parts[name] = node);
    const named = (name) => ({ class: "tool", title: say(name), "aria-label": say(name) });
    const away = (href) => ({ href, target: "_blank", rel: "noopener" });

    const tabs = Object.keys(TABS).map((tab) => {
      const count = tab === "unread" && keep("count", h("span", { class: "count" }));
      return keep(tab, button({ onclick: () => host.show(tab) }, say(tab), count));
    });
    const list = keep("list", h("ul"));
    const empty = keep("empty", h("div", { class: "empty" }, icon("tray"), h("p")));
    const older = keep("older", button({ class: "older", onclick: () => this.#showOlder() }, say("showOlder")));
    this.nodes = [
      h(
        "header",
        {},
        h("div", {}, h("h2", {}, say("title")), tenant && h("p", {}, h("bdi", {}, tenant))),
        keep("markAll", button({ ...named("markAllRead"), onclick: () => this.#markAllRead() }, icon("markAllRead"))),
        preferencesUrl && h("a", { ...named("preferences"), ...away(preferencesUrl) }, icon("preferences")),
        button({ ...named("close"), onclick: host.close }, icon("close")),
      ),
      h("div", { class: "tabs" }, tabs),
      keep("trouble", h("p", { class: "trouble", role: "status" })),
      keep("scroller", h("div", { class: "scroller", onscroll: () => this.#noteSeen() }, list, empty, older)),
      keep("notice", h("div", { class: "notice", role: "status" })),
      inboxUrl && h("footer", {}, h("a", away(inboxUrl), say("openInbox"))),
    ].filter(Boolean);
    new ResizeObserver(() => this.#noteSeen()).observe(this.#parts.scroller);
  }

  get #list() {
    return this.#host.shown().list;
  }

  render() {
    const { tab } = this.#host.shown();
    const { counts, trouble } = this.#store.state;
    const { rows: items, hasMore: next, isLoading } = this.#list.state;
    const parts = this.#parts;
    const restoreFocus = this.#rememberFocus();
    for (const name in TABS) parts[name].setAttribute("aria-pressed", name === tab);
    setText(parts.count, counts?.unread ? counts.unread.toLocaleString(this.language) : "");
    setText(parts.trouble, trouble ? this.say(trouble) : "");
    parts.markAll.hidden = tab === "snoozed" || tab === "archived";
    parts.markAll.disabled = !(counts?.unread && items);
    parts.older.hidden = !next;
    parts.empty.hidden = Boolean(items ? items.length || next : trouble);
    setText(parts.empty.lastChild, this.say(items ? TABS[tab] : isLoading || !counts ? "loading" : "failed"));

    const [aimedAt] = [...this.#rows].find(([, { node }]) => node.matches(":hover")) ?? [];
    const heightOfAim = () => this.#rows.get(aimedAt)?.node.getBoundingClientRect().top;
    const height = heightOfAim();
    this.#rows = new Map((items ?? []).flatMap((item) => this.#opened(item)).map((item) => [keyOf(item), this.#row(item)]));
    arrange(parts.list, [...this.#rows.values()].map(({ node }) => node));
    for (const time of parts.list.querySelectorAll("time")) setText(time, ago(time.dateTime, this.language));
    // Another row may have slid under the pointer, and a click that is on its way was not meant for that one.
    if (heightOfAim() !== height && !this.#isChanging) parts.list.animate({ pointerEvents: ["none", "none"] }, REACTION_MS);
    restoreFocus();
    this.#noteSeen();
  }

  // What arrives while the list is closed or scrolled down lands out of sight, and so does a thread that it joins.
  #noteSeen() {
    const { scroller } = this.#parts;
    const frame = scroller.getBoundingClientRect();
    if (!frame.height) return;
    if (scroller.scrollTop < 1) this.#seenUpTo = this.#list.state.cursor;
    for (const each of this.#rows.values()) {
      if (each.seenUpTo >= each.arrival) continue;
      const { top, bottom } = each.node.querySelector(".title").getBoundingClientRect();
      if (bottom > frame.top && top < frame.bottom) each.seenUpTo = each.arrival;
    }
  }

  // An open thread's items follow it as rows of their own. The last says how many are still to be fetched.
  #opened(item) {
    const known = this.#rows.get(keyOf(item));
    // A reply must not take away the message that is being read.
    if (item.members && known?.node.querySelector(".fold[aria-expanded=true]") && item.arrival > known.arrival) known.view.expanded = true;
    if (!item.members || !known?.view.expanded) return [item];
    const members = item.members.map((member) => ({ ...member, within: item.id }));
    members.at(-1).unloaded = item.count - members.length;
    return [item, ...members];
  }

  // A row is rebuilt only when it would look different.
  #row(item) {
    const known = this.#lost?.key === keyOf(item) ? this.#lost.row : this.#rows.get(keyOf(item));
    const { view = {}, look, node, seenUpTo = item.arrival } = known ?? {};
    const unfolded = (item.entries ?? [item]).map((content) => this.unfolded.has(bodyKey(content)));
    const wanted = JSON.stringify([{ ...item, members: null, latest: null, seen_at: null, read_at: !item.read_at }, view, unfolded]);
    return { view, seenUpTo, arrival: item.arrival, look: wanted, node: look === wanted ? node : row(item, view, this) };
  }

  // When the focused control goes, the same one in the row that takes its place gets the focus. But if another row
  // takes its place and the reader did not cause that, no control does: they would press it unawares.
  #rememberFocus() {
    const { list } = this.#parts;
    const root = list.getRootNode();
    const focused = root.activeElement;
    const before = focused?.closest(".item");
    const place = focused === this.#parts.older ? list.children.length : [...list.children].indexOf(before);
    const [key, had] = [...this.#rows].find(([, { node }]) => node === before) ?? [];
    if (this.#lost?.heir !== focused) this.#lost = null;
    return () => {
      if (this.#rows.has(this.#lost?.key)) {
        this.#rows.get(this.#lost.key).node.querySelector(`[data-role="${this.#lost.role}"]`)?.focus({ preventScroll: true });
        this.#lost = null;
      }
      if (!focused || (focused.isConnected && !focused.hidden && !focused.disabled)) return;
      // An open thread's last item becomes the thread's row.
      const same = this.#rows.get(key) ?? [...this.#rows.values()].find(({ node }) => node.dataset.id === key);
      const heir = same?.node ?? list.children[Math.min(place, list.children.length - 1)];
      const control = (role) => heir?.querySelector(`[data-role="${role}"]`);
      const isUnasked = before && !this.#isChanging;
      const target = focused === before || (isUnasked && !same) ? heir : (control(focused.dataset.role) ?? control("title"));
      (target ?? this.#parts[this.#host.shown().tab]).focus({ preventScroll: Boolean(isUnasked || same) });
      if (isUnasked && !same) this.#lost = { key, row: had, role: focused.dataset.role, heir: root.activeElement };
    };
  }

  // The arrow keys walk the rows.
  onKey(event) {
    const step = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
    if (!step) return;
    event.preventDefault();
    const from = event.target.closest(".item");
    const isBetweenRows = from === event.target && event.key === "ArrowDown";
    (isBetweenRows ? from : from ? from[step] : this.#parts.list.firstChild)?.querySelector("[data-role=title]").focus();
  }

  label(type) {
    const categories = this.#store.state.setup?.categories ?? {};
    return Object.hasOwn(categories, type) && categories[type];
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
    if (view.snoozing) this.#rows.get(keyOf(item)).node.lastChild.scrollIntoView({ block: "nearest" });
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
  download(event, row, content, place) {
    const item = row.latest ?? row;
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

  mute({ subject, muted }) {
    const action = this.#beginAction();
    const offer = (undo) => this.#offerUndo(action, muted ? "unmuted" : "muted", () => this.#attempt(undo()));
    this.#attempt(this.#store.mute(subject, !muted).then(offer));
  }

  // Returns whether the host page lets the click take its course. The item is read either way.
  activate(event, detail) {
    if (!detail.item.read_at) this.change(detail.item, { read: true });
    if (detail.url && (detail.entry || !detail.item.entries)) this.#store.noteClick(detail.item.id, detail.entry);
    const proceeds = this.#host.fire("messages-item-click", detail, true);
    if (!proceeds) event.preventDefault();
    return proceeds;
  }

  // `undoable` begins with the name of what to say afterwards.
  change(item, patch, undoable) {
    this.#noteSeen();
    const seenUpTo = this.#rows.get(keyOf(item))?.seenUpTo ?? item.arrival;
    const listed = item.members ? (this.#list.state.rows.find(({ id }) => id === item.id) ?? item).members : [item];
    if (listed.every(({ arrival }) => arrival > seenUpTo)) return;
    const action = undoable && this.#beginAction();
    const offer = (undo) =>
      this.#offerUndo(action, undoable[0], () => {
        this.#attempt(this.#showAtOnce(undo));
        this.#rows.get(keyOf(item))?.node.querySelector("[data-role=title]").focus();
      });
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
    const offer = (undo) => undo && this.#offerUndo(action, "markedRead", () => this.#attempt(undo()));
    this.#attempt(this.#list.markRead(this.#seenUpTo).then(offer));
  }

  // Undo is for the reader's last action, in whatever order the answers come.
  #beginAction() {
    this.#tell();
    return (this.#lastAction = Symbol());
  }

  #offerUndo(action, done, undo) {
    if (action !== this.#lastAction) return;
    const onclick = () => {
      this.#tell();
      undo();
    };
    this.#tell(h("span", {}, this.say(done)), button({ onclick }, this.say("undo")));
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
    const expire = () => this.#parts.notice.matches(":hover, :focus-within") || this.#tell();
    if (parts.length) this.#noticeTimer = setInterval(expire, NOTICE_MS);
  }
}
