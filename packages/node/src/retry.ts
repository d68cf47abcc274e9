import { MessagesError } from "./errors.js";

export interface RetryOptions {
  /** 6 by default. */
  attempts?: number;
  /** 500 by default. Each later pause is twice as long, with jitter. */
  firstPauseMs?: number;
  /** 60,000 by default. A longer `Retry-After` is left to the caller. */
  longestPauseMs?: number;
  /** Told of each failure that will be tried again. */
  onRetry?: (error: MessagesError, pauseMs: number) => void;
}

export interface Patience {
  /** No retry begins after this reading of `performance.now`. */
  deadline?: number;
  neverGiveUp?: boolean;
}

export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = () => {
      clearTimeout(timer);
      reject(signal?.reason as Error);
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve();
    }, ms);
    signal?.addEventListener("abort", abort, { once: true });
  });
}

export const isRetryable = (error: unknown): error is MessagesError =>
  error instanceof MessagesError && error.retryable;

export class Retry {
  readonly #options: Required<RetryOptions>;

  constructor({ attempts = 6, firstPauseMs = 500, longestPauseMs = 60_000, onRetry = () => {} }: RetryOptions = {}) {
    if (!(attempts >= 1 && firstPauseMs >= 0 && firstPauseMs <= longestPauseMs)) {
      throw new RangeError("Give at least one attempt, and a firstPauseMs from 0 to longestPauseMs.");
    }
    this.#options = { attempts, firstPauseMs, longestPauseMs, onRetry };
  }

  async run<T>(attempt: () => Promise<T>, signal?: AbortSignal, patience: Patience = {}): Promise<T> {
    const { deadline = Infinity, neverGiveUp } = patience;
    const { attempts, longestPauseMs } = this.#options;
    for (let failures = 1; ; failures++) {
      try {
        return await attempt();
      } catch (error) {
        if (!isRetryable(error)) throw error;
        const pause = this.pauseAfter(failures, error);
        const hasHadEnough = failures >= attempts || pause > longestPauseMs || performance.now() + pause > deadline;
        if (hasHadEnough && !neverGiveUp) throw error;
        await this.wait(Math.min(pause, longestPauseMs), error, signal);
      }
    }
  }

  pauseAfter(failures: number, error: MessagesError): number {
    const { firstPauseMs, longestPauseMs } = this.#options;
    const backoff = Math.min(firstPauseMs * 2 ** Math.min(failures - 1, 64), longestPauseMs);
    return Math.max(error.retryAfterMs ?? 0, (backoff * (1 + Math.random())) / 2);
  }

  wait(pause: number, error: MessagesError, signal?: AbortSignal): Promise<void> {
    this.#options.onRetry(error, pause);
    return sleep(pause, signal);
  }
}
