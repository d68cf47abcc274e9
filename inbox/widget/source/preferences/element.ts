// <messages-preferences>. Both scripts define it, but only widget-preferences.js has its view, which it fetches if need be.
import type { InboxStore } from "messages-client";

import { button, h } from "../dom.js";
import { ReaderElement, SCRIPT } from "../reader.js";
import type { View } from "./view.js";

/** Of widget-preferences.js, as `integrity` takes it. The server puts it before widget.js. */
declare const PREFERENCES_HASH: string;

let loading: Promise<unknown> | undefined;
let attempts = 0;

// A script element would need an exception to Trusted Types, and `import` alone can check no integrity.
async function fetchView(server: string): Promise<unknown> {
  const folder = SCRIPT?.src.match(/.*\/inbox\/(?=widget\.js)/)?.[0] ?? new URL("inbox/", server.replace(/\/?$/, "/")).href;
  // A browser remembers a module that failed, so each attempt has its own address.
  const href = `${folder}widget-preferences.js?v=${PREFERENCES_HASH.slice(-12)}&attempt=${++attempts}`;
  const link = h("link", { rel: "modulepreload", href, integrity: SCRIPT?.integrity ? PREFERENCES_HASH : null, nonce: SCRIPT?.nonce });
  await new Promise((onload, onerror) => document.head.append(Object.assign(link, { onload, onerror }))).finally(() => link.remove());
  return import(href);
}

export class MessagesPreferences extends ReaderElement {
  static View?: typeof View;

  #shown?: { store: InboxStore; signal: AbortSignal; view?: View };

  constructor() {
    super();
    this.takeProperties();
  }

  protected start(store: InboxStore, signal: AbortSignal): void {
    // Already now, so that the reader is known by the time the view has come.
    signal.addEventListener("abort", store.subscribe(() => {}));
    void this.#show((this.#shown = { store, signal }));
  }

  protected reword(): void {
    this.#shown?.view?.reword();
  }

  async #show(shown: { store: InboxStore; signal: AbortSignal; view?: View }): Promise<void> {
    const root = this.shadowRoot!;
    const tell = (content: Node | string) => root.replaceChildren(h("p", { part: "status", role: "status" }, content));
    if (!MessagesPreferences.View) {
      tell(this.say("loading"));
      await (loading ??= fetchView(shown.store.baseUrl).catch(console.warn).finally(() => (loading = undefined)));
    }
    if (shown.signal.aborted) return;
    if (MessagesPreferences.View) shown.view = new MessagesPreferences.View({ ...shown, element: this, say: this.say, fire: this.fire });
    else tell(button({ part: "button", onclick: () => this.#show(shown) }, this.say("failed")));
  }
}

if (!customElements.get("messages-preferences")) customElements.define("messages-preferences", MessagesPreferences);
