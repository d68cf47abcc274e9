// One person's inbox as a page shows it: the counts and any number of lists, kept current by one stream.
import type { Arguments, Change, Counts, Item, Operation, Output, Schemas } from "../contract.js";
import { NoAnswer, Problem } from "../errors.js";
import type { StreamEvent } from "../stream.js";
import { Edits, type Undo } from "./edits.js";
import { type Follower, type Source, ThreadList } from "./list.js";
import { isHidden, pause } from "./pausing.js";
import { type Filter, statusOf } from "./rows.js";
import { type GetToken, Session, type SessionOptions, type Setup } from "./session.js";
import { type Unsubscribe, Watched } from "./watched.js";

export interface InboxState {
  /** The names, links and words of the reader. Null until it is known who that is. */
  setup: Setup | null;
  counts: Counts | null;
  trouble: "offline" | "signedOut" | null;
}

const NOTHING: InboxState = { setup: null, counts: null, trouble: null };

/** It does nothing until it has a listener, so it can be made on a server. */
export class InboxStore extends Watched<InboxState> {
  readonly baseUrl: string;
  readonly language?: string;
  readonly #newSession: () => Session;
  readonly #hasToken: boolean;
  readonly #lists = new Set<Follower>();
  readonly #itemListeners = new Set<(item: Item) => void>();
  readonly #changeListeners = new Set<(id: string, item: Item | null) => void>();
  readonly #told = new Set<number>(); // The arrivals that those have heard of.
  #session: Session;
  #edits = this.#newEdits();
  #known = NOTHING;
  #cursor?: string;
  #following?: AbortController;

  /** `token` may be a function, which is asked at first, and again when the server refuses what it gave. */
  constructor(baseUrl: string, token: string | GetToken | null | undefined, options: SessionOptions = {}) {
    super();
    [this.baseUrl, this.language] = [baseUrl, options.language];
    const getToken = typeof token === "function" ? token : () => token;
    this.#newSession = () => new Session(baseUrl, getToken, options, () => this.#loseReader());
    this.#session = this.#newSession();
    this.#hasToken = Boolean(token);
  }

  /** Makes calls as the present reader, and never as a later one. So take it when the reader acts, not when you send. */
  get session(): Session {
    return this.#session;
  }

  call<O extends Operation>(operation: O, ...input: Arguments<O>): Promise<Output<O>> {
    return this.#session.call(operation, ...input);
  }

  /** Tells of each item that arrives from now on, or comes back from a snooze. */
  onItem(listener: (item: Item) => void): Unsubscribe {
    const [unsubscribe, tell] = [this.subscribe(() => {}), (item: Item) => listener(item)];
    this.#itemListeners.add(tell);
    return () => {
      this.#itemListeners.delete(tell);
      unsubscribe();
    };
  }

  /** Tells of each change that the stream brings, with null for an item that is removed. It does not connect the store. */
  onChange(listener: (id: string, item: Item | null) => void): Unsubscribe {
    this.#changeListeners.add(listener);
    return () => void this.#changeListeners.delete(listener);
  }

