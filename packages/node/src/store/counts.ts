// The live counts of some types together. A summary is of each type that it holds, so their counts cannot be added up.
import type { Counts } from "../contract.js";
import { coalesced } from "./pausing.js";
import type { InboxStore } from "./store.js";
import { Watched } from "./watched.js";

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
    let seen: Counts | null = null;
    const ask = coalesced(async () => {
      const { setup, counts: all } = store.state;
      if (!all || signal.aborted) return;
      const counts = await store.call("getCounts", { type: [...types] });
      if (setup === store.state.setup && !signal.aborted) this.#set(counts);
    });
    // The stream sends new counts after each change, even if the numbers are the same.
    const follow = () => {
      if (seen === (seen = store.state.counts)) return;
      if (seen && types.length) ask();
      else this.#set(seen);
    };
    const unsubscribe = store.subscribe(follow);
    signal.addEventListener("abort", () => {
      unsubscribe();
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
