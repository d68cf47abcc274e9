import { Api } from "./api.js";
import type { Change, Counts, Item } from "./contract.js";
import { isProblem } from "./errors.js";
import { type FeedOptions, follow, type StreamEvent } from "./stream.js";
import { askedEachTime, KeptUntilRefused, type Token } from "./tokens.js";
import { type Options, RetryingTransport } from "./transport.js";

/** The unread and read items, newest first. `cursor` is the `up_to` for marking them all. */
export interface View extends Counts {
  items: Item[];
  cursor: string;
}

export interface ViewOptions {
  /** How many items to begin with: 20 by default, and at most 100. */
  limit?: number;
  signal?: AbortSignal;
}

/** One person's inbox, in a browser or in Node. */
export class Inbox extends Api<RetryingTransport> {
  /** `token` may be a function, which is asked at first, and again when the server refuses what it gave. */
  constructor(baseUrl: string, token: Token, options: Options = {}) {
    const tokens = typeof token === "function" ? new KeptUntilRefused(token) : askedEachTime(token);
    super(new RetryingTransport(baseUrl, tokens, options));
  }

  /** The feed from `cursor`, or from nothing, up to now. Keep each page's `cursor` for the next call. */
  async *changes({ cursor, signal }: FeedOptions = {}): AsyncGenerator<{ changes: Change[]; cursor: string }, void> {
    for (let more = true; more; ) {
      const page = await this.call("listChanges", { cursor, limit: 100, signal });
      ({ cursor, more } = page);
      yield { changes: page.changes, cursor };
    }
  }

  /** Changes as they happen, from `cursor` or from now. It reconnects, and neither misses nor repeats one. */
  stream(options: FeedOptions = {}): AsyncGenerator<StreamEvent, void> {
    return follow(this.transport, options);
  }

  /** The top of the inbox, at first and after each change. It begins again by itself if its cursor expires. */
  async *live(options: ViewOptions = {}): AsyncGenerator<View, void> {
    for (;;) {
      try {
        yield* this.#views(options);
      } catch (error) {
        if (!isProblem(error, "cursor-expired")) throw error;
      }
    }
  }

  async *#views({ limit, signal }: ViewOptions): AsyncGenerator<View, void> {
    const page = await this.call("listItems", { limit, signal });
    const items = new Map(page.items.map((item) => [item.id, item]));
    // A change to an item below the first page would otherwise show it, with a gap above it.
    const oldest = (page.next && page.items.at(-1)?.arrival) || 0;
    let shown = "";
    for await (const event of this.stream({ cursor: page.changes_cursor, signal })) {
      if (event.op === "remove") {
        items.delete(event.id);
      } else if (event.op === "upsert") {
        const { item } = event;
        if (item.archived_at || item.snoozed_until || item.arrival < oldest) items.delete(item.id);
        else items.set(item.id, item);
      } else if (event.op === "counts") {
        if (page.next && !items.size) return; // All of it was put away, so the next page becomes the first.
        const { unread, unseen, cursor } = event;
        const state = `${cursor} ${unread} ${unseen}`;
        if (state === shown) continue; // A new connection begins with the counts, changed or not.
        shown = state;
        yield { items: [...items.values()].sort((a, b) => b.arrival - a.arrival), unread, unseen, cursor };
      }
    }
  }
}
