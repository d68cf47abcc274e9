"use client";

export type { Counts, Filter, GetToken, Item, PreferencesGrid, Row, Status, Undo } from "messages-client";

export { type InboxResult, type PreferencesResult, useCounts, useInbox, usePreferences } from "./hooks.js";
export { type ItemClick, MessagesInbox, type MessagesInboxHandle, type MessagesInboxProps, type Tab } from "./inbox.js";
export type { RenderItem } from "./portals.js";
export { MessagesPreferences, type MessagesPreferencesHandle, type MessagesPreferencesProps } from "./preferences.js";
export { MessagesProvider, type MessagesProviderProps, useMessagesStore } from "./provider.js";
