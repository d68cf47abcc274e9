// What the widget knows of an inbox: one list and the counts, kept current by the stream.

const LONGEST_PAUSE_MS = 30_000;
const RECOUNT_PAUSE_MS = 300;

// What a patch will do to an item.
function fieldsAfter({ read, archived, ...fields }) {
  const now = new Date().toISOString();
  if (read !== undefined) fields.read_at = read ? now : null;
  if (archived !== undefined) fields.archived_at = archived ? now : null;
  return fields;
}

class Inbox {
  setup = null;
  counts = null;
  tab = "all";
  listedUpTo = null; // The changes cursor that the list has reached.
  trouble = null; // The name of the string that explains it.
  #client;
  #changed;
  #cursor = null;
  #list = null; // Null until the tab has loaded.
  #edits = new Set(); // Those that the server has yet to answer.
  #loading = null;
  #isRecounting = false;
  #stopped = new AbortController();

  constructor(client, changed) {
    this.#client = client;
    this.#changed = () => this.#stopped.signal.aborted || changed();
  }

  get items() {
    return this.#list?.shown(this.#edits);
  }

  get next() {
    return this.#list?.next;
  }

  get isLoading() {
    return Boolean(this.#loading);
  }

  get #status() {
    return this.tab === "all" ? "" : this.tab;
  }

  stop() {
    this.#stopped.abort();
  }

  async follow(language) {
    const { signal } = this.#stopped;
    for (let failures = 0; !signal.aborted; ) {
      try {
        this.setup ??= await this.#client.get("widget", { language });
        if (!this.#cursor || !this.#list) await this.load();
        for await (const { event, id, data } of this.#client.stream(this.#cursor, signal)) {
          if (id) this.#cursor = this.listedUpTo = id;
          if (event === "change") this.#apply(data);
          if (event === "counts") [this.counts, this.trouble, failures] = [data, null, 0];
          this.#changed();
          // A browser allows six connections to a host, so a hidden tab only looks in now and then.
          if (event === "counts" && document.hidden) break;
        }
      } catch (error) {
        if (signal.aborted) return;
        this.#fail(error, ++failures);
      }
      await this.#pause(document.hidden ? LONGEST_PAUSE_MS : Math.min(500 * 2 ** failures, LONGEST_PAUSE_MS));
    }
  }

  #fail(error, failures) {
    // The cursor is too old, or a new token is another person's: start again from nothing.
    const mustRestart = [401, 410, 422].includes(error.status);
    if (mustRestart) this.setup = this.counts = this.#list = this.#cursor = this.#loading = null;
    this.trouble = error.status === 401 ? "signedOut" : mustRestart ? null : "offline";
    if (failures === 1) {
      const hint = error.status ? "" : " Is the server up, and this origin in the tenant's allowed_origins?";
      console.warn(`messages-inbox: ${error.message}${hint}`);
    }
    this.#changed();
  }

