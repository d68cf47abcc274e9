// Reads and follows the activity feed.
import type { ActivityPage } from "./contract.js";
import { sleep } from "./retry.js";
import type { RetryingTransport } from "./transport.js";

const LARGEST_PAGE = 1000;
const OPTIONS = ["cursor", "tenants", "types", "signal", "limit", "untilCaughtUp", "pollIntervalMs"];

interface Selection {
  /** A page's or a record's. With none, it begins at the oldest record. */
  cursor?: string | null;
  tenants?: string | string[];
  types?: string | string[];
  signal?: AbortSignal;
}

export interface ActivityOptions extends Selection {
  /** 1,000 by default, and at most. */
  limit?: number;
}

export interface FollowOptions extends Selection {
  /** End when there are no more records, and give up in an outage as other calls do. */
  untilCaughtUp?: boolean;
  /** 1,000 by default. */
  pollIntervalMs?: number;
}

const readPage = (page: object) => ("items" in page && "cursor" in page ? (page as ActivityPage) : undefined);

export async function activityPage(
  transport: RetryingTransport,
  options: ActivityOptions,
  neverGiveUp = false,
): Promise<ActivityPage> {
  const { cursor, tenants, types, limit = LARGEST_PAGE, signal } = options;
  // The route's own `tenant` or `type` would be no filter, and a misspelt `cursor` would repeat everything.
  const unknown = Object.keys(options).find((name) => !OPTIONS.includes(name));
  if (unknown) throw new TypeError(`There is no option \`${unknown}\`. There are ${OPTIONS.join(", ")}.`);
  if (!(Number.isInteger(limit) && limit >= 1 && limit <= LARGEST_PAGE)) {
    throw new RangeError("`limit` must be from 1 to 1,000.");
  }
  for (const [name, given] of Object.entries({ tenants, types })) {
    const names = [given].flat();
    // The server would read it as no filter.
    if (!names.length || names.includes("")) throw new TypeError(`\`${name}\` is empty, or has an empty name.`);
  }
  const parameters = { tenant: tenants, type: types, cursor: cursor || undefined, limit, cursors: true };
  return transport.json({ route: "getActivity", parameters, signal }, readPage, { neverGiveUp });
}

export async function* followPages(
  transport: RetryingTransport,
  options: FollowOptions,
): AsyncGenerator<ActivityPage, void> {
  const { untilCaughtUp, pollIntervalMs = 1000, signal } = options;
  if (!(pollIntervalMs > 0 && pollIntervalMs < 2 ** 31)) throw new RangeError("`pollIntervalMs` must be above 0.");
  for (let { cursor } = options; ; ) {
    const page = await activityPage(transport, { ...options, cursor }, !untilCaughtUp);
    if (page.items.length || page.cursor !== cursor) yield page;
    cursor = page.cursor;
    if (page.more) continue;
    if (untilCaughtUp) return;
    await sleep(pollIntervalMs, signal);
  }
}
