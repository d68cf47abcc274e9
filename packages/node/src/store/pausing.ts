// When the store tries again. Outside a browser there is no page, and only the time counts.

const LONGEST_PAUSE_MS = 30_000;
const REST_MS = 300;

const page = globalThis.document as Document | undefined;

export const isHidden = (): boolean => Boolean(page?.hidden);

/** Ends early when the network or the reader is back. The jitter keeps all readers from returning at once. */
export function pause(failures: number, signal: AbortSignal): Promise<void> {
  const longest = isHidden() ? LONGEST_PAUSE_MS : Math.min(500 * 2 ** failures, LONGEST_PAUSE_MS);
  const over = new AbortController();
  return new Promise((resolve) => {
    if (signal.aborted) return resolve();
    const end = () => {
      clearTimeout(timer);
      over.abort();
      resolve();
    };
    const timer = setTimeout(end, longest * (0.5 + Math.random() / 2));
    signal.addEventListener("abort", end, over);
    page?.addEventListener("visibilitychange", end, over);
    page?.defaultView?.addEventListener("online", end, over);
  });
}

/** Runs `task` at once. All that ask for it meanwhile, or in the rest after it, share one more run. */
export function coalesced(task: () => Promise<unknown>): () => void {
  let [isRunning, isWanted] = [false, false];
  const run = async () => {
    for (isRunning = true; isWanted; ) {
      isWanted = false;
      const hasFailed = await task().then(() => false, () => (isWanted = true));
      await new Promise((resolve) => setTimeout(resolve, hasFailed ? 10 * REST_MS : REST_MS));
    }
    isRunning = false;
  };
  return () => {
    isWanted = true;
    if (!isRunning) void run();
  };
}
