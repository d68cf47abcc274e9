export type Unsubscribe = () => void;

/** State that is kept current only while somebody listens. It fits React's `useSyncExternalStore`. */
export abstract class Watched<State> {
  readonly #listeners = new Set<{ listener: () => void }>();
  #state?: State;
  #running?: AbortController;

  /** The same object until something changes. */
  get state(): State {
    return (this.#state ??= this.snapshot());
  }

  subscribe(listener: () => void): Unsubscribe {
    const entry = { listener };
    this.#listeners.add(entry);
    if (!this.#running) this.start((this.#running = new AbortController()).signal);
    return () => {
      this.#listeners.delete(entry);
      // React unsubscribes and at once subscribes again, which is no reason to reconnect.
      queueMicrotask(() => {
        if (this.#listeners.size) return;
        this.#running?.abort();
        this.#running = undefined;
      });
    };
  }

  protected abstract snapshot(): State;

  /** Called for the first listener. The signal is aborted when the last has gone. */
  protected abstract start(signal: AbortSignal): void;

  protected changed(): void {
    this.#state = undefined;
    for (const { listener } of [...this.#listeners]) listener();
  }
}
