// The store's calls as one person. What was chosen in their inbox must never be done to the next person's.
import { Api } from "../api.js";
import type { Arguments, Operation, Output } from "../contract.js";
import { type Call, encode } from "../requests.js";
import { connection, type FeedOptions, type StreamEvent } from "../stream.js";
import { checked, type Tokens, unauthenticated } from "../tokens.js";
import { Transport } from "../transport.js";

const RENEWAL_MS = 5000;
// With these goes the cookie that names the browser's push registrations.
const WITH_COOKIE = /\/inbox\/(widget|push\/check)(\?|$)/;

export type Setup = Output<"getWidgetSetup">;
/** Gives nothing if nobody is signed in. */
export type GetToken = () => string | null | undefined | Promise<string | null | undefined>;

export interface SessionOptions {
  /** A tag such as de-AT. The person's own language comes before it. */
  language?: string;
  fetch?: typeof fetch;
}

function transportFor(baseUrl: string, tokens: Tokens, options: SessionOptions): Transport {
  const send: typeof fetch = (url, request) =>
    (options.fetch ?? fetch)(url, {
      ...request,
      cache: "no-store",
      credentials: WITH_COOKIE.test(url as string) ? "include" : "omit",
      keepalive: request?.method !== "GET", // So that "read" arrives although the click has left the page.
    });
  // A reader is waiting, so a failed change is taken back and not tried again.
  return new Transport(baseUrl, tokens, { fetch: send });
}

/** Keeps a token until it is refused. Once the reader is known, a new one is used only if it is theirs. */
class ReadersTokens implements Tokens {
  reader?: string;
  #kept?: string;
  #refused?: string;
  #asking?: Promise<string>;
  #isLost = false;

  constructor(
    private readonly ask: GetToken,
    private readonly readerOf: (token: string) => Promise<string>,
    private readonly onLost: () => void,
  ) {}

  async get(): Promise<string> {
    // Requests that are refused together share one call of the host's function.
    return (this.#kept ??= await (this.#asking ??= this.#next().finally(() => (this.#asking = undefined))));
  }

  renew(refused: string): boolean {
    if (this.#kept === refused) [this.#kept, this.#refused] = [undefined, refused];
    return true;
  }

  async #next(): Promise<string> {
    const token = !this.#isLost && (await (this.reader ? this.#readersToken() : this.ask()));
    if (!token || token === this.#refused) throw unauthenticated("There is no valid token. Set `token` or `getToken`.");
    return checked(token);
  }

  async #readersToken(): Promise<string | false> {
    const confirmed = async () => {
      const token = checked(await this.ask());
      return (await this.readerOf(token)) === this.reader && token;
    };
    const late = new Promise<false>((resolve) => setTimeout(resolve, RENEWAL_MS, false));
    const token = await Promise.race([confirmed().catch(() => false as const), late]);
    if ((this.#isLost = !token)) this.onLost();
    return token;
  }
}

/** Once it has lost its person, every call of it fails. */
export class Session extends Api {
  readonly #tokens: ReadersTokens;
  readonly #language?: string;
  #loading?: Promise<Setup>;

  /** `onLost` is called when no new token of that person is to be had. What is shown must then go. */
  constructor(baseUrl: string, getToken: GetToken, options: SessionOptions, onLost: () => void) {
    const readerOf = async (token: string) => {
      const transport = transportFor(baseUrl, { get: () => Promise.resolve(token), renew: () => false }, options);
      return transport.json({ route: "getWidgetSetup" }, (setup) => (setup as Setup).reader);
    };
    const tokens = new ReadersTokens(getToken, readerOf, onLost);
    super(transportFor(baseUrl, tokens, options));
    [this.#tokens, this.#language] = [tokens, options.language];
  }

  loadSetup(): Promise<Setup> {
    return (this.#loading ??= super
      .call("getWidgetSetup", { language: this.#language })
      .then((setup) => {
        this.#tokens.reader = setup.reader;
        return setup;
      })
      .finally(() => (this.#loading = undefined)));
  }

  override async call<O extends Operation>(operation: O, ...input: Arguments<O>): Promise<Output<O>> {
    if (!this.#tokens.reader) await this.loadSetup();
    return super.call(operation, ...input);
  }

  /** One connection. */
  stream(options: FeedOptions): AsyncGenerator<StreamEvent, void> {
    return connection(this.transport, options);
  }

  /** Whether this browser's push subscription is the reader's own, and so may be kept. */
  checkPush(subscription: { endpoint: string; key: string }): Promise<{ keep: boolean }> {
    const call: Call = { route: { method: "POST", path: "/inbox/push/check" }, body: encode(subscription) };
    return this.transport.json(call, (answer) => answer as { keep: boolean });
  }
}