  list(filter: Filter = {}): ThreadList {
    const current = () => ({ session: this.#session, edits: this.#edits });
    const source: Source = { current, attach: (list, signal) => this.#attach(list, signal), apply: (change) => this.#apply(change) };
    return new ThreadList(source, filter);
  }

  /** Marks what has arrived so far. */
  async markSeen(): Promise<void> {
    if (this.#cursor) await this.call("markItems", { body: { as: "seen", up_to: this.#cursor } });
  }

  async mute(subject: string, muted: boolean): Promise<Undo> {
    const session = this.#session;
    const send = (muted: boolean) =>
      this.#edits.make({}, async () => {
        await session.call("putMute", { body: { subject, muted } });
        await Promise.all([...this.#lists].map((list) => list.count(subject)));
      });
    await send(muted);
    return () => send(!muted);
  }

  /** Reports that the reader followed a link. It waits for no edit, since the page may be about to go. */
  noteClick(id: string, content?: Pick<Schemas["Content"], "source" | "publication_id">): void {
    const { source, publication_id } = content ?? {};
    const entry = source && publication_id ? { source, publication_id } : undefined;
    this.call("patchItem", { id, body: { clicked: true, entry } }).catch(() => {});
  }

  /** Forgets everything, and fetches it again. */
  reload(): void {
    this.#following?.abort();
    this.#forget();
    if (this.#following) void this.#follow();
  }

  protected snapshot(): InboxState {
    return this.#hasToken ? this.#known : { ...NOTHING, trouble: "signedOut" };
  }

  protected start(signal: AbortSignal): void {
    if (!this.#hasToken) return;
    signal.addEventListener("abort", () => {
      this.#following?.abort();
      this.#following = undefined;
      this.#forget();
    });
    void this.#follow();
  }

  #newEdits(): Edits {
    return new Edits(() => this.#redrawLists());
  }

  #set(known: Partial<InboxState>): void {
    this.#known = { ...this.#known, ...known };
    this.changed();
  }

  #redrawLists(): void {
    for (const list of this.#lists) list.changed();
  }

  #forget(trouble: InboxState["trouble"] = null): void {
    this.#cursor = undefined;
    this.#told.clear();
    for (const list of this.#lists) list.forget();
    this.#set({ ...NOTHING, trouble });
    this.#redrawLists();
  }

  #loseReader(): void {
    [this.#session, this.#edits] = [this.#newSession(), this.#newEdits()];
    this.reload();
  }

  #attach(list: Follower, signal: AbortSignal): void {
    this.#lists.add(list);
    const unsubscribe = this.subscribe(() => {});
    signal.addEventListener("abort", () => {
      this.#lists.delete(list);
      list.forget();
      list.changed();
      unsubscribe();
    });
    if (this.#cursor) void this.#open(list, signal);
  }

  // Only once the stream has a place, so that no change can fall between a page and the stream.
  async #open(list: Follower, signal: AbortSignal): Promise<void> {
    for (let failures = 1; this.#cursor && !signal.aborted; failures++) {
      if (await list.open().then(() => true, () => false)) return;
      await pause(failures, signal);
    }
  }

  #reach(cursor: string | undefined, signal: AbortSignal): void {
    const isFirst = !this.#cursor;
    this.#cursor = cursor;
    if (isFirst) for (const list of this.#lists) void this.#open(list, signal);
  }

  async #follow(): Promise<void> {
    const [{ signal }, session] = [(this.#following = new AbortController()), this.#session];
    const unlessStopped = <T>(value: T) => (signal.throwIfAborted(), value);
    for (let failures = 0; !signal.aborted; await pause(failures, signal)) {
      try {
        if (!this.#known.setup) this.#set({ setup: unlessStopped(await session.loadSetup()) });
        if (!this.#cursor) this.#reach(unlessStopped(await [...this.#lists][0]?.open()), signal);
        for await (const event of session.stream({ cursor: this.#cursor, signal })) {
          this.#reach(event.cursor, signal);
          this.#hear(event);
          if (event.op !== "counts") continue;
          failures = 0;
          // A browser allows six connections to a host, so a hidden tab only looks in now and then.
          if (isHidden()) break;
        }
      } catch (error) {
        if (!signal.aborted) this.#fail(error, ++failures);
      }
    }
  }

  #hear(event: StreamEvent): void {
    if (event.op === "counts") {
      this.#set({ counts: { unread: event.unread, unseen: event.unseen }, trouble: null });
    } else if (event.op === "upsert" || event.op === "remove") {
      const item = "item" in event ? event.item : null;
      const id = "item" in event ? event.item.id : event.id;
      this.#edits.hear(id, item);
      for (const tell of this.#changeListeners) queueMicrotask(() => tell(id, item));
      this.#apply(event);
      if (item) this.#tellIfNew(item);
    }
    for (const list of this.#lists) list.reach(event.cursor);
    this.#redrawLists();
  }

  #apply(change: Change): void {
    for (const list of this.#lists) list.apply(change);
  }

  #tellIfNew(item: Item): void {
    if (item.arrival <= (this.#known.setup?.last_arrival ?? Infinity) || this.#told.has(item.arrival)) return;
    this.#told.add(item.arrival);
    // By itself, so that a listener which throws does not end the stream.
    if (statusOf(item) === "unread") for (const tell of this.#itemListeners) queueMicrotask(() => tell(item));
  }

  #fail(error: unknown, failures: number): void {
    const status = error instanceof Problem ? error.status : 0;
    // The token is refused, or the cursor is too old: start again from nothing.
    if ([401, 410, 422].includes(status)) this.#forget(status === 401 ? "signedOut" : null);
    else this.#set({ trouble: "offline" });
    const hint = error instanceof NoAnswer ? " Is the server up, and this origin in the tenant's allowed_origins?" : "";
    if (failures === 1) console.warn(`messages-inbox: ${String(error)}${hint}`);
  }
}
