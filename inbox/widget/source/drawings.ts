// What a host's `renderItem` draws. It lies in the element's light DOM, where the page's style sheets reach it.
import type { Row } from "messages-client";

import { h } from "./dom.js";

type RenderItem = (item: Row, context: { defaultNode: HTMLElement; key: string; signal: AbortSignal }) => unknown;

interface Drawing {
  holder: HTMLElement;
  defaultNode: HTMLElement;
  life: AbortController;
  look?: string;
}

export class Drawings {
  renderItem?: RenderItem | null;
  readonly #drawings = new Map<string, Drawing>();
  #slots = 0;

  constructor(private readonly element: HTMLElement) {}

  /** Gives the name of the row's slot, or nothing for the default drawing. The hook is asked again if `look` has changed. */
  draw(key: string, item: Row, look: string, content: () => Node): string | undefined {
    if (!this.renderItem) return;
    const drawing = this.#drawings.get(key) ?? this.#add(key);
    const { holder, defaultNode, life } = drawing;
    if (look !== drawing.look) {
      drawing.look = look;
      defaultNode.shadowRoot?.replaceChildren(content(), h("slot"));
      try {
        const node = this.renderItem(item, { defaultNode, key, signal: life.signal }) ?? null;
        if (node !== null && !(node instanceof Node)) throw new TypeError("It must return a Node, null or undefined.");
        if (!node) holder.remove();
        else if (node !== holder.firstChild) holder.replaceChildren(node);
        if (node && !holder.parentNode) this.element.append(holder);
      } catch (error) {
        console.error("messages-inbox: renderItem failed, so the item is drawn as usual.", error);
        holder.remove();
      }
    }
    return holder.parentNode ? holder.slot : undefined;
  }

  /** Where the default content of a row is, while the host draws that row. */
  contentOf(key: string): ShadowRoot | null | undefined {
    return this.#drawings.get(key)?.defaultNode.shadowRoot;
  }

  /** Tells the host that all other rows have gone. */
  keepOnly(keys?: { has(key: string): boolean }): void {
    for (const [key, { holder, life }] of this.#drawings) {
      if (keys?.has(key)) continue;
      this.#drawings.delete(key);
      holder.remove();
      life.abort();
    }
  }

  #add(key: string): Drawing {
    const drawing = { holder: h("div", { slot: `item${this.#slots++}` }), defaultNode: h("div"), life: new AbortController() };
    // A root of its own takes our styles with it, wherever the host puts it.
    drawing.defaultNode.attachShadow({ mode: "open" }).adoptedStyleSheets = this.element.shadowRoot?.adoptedStyleSheets ?? [];
    this.#drawings.set(key, drawing);
    return drawing;
  }
}
