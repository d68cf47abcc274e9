// One live list of threads. Its store follows the stream for all its lists, and holds the edits that they show.
import type { Change, Item } from "../contract.js";
import { type Edits, fieldsAfter, type Patch, reverseOf, type Undo } from "./edits.js";
import { coalesced, isHidden } from "./pausing.js";
import { type Filter, type Row, Rows } from "./rows.js";
import type { Session } from "./session.js";
import { Watched } from "./watched.js";

export interface ListState {
  /** Null until the first page has loaded. */
  rows: Row[] | null;
  hasMore: boolean;
  isLoading: boolean;
  /** How far through the changes the rows are: the `upTo` for marking them all. */
  cursor: string | null;
}

/** What a store may do with a list that has listeners. */
export interface Follower {
  /** Loads the first page unless it is there or on its way, and gives its place in the changes. */
  open(): Promise<string | undefined>;
  apply(change: Change): void;
  reach(cursor: string): void;
  count(subject: string): Promise<void>;
  changed(): void;
  forget(): void;
}

/** What a list needs of its store. */
export interface Source {
  current(): { session: Session; edits: Edits };
  attach(follower: Follower, signal: AbortSignal): void;
  apply(change: Change): void;
}

export class ThreadList extends Watched<ListState> {
  readonly #source: Source;
  #rows?: Rows;
  #cursor: string | null = null;
  #arrivedWhileLoading?: Change[];
  #isInSight = true;

  constructor(
    source: Source,
    readonly filter: Filter,
  ) {
    super();
    this.#source = source;
  }

