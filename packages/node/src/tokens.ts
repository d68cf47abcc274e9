import { NoAnswer, Problem, PROBLEM_PREFIX } from "./errors.js";

export type Token = string | (() => string | Promise<string>);

export interface Tokens {
  get(): Promise<string>;
  /** Told that the server refused this one. Says whether there may be another. */
  renew(refused: string): boolean;
}

/** `fetch` would refuse these too, but with an error that quotes the secret. */
export function checked(token: unknown): string {
  if (typeof token !== "string" || !/^[ -~]+$/.test(token.trim())) {
    throw new TypeError("The token is missing, empty, or not one line of ASCII.");
  }
  return token.trim();
}

export const unauthenticated = (detail: string): Problem =>
  new Problem({ type: `${PROBLEM_PREFIX}unauthenticated`, title: "A valid token is needed", status: 401, detail });

/** A publisher's function is asked before each attempt. */
export const askedEachTime = (token: Token): Tokens => ({
  get: async () => checked(typeof token === "function" ? await token() : token),
  renew: () => false,
});

/** Whom it claims to stand for. Undefined for what is no JWT, which the server refuses anyway. */
function ownerOf(token: string): string | undefined {
  try {
    const payload = (token.split(".")[1] ?? "").replaceAll("-", "+").replaceAll("_", "/");
    const { iss, tenant, sub } = JSON.parse(atob(payload)) as Record<string, unknown>;
    return JSON.stringify([iss, tenant, sub]);
  } catch {
    return undefined;
  }
}

/** A person's token costs a call to their app's backend, so it is kept until the server refuses it. */
export class KeptUntilRefused implements Tokens {
  readonly #ask: () => string | Promise<string>;
  #kept?: string;
  #asking?: Promise<string>;
  #owner?: string;

  constructor(ask: () => string | Promise<string>) {
    this.#ask = ask;
  }

  async get(): Promise<string> {
    if (this.#kept) return this.#kept;
    this.#asking ??= this.#fetch().finally(() => (this.#asking = undefined));
    const token = checked(await this.#asking);
    const owner = ownerOf(token);
    // Someone else may have signed in to the app since, and the refused call must not be made on their inbox.
    if (owner && owner !== (this.#owner ??= owner)) {
      throw unauthenticated("The token function gave another person's token. Make a new Inbox for them.");
    }
    return (this.#kept = token);
  }

  renew(refused: string): boolean {
    if (this.#kept === refused) this.#kept = undefined;
    return true;
  }

  async #fetch(): Promise<string> {
    try {
      return await this.#ask();
    } catch (cause) {
      throw new NoAnswer(`The token function failed. ${String(cause)}`, { cause });
    }
  }
}
