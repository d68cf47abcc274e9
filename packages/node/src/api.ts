import type { Arguments, Listed, Listing, Operation, Output } from "./contract.js";
import { type Call, encode } from "./requests.js";
import type { Transport } from "./transport.js";

interface AnyInput {
  body?: unknown;
  signal?: AbortSignal;
  cursor?: string | null;
}

/** Every route, by its `operationId` in the OpenAPI file. */
export class Api<Sender extends Transport = Transport> {
  protected constructor(protected readonly transport: Sender) {}

  async call<O extends Operation>(operation: O, ...[input]: Arguments<O>): Promise<Output<O>> {
    return this.#send(operation, input as AnyInput);
  }

  /** Everything that a list holds. Pages are fetched as they are needed. */
  async *list<O extends Listing>(operation: O, ...[input]: Arguments<O>): AsyncGenerator<Listed<O>, void> {
    const given = (input ?? {}) as AnyInput;
    let cursor = given.cursor;
    do {
      const page = await this.#send<{ items: Listed<O>[]; next: string | null }>(operation, { ...given, cursor });
      yield* page.items;
      cursor = page.next;
    } while (cursor);
  }

  #send<T>(route: Operation, { body, signal, ...parameters }: AnyInput = {}): Promise<T> {
    const call: Call = { route, parameters, signal, body: body === undefined ? undefined : encode(body) };
    return this.transport.json(call, (document) => document as T);
  }
}