  // The jitter keeps every reader from coming back at once after a restart.
  #pause(longest) {
    const over = new AbortController();
    return new Promise((resolve) => {
      setTimeout(resolve, longest * (0.5 + Math.random() / 2));
      addEventListener("online", resolve, over);
      document.addEventListener("visibilitychange", resolve, over);
    }).then(() => over.abort());
  }

  show(tab) {
    [this.tab, this.#list] = [tab, null];
    return this.load();
  }

  // With no cursor, the first page. Changes that arrive meanwhile may be newer than it, so they are applied again.
  async load(cursor) {
    const changes = (this.#loading = []);
    this.#changed();
    try {
      const page = await this.#client.get("threads", { status: this.#status, cursor });
      this.#cursor ??= page.changes_cursor;
      if (this.#loading !== changes) return;
      this.#loading = null;
      if (!cursor) this.#list = new ItemList(this.tab);
      if (!cursor && !changes.length) this.listedUpTo = page.changes_cursor;
      this.#list.addPage(page);
      changes.forEach((change) => this.#apply(change));
    } finally {
      if (this.#loading === changes) this.#loading = null;
      this.#changed();
    }
  }

  #apply(change) {
    this.#loading?.push(change);
    this.#list?.apply(change);
  }

  hold(id) {
    if (this.tab === "unread") this.#list.hold(id);
  }

  fetchItem(id) {
    return this.#client.get(`items/${id}`, {});
  }

  // It waits for no edit, since the page may be about to go.
  noteClick(id, content) {
    const entry = content && { source: content.source, publication_id: content.publication_id };
    this.#client.send("PATCH", `items/${id}`, { clicked: true, entry }).catch(() => {});
  }

  change(id, patch) {
    const [path, fields] = [`items/${id}`, fieldsAfter(patch)];
    return this.#edit({ id, fields }, async () => {
      let known = this.#list?.get(id);
      let item = await this.#client.send("PATCH", path, patch);
      const heard = this.#list?.get(id);
      // The stream has spoken meanwhile. If it disagrees, only the server knows which of the two is newer.
      if (heard && heard !== known && Object.keys(fields).some((name) => !heard[name] !== !item[name])) {
        [known, item] = [heard, await this.#client.get(path, {})];
      }
      if (known && known === this.#list?.get(id)) this.#apply({ op: "upsert", item });
    });
  }

  // The stream tells of items, and only the server knows what that makes of their threads.
  async recount() {
    const list = this.#list;
    if (!list?.stale.size || this.#isRecounting) return;
    const subjects = [...list.stale];
    let pause = RECOUNT_PAUSE_MS;
    this.#isRecounting = true;
    list.stale.clear();
    try {
      await this.#count(list, this.#status, subjects);
    } catch {
      subjects.forEach((subject) => list.stale.add(subject));
      pause *= 10;
    }
    this.#changed();
    await new Promise((resolve) => setTimeout(resolve, pause));
    this.#isRecounting = false;
    if (this.#list?.stale.size) this.#changed();
  }

  // Many subjects take one request, and one more for each long thread that lies further down.
  async #count(list, status, subjects) {
    const ask = async (query) => (await this.#client.get("threads", { status, ...query })).items;
    const areMany = subjects.length > 2;
    const newest = areMany ? await ask({ limit: 100 }) : [];
    const threads = newest.filter(({ subject }) => subjects.includes(subject));
    list.setThreads([], threads);
    for (const subject of subjects) {
      const isOpen = !areMany || (list.thread(subject)?.count > 1 && !threads.includes(list.thread(subject)));
      if (isOpen) list.setThreads([subject], await ask({ subject }));
    }
  }

  // Gives the cursor of the thread's next page.
  async loadThread(subject, cursor) {
    const list = this.#list;
    const page = await this.#client.get("items", { status: this.#status, subject, cursor });
    list.addUnknown(page.items);
    this.#changed();
    return page.next;
  }

  // Gives the token for `undo`, if anything changed. A reply that the row did not yet show is left alone.
  changeThread({ subject, arrival, members }, patch) {
    const [list, status] = [this.#list, this.#status];
    const edit = { subject, members: new Set(members.map(({ id }) => id)), fields: fieldsAfter(patch) };
    return this.#edit(edit, async () => {
      const known = list.itemsFor(edit);
      const { undo } = await this.#client.send("PATCH", "threads", patch, { subject, status, latest: arrival });
      // Those of which the stream has yet to speak.
      const untold = known.filter((item) => item === list.get(item.id));
      for (const item of untold) list.apply({ op: "upsert", item: { ...item, ...edit.fields } });
      await this.#count(list, status, [subject]).catch(() => list.stale.add(subject));
      return undo;
    });
  }

  mute(subject, muted) {
    return this.#edit({}, async () => {
      await this.#client.send("PUT", "../preferences/mutes", { subject, muted });
      if (this.#list) await this.#count(this.#list, this.#status, [subject]);
    });
  }

  markSeen() {
    return this.#client.send("POST", "mark", { as: "seen", up_to: this.#cursor });
  }

  // Gives the token for `undo`, if anything changed.
  async markRead(upTo) {
    const mark = { as: "read", up_to: upTo, undoable: true };
    return (await this.#edit({}, () => this.#client.send("POST", "mark", mark))).undo;
  }

  undo(token) {
    return this.#edit({}, () => this.#client.send("POST", "undo", { undo: token }));
  }

  // An edit shows at once, so that the next key press meets the next row. It is sent after the earlier edits that
  // may touch the same item, as one with no id may. If it fails, it is simply no longer shown.
  #edit(edit, send) {
    const earlier = [...this.#edits].filter(({ id }) => !id || !edit.id || id === edit.id);
    edit.done = Promise.allSettled(earlier.map(({ done }) => done))
      .then(send)
      .finally(() => {
        this.#edits.delete(edit);
        this.#changed();
      });
    this.#edits.add(edit);
    this.#changed();
    return edit.done;
  }
}
