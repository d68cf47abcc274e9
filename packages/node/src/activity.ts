// Reads the activity feed, and gives each record a cursor, though the server gives only one for each page.
//
// It is `START~END~MARKS`, as in the Python client: the server's cursors on either side of the page, and the beginnings
// of some records' ids. To go on, the page is read again, and dropped up to the latest mark that is still in it. An
// erasure takes all of one person's records out, so the marks are the last record of each of the last few people.
import type { ActivityPage, ActivityRecord, Output } from "./contract.js";
import { Problem, PROBLEM_PREFIX } from "./errors.js";
import { sleep } from "./retry.js";
import type { Transport } from "./transport.js";

const LARGEST_PAGE = 1000;
const MOST_MARKS = 8;
const MARK_LENGTH = 13;

type ServersPage = Output<"getActivity">;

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

const readPage = (page: object) => ("items" in page && "cursor" in page ? (page as ServersPage) : undefined);
const markOf = (record: { id: string }) => record.id.slice(0, MARK_LENGTH);

function withCursors({ items, cursor }: ServersPage, start: string): ActivityRecord[] {
  const latest = new Map<string, string>();
  return items.map((record, index) => {
    const person = `${record.data.tenant}/${record.data.person ?? ""}`;
    if (!latest.delete(person) && latest.size === MOST_MARKS) latest.delete(latest.keys().next().value as string);
    latest.set(person, markOf(record));
    const isLast = index === items.length - 1;
    return { ...record, cursor: isLast ? cursor : `${start}~${cursor}~${[...latest.values()].join(".")}` };
  });
}

function placeLost(start: string): Problem {
  const wayOn = start ? `from the cursor ${start}` : "with no cursor";
  const detail = `The records that mark this cursor are gone. Go on ${wayOn}, which may repeat up to a page.`;
  return new Problem({ type: `${PROBLEM_PREFIX}cursor-expired`, title: "Cursor expired", status: 410, detail });
}

export async function activityPage(
  transport: Transport,
  options: ActivityOptions,
  neverGiveUp = false,
): Promise<ActivityPage> {
  const { cursor, tenants, types, limit = LARGEST_PAGE, signal } = options;
  if (!(Number.isInteger(limit) && limit >= 1 && limit <= LARGEST_PAGE)) {
    throw new RangeError("`limit` must be from 1 to 1,000.");
  }
  for (const [name, given] of Object.entries({ tenants, types })) {
    const names = [given].flat();
    // The server would read it as no filter.
    if (!names.length || names.includes("")) throw new TypeError(`\`${name}\` is empty, or has an empty name.`);
  }
  const ask = (from: string | undefined, most: number) => {
    const parameters = { tenant: tenants, type: types, cursor: from || undefined, limit: most };
    return transport.json({ route: "getActivity", parameters, signal }, readPage, { neverGiveUp });
  };
  // Anything else is the server's to read, or to refuse.
  const [, start = cursor ?? "", end, joined] = /^([^~]*)~([^~]+)~([^~]+)$/.exec(cursor ?? "") ?? [];
  const marks = joined?.split(".") ?? [];
  const page = await ask(start, end ? LARGEST_PAGE : limit);
  const present = page.items.map(markOf);
  // If a failover took it, and not an erasure, the page's end gets 410.
  if (end && !present.includes(marks.at(-1) as string)) await ask(end, 1);
  const handled = Math.max(0, ...marks.map((mark) => present.indexOf(mark) + 1));
  if (!handled && marks.length === MOST_MARKS) throw placeLost(start);
  const rest = withCursors(page, start).slice(handled);
  if (rest.length <= limit) return { ...page, items: rest };
  return { items: rest.slice(0, limit), cursor: (rest[limit - 1] as ActivityRecord).cursor, more: true };
}

export async function* followPages(transport: Transport, options: FollowOptions): AsyncGenerator<ActivityPage, void> {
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
