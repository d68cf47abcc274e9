import { type ActivityOptions, activityPage, type FollowOptions, followPages } from "./activity.js";
import { Api } from "./api.js";
import { Attachment, type Bytes, hashed, tooLarge } from "./attachments.js";
import { readAccepted, readResults, split } from "./batches.js";
import type { Accepted, ActivityPage, ActivityRecord, Progress, Publication, Schemas } from "./contract.js";
import { isProblem, PartlyRefused, Problem, UnexpectedAnswer, WaitTimeout } from "./errors.js";
import { type Call, encode } from "./requests.js";
import { sleep } from "./retry.js";
import { askedEachTime, type Token } from "./tokens.js";
import { type Options, RetryingTransport } from "./transport.js";

const FINAL_STATES = ["complete", "retracted", "expired"];
const FIRST_POLL_MS = 50;
const SLOWEST_POLL_MS = 2000;

export interface Abortable {
  signal?: AbortSignal;
}

export interface WaitOptions extends Abortable {
  /** 60,000 by default. */
  timeoutMs?: number;
  /** Go on waiting while some of the audience have yet to appear in the directory. */
  pastIncomplete?: boolean;
}

const asEvent = (publication: Publication): string => encode({ specversion: "1.0", ...publication });
const hasFiles = (publication: Publication): boolean => {
  const attachments = (publication as Partial<Publication>).data?.attachments;
  return Array.isArray(attachments) && attachments.some((each) => each instanceof Attachment);
};
const readFile = (file: object) => ("sha256" in file ? (file as Schemas["FileView"]) : undefined);
const readProgress = (receipt: object) => ("delivery" in receipt ? (receipt as Progress) : undefined);

function ofOneEvent(error: unknown): Problem {
  if (error instanceof Problem && !error.retryable && error.code !== "unauthenticated") return error;
  throw error;
}

/** A publisher's connection to Messages. Its token must never reach a browser. */
export class Client extends Api<RetryingTransport> {
  /** `token` may be a function, which is asked before each attempt. */
  constructor(baseUrl: string, token: Token, options: Options = {}) {
    super(new RetryingTransport(baseUrl, askedEachTime(token), options));
  }

  /** Resolves once the event is durably accepted, which is before anyone has it. It uploads its files first. */
  async publish(publication: Publication, { signal }: Abortable = {}): Promise<Accepted> {
    const body = hasFiles(publication) ? await this.#upload(publication, new Set(), signal) : asEvent(publication);
    return this.transport.json({ route: "publish", body, signal }, readAccepted);
  }

  /** For an event that names the file by its `sha256`. `publish` uploads an `Attachment` by itself. */
  async putFile(tenant: string, content: Bytes, { signal }: Abortable = {}): Promise<Schemas["FileView"]> {
    return this.#put(tenant, await hashed(content), signal);
  }

  async #put(tenant: string, { sha256, body }: { sha256: string; body: Blob }, signal?: AbortSignal) {
    try {
      return await this.transport.json({ route: "putFile", parameters: { tenant, sha256 }, body, signal }, readFile);
    } catch (error) {
      const isFromProxy = error instanceof UnexpectedAnswer && error.status === 413;
      throw isFromProxy ? tooLarge(`A proxy refused a file of ${body.size} bytes. Let it take 7 MiB.`) : error;
    }
  }

  /** Gives the event that names its files. It leaves out those in `done`, and adds the others to it. */
  async #upload(publication: Publication, done: Set<string>, signal?: AbortSignal): Promise<string> {
    const { tenant, data } = publication;
    const attachments = [];
    for (const each of data.attachments ?? []) {
      if (!(each instanceof Attachment)) {
        attachments.push(each);
        continue;
      }
      const file = await hashed(await each.read());
      if (!done.has(file.sha256 + tenant)) await this.#put(tenant, file, signal);
      done.add(file.sha256 + tenant);
      attachments.push({ sha256: file.sha256, name: each.name, content_type: each.contentType });
    }
    return asEvent({ ...publication, data: { ...data, attachments } });
  }

  /**
   * Sends any number, in order. A refused one stops no other, and throws `PartlyRefused` at the end.
   * After any other error some may have been accepted: send the same ones again.
   */
  async publishMany(publications: Iterable<Publication>, { signal }: Abortable = {}): Promise<Accepted[]> {
    const events: (string | Problem)[] = [];
    const uploaded = new Set<string>();
    for (const each of publications) {
      events.push(hasFiles(each) ? await this.#upload(each, uploaded, signal).catch(ofOneEvent) : asEvent(each));
    }
    const answers: (Accepted | Problem)[] = [];
    for (const batch of split(events.filter((each) => typeof each === "string"))) {
      answers.push(...(await this.#publishBatch(batch, signal)));
    }
    let answered = 0;
    const results = events.map((each) => (each instanceof Problem ? each : (answers[answered++] as Accepted | Problem)));
    if (results.some((result) => result instanceof Problem)) throw new PartlyRefused(results);
    return results as Accepted[];
  }

  async #publishBatch(events: string[], signal?: AbortSignal): Promise<(Accepted | Problem)[]> {
    const call: Call = { route: "publish", body: `[${events.join(",")}]`, signal };
    try {
      return await this.transport.json(call, (document) => readResults(document, events.length));
    } catch (error) {
      if (isProblem(error, "too-large")) return events.map(() => error);
      throw error;
    }
  }

  /** Resolves once the delivery is `complete`, `incomplete`, `retracted` or `expired`; look at which. */
  async wait({ source, id }: { source: string; id: string }, options: WaitOptions = {}): Promise<Progress> {
    const { timeoutMs = 60_000, pastIncomplete, signal } = options;
    const wanted = pastIncomplete ? FINAL_STATES : [...FINAL_STATES, "incomplete"];
    const call: Call = { route: "getReceipt", parameters: { source, id }, signal };
    const deadline = performance.now() + timeoutMs;
    for (let pause = FIRST_POLL_MS; ; pause = Math.min(pause * 2, SLOWEST_POLL_MS)) {
      const receipt = await this.transport.json(call, readProgress, { deadline });
      if (wanted.includes(receipt.delivery.state)) return receipt;
      const left = deadline - performance.now();
      if (left <= 0) throw new WaitTimeout(receipt);
      await sleep(Math.min(pause, left), signal);
    }
  }

  /** One page of the activity feed, oldest first. It may be empty and have `more`. */
  activity(options: ActivityOptions = {}): Promise<ActivityPage> {
    return activityPage(this.transport, options);
  }

  /**
   * Each record after `cursor`, once and in order. Store a record's `cursor` when you have dealt with it.
   * It waits for new records, and through any outage. It throws `cursor-expired` if the server no longer has them all.
   */
  async *followActivity(options: FollowOptions = {}): AsyncGenerator<ActivityRecord, void> {
    for await (const page of this.followActivityPages(options)) {
      for (const record of page.items) {
        options.signal?.throwIfAborted();
        yield record;
      }
    }
  }

  /** As `followActivity`, a page at a time. An empty one comes only if it has a newer cursor to store. */
  followActivityPages(options: FollowOptions = {}): AsyncGenerator<ActivityPage, void> {
    return followPages(this.transport, options);
  }
}
