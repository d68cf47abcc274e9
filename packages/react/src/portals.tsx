// `renderItem` in JSX. The element is given an empty node for each row, which a portal fills, so context and state work.
import type { Row } from "messages-client";
import { type ReactElement, type ReactNode, useCallback, useSyncExternalStore } from "react";
import { createPortal } from "react-dom";

/** `defaultItem` is the element's own drawing of the item, to wrap or add to. Returning nothing shows just that. */
export type RenderItem = (item: Row, context: { defaultItem: ReactElement }) => ReactNode;

interface Place {
  key: string;
  defaultNode: HTMLElement;
  signal: AbortSignal;
}

interface Slot extends Place {
  item: Row;
  container: HTMLElement;
}

const NO_SLOTS: Slot[] = [];

/** The rows that one element shows. */
export class Slots {
  readonly #slots = new Map<AbortSignal, Slot>();
  readonly #listeners = new Set<() => void>();
  #snapshot?: Slot[];

  readonly subscribe = (listener: () => void): (() => void) => {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  };

  readonly all = (): Slot[] => (this.#snapshot ??= [...this.#slots.values()]);

  /** The element's `renderItem`. */
  readonly fill = (item: Row, place: Place): HTMLElement => {
    const container = this.#slots.get(place.signal)?.container ?? this.#open(place.signal);
    this.#slots.set(place.signal, { ...place, item, container });
    this.#changed();
    return container;
  };

  #open(signal: AbortSignal): HTMLElement {
    signal.addEventListener("abort", () => {
      this.#slots.delete(signal);
      this.#changed();
    });
    return document.createElement("div");
  }

  #changed(): void {
    this.#snapshot = undefined;
    for (const listener of this.#listeners) listener();
  }
}

function DefaultItem({ node }: { node: HTMLElement }): ReactElement {
  return <div ref={useCallback((parent: HTMLElement | null) => parent?.append(node), [node])} />;
}

function Item({ slot, renderItem }: { slot: Slot; renderItem: RenderItem }): ReactElement {
  const defaultItem = <DefaultItem node={slot.defaultNode} />;
  return <>{renderItem(slot.item, { defaultItem }) ?? defaultItem}</>;
}

export function Portals({ slots, renderItem }: { slots: Slots; renderItem: RenderItem }): ReactElement {
  const shown = useSyncExternalStore(slots.subscribe, slots.all, () => NO_SLOTS);
  return <>{shown.map((slot) => createPortal(<Item slot={slot} renderItem={renderItem} />, slot.container, slot.key))}</>;
}
