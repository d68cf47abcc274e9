// One request, sent once, or again with the same bytes until it is answered.
import type { Schemas } from "./contract.js";
import { type MessagesError, NoAnswer, Problem, UnexpectedAnswer } from "./errors.js";
import { type Call, serverAt, target } from "./requests.js";
import { type Patience, Retry, type RetryOptions } from "./retry.js";
import type { Tokens } from "./tokens.js";

export interface Options {
  retry?: RetryOptions;
  /** How long to wait for an answer to begin, and again for the rest of it. 30,000 by default. */
  timeoutMs?: number;
  /** For a proxy, or certificates of your own. */
  fetch?: typeof fetch;
}

/** Reads an answer's JSON object, and gives undefined if it is not what was asked for. */
export type Reader<T> = (document: object, status: number) => T | undefined;

/** Ends one attempt: when the caller aborts, when the server is silent for too long, or when it is no longer wanted. */
export class Attempt {
  readonly #controller = new AbortController();
  readonly signal = this.#controller.signal;
  readonly #caller?: AbortSignal;

  constructor(caller?: AbortSignal) {
    caller?.throwIfAborted();
    caller?.addEventListener("abort", () => this.end(), { signal: this.signal });
    this.#caller = caller;
  }

  async within<T>(ms: number, network: () => Promise<T>): Promise<T> {
    const timer = setTimeout(() => this.#controller.abort(new Error(`nothing came for ${ms} ms`)), ms);
    try {
      return await network();
    } catch (cause) {
      this.#caller?.throwIfAborted();
      const reason = cause instanceof Error && cause.cause instanceof Error ? cause.cause : cause;
      throw new NoAnswer(`Messages gave no answer. ${String(reason)}`, { cause });
    } finally {
      clearTimeout(timer);
    }
  }

  end(): void {
    this.#controller.abort();
  }
}

export function parseObject(text: string): object | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return typeof value === "object" && value ? value : undefined;
  } catch {
    return undefined;
  }
}

function retryAfterMs(response: Response): number | undefined {
  const text = response.headers.get("Retry-After") ?? "";
  const ms = /^\d+$/.test(text) ? Number(text) * 1000 : Date.parse(text) - Date.now();
  return Number.isNaN(ms) ? undefined : Math.max(ms, 0);
}

function refusal(response: Response, text: string): MessagesError {
  const document = parseObject(text) as Schemas["ProblemDocument"] | undefined;
  const isProblem = typeof document?.type === "string" && typeof document.status === "number";
  const error = isProblem ? new Problem(document) : new UnexpectedAnswer(response);
  error.retryAfterMs = retryAfterMs(response);
  return error;
}

export class Transport {
  readonly #server: string;
  readonly #tokens: Tokens;
  readonly #timeoutMs: number;
  readonly #fetch: typeof fetch;

  constructor(baseUrl: string, tokens: Tokens, options: Options) {
    this.#server = serverAt(baseUrl);
    this.#tokens = tokens;
    this.#timeoutMs = options.timeoutMs ?? 30_000;
    this.#fetch = options.fetch ?? fetch.bind(globalThis);
  }

  async json<T>(call: Call, read: Reader<T>): Promise<T> {
    const attempt = new Attempt(call.signal);
    try {
      const response = await this.open(call, attempt);
      if (response.status === 204 && target(call).method === "DELETE") return undefined as T;
      const document = parseObject(await attempt.within(this.#timeoutMs, () => response.text()));
      const answer = document && read(document, response.status);
      if (answer === undefined) throw new UnexpectedAnswer(response);
      return answer;
    } finally {
      attempt.end();
    }
  }

  /** Gives a success whose body is still unread. */
  async open(call: Call, attempt: Attempt, mayRenew = true): Promise<Response> {
    const { method, path } = target(call);
    const token = await this.#tokens.get();
    const type = typeof call.body === "string" ? "application/json" : "application/octet-stream";
    const request: RequestInit = {
      method,
      body: call.body,
      headers: { Authorization: `Bearer ${token}`, ...(call.body && { "Content-Type": type }) },
      signal: attempt.signal,
      redirect: "manual",
      credentials: "omit",
    };
    const send = this.#fetch;
    const response = await attempt.within(this.#timeoutMs, () => send(this.#server + path, request));
    if (response.ok) return response;
    const error = refusal(response, await attempt.within(this.#timeoutMs, () => response.text()));
    if (response.status === 401 && mayRenew && this.#tokens.renew(token)) return this.open(call, attempt, false);
    throw error;
  }
}

export class RetryingTransport extends Transport {
  readonly retry: Retry;

  constructor(baseUrl: string, tokens: Tokens, options: Options) {
    super(baseUrl, tokens, options);
    this.retry = new Retry(options.retry);
  }

  override json<T>(call: Call, read: Reader<T>, patience?: Patience): Promise<T> {
    return this.retry.run(() => super.json(call, read), call.signal, patience);
  }
}
