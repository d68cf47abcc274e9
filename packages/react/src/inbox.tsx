import type { Counts, Filter, Item, Schemas } from "messages-client";
import { forwardRef, type ReactNode, useImperativeHandle, useMemo } from "react";

import { type ElementProps, useElement } from "./element.js";
import { Portals, type RenderItem, Slots } from "./portals.js";
import { useConnection } from "./provider.js";

export interface Tab extends Filter {
  label?: string;
}

export interface ItemClick {
  item: Item;
  /** Where the browser is about to go. Null for a file, or an item with no link. */
  url: string | null;
  action?: NonNullable<Item["actions"]>[number];
  /** The line of a summary. */
  entry?: Schemas["Content"];
  attachment?: NonNullable<Item["attachments"]>[number];
}

export interface MessagesInboxProps extends ElementProps {
  /** By default: all, unread, snoozed and archived. */
  tabs?: readonly Tab[];
  /** Fills its container, with no bell. */
  inline?: boolean;
  /** Shows each new item for a moment. */
  toasts?: boolean;
  /** In place of the bell's. */
  icon?: ReactNode;
  renderItem?: RenderItem;
  /** An item has arrived. `preventDefault()` stops its toast. */
  onItem?: (event: CustomEvent<{ item: Item }>) => void;
  /** `preventDefault()` stops the browser from following the link, so that your router can. */
  onItemClick?: (event: CustomEvent<ItemClick>) => void;
  onCounts?: (event: CustomEvent<Counts>) => void;
}

export interface MessagesInboxHandle {
  /** If the element's script has yet to load, it opens when that has. */
  open(): void;
  close(): void;
  readonly element: HTMLElement | null;
}

type InboxElement = HTMLElement & Partial<Pick<MessagesInboxHandle, "open" | "close">>;

/** The bell, or with `inline` the list alone. */
export const MessagesInbox = /* @__PURE__ */ forwardRef<MessagesInboxHandle, MessagesInboxProps>(function MessagesInbox(
  { tabs, inline = false, toasts = false, icon, strings, renderItem, onItem, onItemClick, onCounts, ...attributes },
  ref,
) {
  const { key } = useConnection();
  // eslint-disable-next-line react-hooks/exhaustive-deps -- Each person's element has rows of its own.
  const slots = useMemo(() => new Slots(), [key]);

  const [inbox, element] = useElement<InboxElement>("messages-inbox", {
    attributes,
    properties: { tabs, inline, toasts, strings, renderItem: renderItem && slots.fill },
    listeners: { "messages-item": onItem, "messages-item-click": onItemClick, "messages-counts": onCounts },
    children: icon ? <span slot="icon" style={{ display: "contents" }}>{icon}</span> : null,
  });

  useImperativeHandle(ref, () => {
    const whenDefined = (method: "open" | "close") => () => {
      if (element.current?.[method]) element.current[method]();
      else void customElements.whenDefined("messages-inbox").then(() => element.current?.[method]?.());
    };
    return {
      open: whenDefined("open"),
      close: whenDefined("close"),
      get element() {
        return element.current;
      },
    };
  }, [element]);

  return (
    <>
      {inbox}
      {renderItem && <Portals slots={slots} renderItem={renderItem} />}
    </>
  );
});
