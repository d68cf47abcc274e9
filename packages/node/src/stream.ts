// The inbox's server-sent events, read with `fetch` because an EventSource cannot send a token.
import { createParser, type EventSourceMessage } from "eventsource-parser";

import type { Change, Counts } from "./contract.js";
import { NoAnswer, UnexpectedAnswer } from "./errors.js";
import { isRetryable } from "./retry.js";
import { Attempt, parseObject, type RetryingTransport, type Transport } from "./transport.js";

const SILENCE_MS = 45_000; // Three missed heartbeats.

/** `cursor` is where to go on from, once this has been dealt with. */
export type FeedEvent = Change & { cursor: string };
/** `counts` comes each time that the stream has caught up. */
export type StreamEvent = FeedEvent | (Counts & { op: "counts"; cursor: string });

export interface FeedOptions {
  cursor?: string;
  signal?: AbortSignal;
}

export async function* connection(
  transport: Transport,
  { cursor, signal }: FeedOptions,
): AsyncGenerator<StreamEvent, void> {
  const attempt = new Attempt(signal);
  try {
    const response = await transport.open({ route: "streamChanges", parameters: { cursor } }, attempt);
    const isStream = response.headers.get("Content-Type")?.startsWith("text/event-stream");
    if (!isStream || !response.body) throw new UnexpectedAnswer(response);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    const arrived: EventSourceMessage[] = [];
    const parser = createParser({ onEvent: (message) => arrived.push(message) });
    for (;;) {
      const { done, value } = await attempt.within(SILENCE_MS, () => reader.read());
      if (done) return;
      parser.feed(value);
      for (const { event, id, data } of arrived.splice(0)) {
        signal?.throwIfAborted();
        cursor = id ?? cursor;
        if (event !== "change" && event !== "counts") continue;
        const document = parseObject(data);
        if (!document) throw new UnexpectedAnswer(response);
        yield { ...document, ...(event === "counts" && { op: "counts" }), cursor } as StreamEvent;
      }
    }
  } finally {
    attempt.end();
  }
}

/** Connects again after any passing failure, for as long as it takes. */
export async function* follow(
  transport: RetryingTransport,
  { cursor, signal }: FeedOptions,
): AsyncGenerator<StreamEvent, void> {
  for (let failures = 1; ; failures++) {
    let failure = new NoAnswer("The stream ended.");
    try {
      for await (const event of connection(transport, { cursor, signal })) {
        [cursor, failures] = [event.cursor, 1];
        yield event;
      }
    } catch (error) {
      if (!isRetryable(error)) throw error;
      failure = error;
    }
    await transport.retry.wait(transport.retry.pauseAfter(failures, failure), failure, signal);
  }
}
