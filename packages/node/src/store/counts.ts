// The live counts of some types together. A summary is of each type that it holds, so their counts cannot be added up.
import type { Counts } from "../contract.js";
import { coalesced } from "./pausing.js";
import type { InboxState, InboxStore } from "./store.js";
import { Watched } from "./watched.js";

const RECOUNT_PAUSE_MS = 300;

/** With no types, those of the whole inbox. Its state is null until the counts are known, and again when the reader goes. */
export class LiveCounts extends Watched<Counts | null> {
  #counts: Counts | null = null;

  constructor(
    private readonly store: InboxStore,
    private readonly types: readonly string[] = [],
  ) {
    super();
  }

  protected snapshot(): Counts | null {
    return this.#counts;
  }

  protected start(signal: AbortSignal): void {
    const { store, types } = this;
    let seen: InboxState["types"] | undefined;
    // Only the answer to this question is wanted. It is unset while `by=type` says enough.
    let question: object | undefined;

    const ask = coalesced(async () => {
      const asked = question;
      if (!asked) return;
      const counts = await store.call("getCounts", { type: [...types] });
      if (asked === question) this.#set(counts);
    }, RECOUNT_PAUSE_MS);

    const follow = () => {
      if (!types.length) return this.#set(store.state.counts);
      if (seen === store.state.types) return;
      const byType = (seen = store.state.types);
      const unread = Object.entries(byType ?? {}).filter(([type]) => types.includes(type));
      question = unread.length > 1 ? (question ?? {}) : undefined;
      if (question) ask();
      else this.#set(byType && (unread[0]?.[1] ?? { unread: 0, unseen: 0 }));
    };

    const unsubscribe = store.subscribe(follow, { byType: types.length > 0 });
    signal.addEventListener("abort", () => {
      unsubscribe();
      question = undefined;
      this.#set(null);
    });
    follow();
  }

  #set(counts: Counts | null): void {
    if (counts?.unread === this.#counts?.unread && counts?.unseen === this.#counts?.unseen) return;
    this.#counts = counts && { unread: counts.unread, unseen: counts.unseen };
    this.changed();
  }
}
