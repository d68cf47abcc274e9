// The loaded part of one list: what the server last said of each item and thread, and which of them the list shows.
import type { Change, Item, Output, Schemas } from "../contract.js";
import { type Edit, touches } from "./edits.js";

type Thread = Schemas["ThreadView"];
export type Status = "unread" | "read" | "snoozed" | "archived";

export interface Filter {
  /** Without it: unread and read. */
  status?: Status;
  types?: readonly string[];
}

/** An item, or a thread's latest item with the thread's totals. Only a thread has `members`: those that are loaded. */
export type Row = Item &
  Partial<Pick<Thread, "latest" | "urgent_item" | "count" | "actors" | "actor_count" | "muted">> & {
    members?: Item[];
    thread_title?: string;
  };

export const statusOf = (item: Item): Status =>
  item.archived_at ? "archived" : item.snoozed_until ? "snoozed" : item.read_at ? "read" : "unread";

export const isOfTypes = (item: Item, types: readonly string[] = []): boolean =>
  !types.length || (item.entries ?? [item]).some(({ type }) => type && types.includes(type));

export class Rows {
  next: string | null = null;
  /** The subjects whose threads may have changed since the server counted them. */
  readonly stale = new Set<string>();
  /** Kept under "Unread" although they are read. */
  readonly held = new Set<string>();
  // Also those that have left the list, so that Undo can bring them back at once.
  readonly #items = new Map<string, Item>();
  readonly #threads = new Map<string | null | undefined, Thread>();
  // What the stream has said of items that no row needs yet. Null for one that is removed.
  readonly #unloaded = new Map<string, Item | null>();
  #oldestLoaded = 0;

  constructor(private readonly filter: Filter) {}

  get(id: string): Item | undefined {
    return this.#items.get(id);
  }

  thread(subject: string | null | undefined): Thread | undefined {
    return this.#threads.get(subject);
  }

  addPage({ items: threads, next }: Output<"listThreads">): void {
    for (const { latest } of threads) this.#items.set(latest.id, latest);
    this.setThreads([], threads);
    [this.next, this.#oldestLoaded] = [next, (next && threads.at(-1)?.latest.arrival) || 0];
  }

  /** What the stream has said of an item is at least as new as this. */
  addUnknown(items: Item[]): void {
    for (const item of items) {
      const heard = this.#unloaded.get(item.id);
      if (!this.#items.has(item.id) && heard !== null) this.#items.set(item.id, heard ?? item);
    }
  }

  /** Takes the server's answer about these subjects. One that it leaves out has nothing in this list. */
  setThreads(subjects: string[], threads: Thread[]): void {
    for (const subject of subjects) this.#threads.delete(subject);
    for (const thread of threads) if (thread.subject) this.#threads.set(thread.subject, thread);
    this.addUnknown(threads.flatMap(({ latest, urgent_item }) => [latest, urgent_item ?? latest]));
  }

  apply(change: Change): void {
    if ("item" in change) this.#upsert(change.item);
    else this.#remove(change.id);
  }

  #remove(id: string): void {
    const known = this.#items.get(id);
    this.#items.delete(id);
    this.#unloaded.set(id, null);
    if (known?.subject) this.stale.add(known.subject);
    if (!known) for (const { subject, count } of this.#threads.values()) if (subject && count > 1) this.stale.add(subject);
  }

  #upsert(item: Item): void {
    const known = this.#items.get(item.id);
    if (!known && !isOfTypes(item, this.filter.types)) return;
    const isEarlier = item.arrival < (this.thread(item.subject)?.latest.arrival ?? 0);
    if (known || (this.#isWanted(item) && this.#isLoaded(item) && !isEarlier)) this.#items.set(item.id, item);
    else if (item.subject) this.#unloaded.set(item.id, item);
    const isAlike = known && statusOf(known) === statusOf(item) && !known.read_at === !item.read_at;
    if (item.subject && !(isAlike && known.revised_at === item.revised_at && !known.resolved === !item.resolved)) this.stale.add(item.subject);
  }

  /** One row for each thread, newest first, as they will be once the server has made these edits. */
  shown(edits: Edit[]): Row[] {
    const edited = (item: Item) => edits.reduce((now, edit) => (touches(edit, item.id) ? { ...now, ...edit.fields } : now), item);
    const items = [...this.#items.values()].map(edited).filter((item) => this.#isWanted(item));
    const groups = new Map<string | Item, [Item, ...Item[]]>();
    for (const item of items.sort((a, b) => b.arrival - a.arrival)) {
      const key = item.subject ?? item;
      if (!groups.get(key)?.push(item)) groups.set(key, [item]);
    }
    return [...groups.values()].filter(([latest]) => this.#isLoaded(latest)).map((members) => this.#row(members, edits));
  }

  #row(members: [Item, ...Item[]], edits: Edit[]): Row {
    const [latest] = members;
    if (!latest.subject) return latest;
    const { count = 0, unread = 0, muted = false, actors = [], actor_count, title, urgent_item } = this.thread(latest.subject) ?? {};
    if (count < 2 && members.length < 2) return { ...latest, muted };
    const isBeingRead = edits.some((edit) => edit.subject === latest.subject && edit.fields?.read_at);
    const isUnread = members.some((item) => !item.read_at) || (count > members.length && unread && !isBeingRead);
    // Its category may be what makes an item urgent, which the server has then said.
    const urgent = members.find((item) => !item.read_at && !item.resolved && (item.priority === "urgent" || item.id === urgent_item?.id));
    const totals = { muted, actors, actor_count, count: Math.max(count, members.length) };
    const thread = { latest, members, ...totals, thread_title: title, urgent_item: urgent ?? null };
    return { ...latest, ...thread, id: `thread:${latest.subject}`, read_at: isUnread ? null : latest.read_at };
  }

  #isWanted(item: Item): boolean {
    const [status, wanted] = [statusOf(item), this.filter.status];
    if (!wanted) return status === "unread" || status === "read";
    return status === wanted || (wanted === "unread" && status === "read" && this.held.has(item.id));
  }

  #isLoaded(item: Item): boolean {
    return item.arrival >= this.#oldestLoaded;
  }
}
