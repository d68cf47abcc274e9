// Changes that show at once, so that the next key press meets the next row.
import type { Input, Item } from "../contract.js";

export type Patch = Input<"patchThread">["body"];
export type Undo = () => Promise<void>;

/** Of one item, of those that a thread's row stood for, or, with neither, of items that only the server knows. */
export interface Edit {
  id?: string;
  subject?: string;
  members?: Set<string>;
  fields?: Partial<Item>;
  /** What the stream has said of its items since it was sent. Null for one that is removed. */
  heard?: Map<string, Item | null>;
}

export const touches = ({ id, members }: Edit, itemId: string): boolean => id === itemId || Boolean(members?.has(itemId));

/** What a patch will do to an item. */
export function fieldsAfter({ read, seen, archived, snoozed_until }: Patch): Partial<Item> {
  const now = new Date().toISOString();
  return {
    ...(read != null && { read_at: read ? now : null }),
    ...(seen != null && { seen_at: seen ? now : null }),
    ...(archived != null && { archived_at: archived ? now : null }),
    ...(snoozed_until !== undefined && { snoozed_until }),
    // These two cancel each other.
    ...(archived && { snoozed_until: null }),
    ...(snoozed_until && { archived_at: null }),
  };
}

/** The patch that puts `item` back after this one. */
export function reverseOf({ read, seen, archived, snoozed_until }: Patch, item: Item): Patch {
  const flags = { ...(read != null && { read: Boolean(item.read_at) }), ...(seen != null && { seen: Boolean(item.seen_at) }) };
  if (archived == null && snoozed_until === undefined) return flags;
  if (item.snoozed_until) return { ...flags, snoozed_until: item.snoozed_until };
  if (item.archived_at || archived != null) return { ...flags, archived: Boolean(item.archived_at) };
  return { ...flags, snoozed_until: null };
}

/** Those that the server has yet to answer. */
export class Edits {
  readonly #done = new Map<Edit, Promise<unknown>>();

  constructor(private readonly changed: () => void) {}

  get pending(): Edit[] {
    return [...this.#done.keys()];
  }

  /** It is sent after the earlier ones that may touch the same item. If it fails, it is simply no longer shown. */
  make<T>(edit: Edit, send: (heard: Map<string, Item | null>) => Promise<T>): Promise<T> {
    const earlier = [...this.#done].filter(([{ id }]) => !id || !edit.id || id === edit.id);
    const done = Promise.allSettled(earlier.map(([, each]) => each))
      .then(() => send((edit.heard = new Map<string, Item | null>())))
      .finally(() => {
        this.#done.delete(edit);
        this.changed();
      });
    this.#done.set(edit, done);
    this.changed();
    return done;
  }

  hear(id: string, item: Item | null): void {
    for (const edit of this.#done.keys()) if (touches(edit, id)) edit.heard?.set(id, item);
  }
}