  get #query() {
    return { status: this.filter.status, type: this.filter.types && [...this.filter.types] };
  }

  protected snapshot(): ListState {
    const rows = this.#rows?.shown(this.#source.current().edits.pending) ?? null;
    return { rows, hasMore: Boolean(this.#rows?.next), isLoading: Boolean(this.#arrivedWhileLoading), cursor: this.#cursor };
  }

  protected start(signal: AbortSignal): void {
    const follower: Follower = {
      open: async () => (this.#rows || this.#arrivedWhileLoading || signal.aborted ? undefined : this.#load()),
      apply: (change) => this.#apply(change),
      reach: (cursor) => (this.#cursor = cursor),
      count: (subject) => this.#count([subject]),
      changed: () => this.changed(),
      forget: () => {
        this.#rows = this.#arrivedWhileLoading = undefined;
        this.#cursor = null;
      },
    };
    this.#source.attach(follower, signal);
  }

  protected override changed(): void {
    super.changed();
    this.#recountIfStale();
  }

  /** While nobody can see the list, its threads' totals are not fetched again. */
  setInSight(isInSight: boolean): void {
    this.#isInSight = isInSight;
    this.#recountIfStale();
  }

  async loadMore(): Promise<void> {
    if (this.#rows?.next && !this.#arrivedWhileLoading) await this.#load(this.#rows.next);
  }

  /** Fetches a page of a thread's `members`, and gives the cursor of the next. */
  async loadThread(subject: string, cursor?: string | null): Promise<string | null> {
    const rows = this.#rows;
    const page = await this.#source.current().session.call("listItems", { ...this.#query, subject, cursor: cursor ?? undefined });
    rows?.addUnknown(page.items);
    this.changed();
    return page.next;
  }

  /** Keeps an item under "Unread" after it is read, so that opening it does not take it away. */
  hold(id: string): void {
    this.#rows?.held.add(id);
  }

  /** Changes an item or a whole thread. What arrived in the thread after `upTo`, an `arrival`, is left alone. */
  async change(row: Row, patch: Patch, upTo = row.arrival): Promise<Undo | undefined> {
    if (row.members && row.subject) return this.#changeThread(row, row.subject, patch, upTo);
    const { session } = this.#source.current();
    await this.#changeItem(session, row.id, patch);
    return () => this.#changeItem(session, row.id, reverseOf(patch, row));
  }

  /** Marks all of this list's types as read, but not what came after `upTo`. */
  async markRead(upTo = this.#cursor): Promise<Undo | undefined> {
    const { session, edits } = this.#source.current();
    if (!upTo) return;
    const body = { as: "read", up_to: upTo, type: this.#query.type, undoable: true } as const;
    return this.#undoWith(session, await edits.make({}, () => session.call("markItems", { body })));
  }

  // With no cursor, the first page. Changes that arrive meanwhile may be newer than it, so they are applied again.
  async #load(cursor?: string): Promise<string | undefined> {
    const changes: Change[] = (this.#arrivedWhileLoading = []);
    const isWanted = () => this.#arrivedWhileLoading === changes;
    this.changed();
    try {
      const page = await this.#source.current().session.call("listThreads", { ...this.#query, cursor });
      if (!isWanted()) return;
      const rows = (this.#rows ??= new Rows(this.filter));
      if (!cursor && !changes.length) this.#cursor = page.changes_cursor;
      rows.addPage(page);
      for (const change of changes) rows.apply(change);
      return page.changes_cursor;
    } finally {
      if (isWanted()) this.#arrivedWhileLoading = undefined;
      this.changed();
    }
  }

  #apply(change: Change): void {
    this.#arrivedWhileLoading?.push(change);
    this.#rows?.apply(change);
  }

  #changeItem(session: Session, id: string, patch: Patch): Promise<void> {
    const fields = fieldsAfter(patch);
    return this.#source.current().edits.make({ id, fields }, async (heard) => {
      let item = await session.call("patchItem", { id, body: patch });
      // The stream has spoken meanwhile. If it disagrees, only the server knows which of the two is newer.
      const told = heard.get(id);
      if (told && (Object.keys(fields) as (keyof Item)[]).some((name) => !told[name] !== !item[name])) {
        heard.delete(id);
        item = await session.call("getItem", { id });
      }
      if (!heard.has(id) && session === this.#source.current().session) this.#source.apply({ op: "upsert", item });
    });
  }

  async #changeThread(row: Row, subject: string, patch: Patch, upTo: number): Promise<Undo | undefined> {
    const { session, edits } = this.#source.current();
    const listed = (this.state.rows?.find(({ id }) => id === row.id) ?? row).members ?? [];
    const members = new Set(listed.filter(({ arrival }) => arrival <= upTo).map(({ id }) => id));
    if (!members.size) return;
    const fields = fieldsAfter(patch);
    const marked = await edits.make({ subject, members, fields }, async (heard) => {
      const answer = await session.call("patchThread", { ...this.#query, subject, latest: upTo, body: patch });
      for (const id of members) {
        const item = this.#rows?.get(id);
        if (item && !heard.has(id)) this.#source.apply({ op: "upsert", item: { ...item, ...fields } });
      }
      await this.#count([subject]).catch(() => {});
      return answer;
    });
    return this.#undoWith(session, marked);
  }

  #undoWith(session: Session, { undo }: { undo?: string | null }): Undo | undefined {
    if (!undo) return;
    return async () => {
      await this.#source.current().edits.make({}, () => session.call("undoMark", { body: { undo } }));
    };
  }

  #recountIfStale(): void {
    if (this.#rows?.stale.size && this.#isInSight && !isHidden()) this.#recount();
  }

  // The stream tells of items, and only the server knows what that makes of their threads.
  readonly #recount = coalesced(async () => {
    if (!this.#rows?.stale.size) return;
    await this.#count([...this.#rows.stale]);
    this.changed();
  });

  // Many subjects take one request, and one more for each long thread that lies further down.
  async #count(subjects: string[]): Promise<void> {
    const [rows, { session }] = [this.#rows, this.#source.current()];
    if (!rows) return;
    const ask = async (query: object) => (await session.call("listThreads", { ...this.#query, ...query })).items;
    const areMany = subjects.length > 2;
    for (const subject of subjects) rows.stale.delete(subject);
    try {
      const threads = (areMany ? await ask({ limit: 100 }) : []).filter(({ subject }) => subject && subjects.includes(subject));
      rows.setThreads([], threads);
      for (const subject of subjects) {
        const known = rows.thread(subject);
        if (!areMany || (known && known.count > 1 && !threads.includes(known))) rows.setThreads([subject], await ask({ subject }));
      }
    } catch (error) {
      for (const subject of subjects) rows.stale.add(subject);
      throw error;
    }
  }
}
