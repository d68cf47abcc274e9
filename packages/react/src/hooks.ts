// Views of the store, for apps that draw their own. Optimistic changes, Undo and reconnection are all the store's.
import type { Counts, Filter, InboxState, ListState, PreferencesState, Row, Undo, Unsubscribe } from "messages-client";
import { LiveCounts, PreferencesStore } from "messages-client";
import { useCallback, useMemo, useSyncExternalStore } from "react";

import { useMessagesStore } from "./provider.js";

// What a server renders. Hydration begins with it too, whatever the store has by then.
const NO_INBOX: InboxState = { setup: null, counts: null, trouble: null };
const NO_LIST: ListState = { rows: null, hasMore: false, isLoading: false, cursor: null };
const NO_PREFERENCES: PreferencesState = { grid: null, zones: null, isSaving: false, trouble: null };
const NO_ROWS: Row[] = [];

function useWatched<State>(watched: { state: State; subscribe(listener: () => void): Unsubscribe }, onServer: State): State {
  const subscribe = useCallback((listener: () => void) => watched.subscribe(listener), [watched]);
  return useSyncExternalStore(subscribe, () => watched.state, () => onServer);
}

/** The same array for as long as it holds the same types. */
function useTypes(types: Filter["types"]): string[] | undefined {
  const text = JSON.stringify([...new Set(types)].sort());
  return useMemo(() => (text === "[]" ? undefined : (JSON.parse(text) as string[])), [text]);
}

/** A change shows at once. If the server does not take it, it is taken back and the promise rejects. */
export interface InboxActions {
  markRead: (item: Row) => Promise<Undo | undefined>;
  markUnread: (item: Row) => Promise<Undo | undefined>;
  archive: (item: Row) => Promise<Undo | undefined>;
  unarchive: (item: Row) => Promise<Undo | undefined>;
  /** Null ends a snooze. */
  snooze: (item: Row, until: Date | null) => Promise<Undo | undefined>;
  mute: (subject: string, muted?: boolean) => Promise<Undo>;
  /** All of the list's types, also those that are not loaded. */
  markAllRead: () => Promise<Undo | undefined>;
  /** The whole inbox, as opening the bell does. */
  markSeen: () => Promise<void>;
  /** Reports that the reader followed the item's link. */
  noteClick: (item: Row) => void;
  loadMore: () => Promise<void>;
  /** Adds a page to a thread's `members`, and gives the cursor of the next. */
  loadThread: (subject: string, cursor?: string | null) => Promise<string | null>;
}

export interface InboxResult extends InboxActions, Pick<InboxState, "setup" | "trouble"> {
  /** One row for each item or thread, newest first. */
  items: Row[];
  /** The first page, or a further one, is on its way. */
  isLoading: boolean;
  hasMore: boolean;
}

/** A live list. Its functions stay the same until the filter or the user changes. */
export function useInbox(filter: Filter = {}): InboxResult {
  const [store, status, types] = [useMessagesStore(), filter.status, useTypes(filter.types)];
  const list = useMemo(() => store.list({ status, types }), [store, status, types]);
  const { rows, hasMore, isLoading } = useWatched(list, NO_LIST);
  const { setup, trouble } = useWatched(store, NO_INBOX);
  const actions = useMemo<InboxActions>(
    () => ({
      markRead: (item) => list.change(item, { read: true }),
      markUnread: (item) => list.change(item, { read: false }),
      archive: (item) => list.change(item, { archived: true }),
      unarchive: (item) => list.change(item, { archived: false }),
      snooze: (item, until) => list.change(item, { snoozed_until: until?.toISOString() ?? null }),
      mute: (subject, muted = true) => store.mute(subject, muted),
      markAllRead: () => list.markRead(),
      markSeen: () => store.markSeen(),
      noteClick: (item) => store.noteClick((item.latest ?? item).id),
      loadMore: () => list.loadMore(),
      loadThread: (subject, cursor) => list.loadThread(subject, cursor),
    }),
    [store, list],
  );
  return { ...actions, items: rows ?? NO_ROWS, isLoading: isLoading || (!rows && !trouble), hasMore, setup, trouble };
}

/** The live counts of the whole inbox, or of some types. Null until they are known, and while nobody is signed in. */
export function useCounts(filter: Pick<Filter, "types"> = {}): Counts | null {
  const [store, types] = [useMessagesStore(), useTypes(filter.types)];
  return useWatched(useMemo(() => new LiveCounts(store, types), [store, types]), null);
}

export interface PreferencesResult extends PreferencesState {
  /** Sets cells and settings by their `key`, as in `{ "email:comment": "weekly" }`. An empty value is the default. */
  change: PreferencesStore["change"];
  /** Fills `zones`. */
  loadZones: PreferencesStore["loadZones"];
}

/** The reader's preferences. A change shows at once, and gives an Undo when it has been saved. */
export function usePreferences(): PreferencesResult {
  const store = PreferencesStore.of(useMessagesStore());
  const actions = useMemo(() => ({ change: store.change.bind(store), loadZones: store.loadZones.bind(store) }), [store]);
  return { ...useWatched(store, NO_PREFERENCES), ...actions };
}
