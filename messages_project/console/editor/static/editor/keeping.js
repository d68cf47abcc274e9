// Keeps unsaved work in the browser. A tab prefers its own copy, and the shared one outlives the tab.

const STORES = ["sessionStorage", "localStorage"];

export class Keeper {
  #key;
  #written;

  constructor(key) {
    this.#key = `messages draft ${key}`;
  }

  read() {
    try {
      this.#written = STORES.map((name) => window[name].getItem(this.#key)).find(Boolean);
      return JSON.parse(this.#written);
    } catch {
      return undefined;
    }
  }

  // False if the browser stores nothing, or is full.
  write(work) {
    this.#written = JSON.stringify({ ...work, at: Date.now() });
    return this.#inEach((store) => store.setItem(this.#key, this.#written));
  }

  // What another tab has written since is left to that tab.
  forget() {
    this.#inEach((store) => store.getItem(this.#key) === this.#written && store.removeItem(this.#key));
  }

  #inEach(change) {
    try {
      for (const name of STORES) change(window[name]);
      return true;
    } catch {
      return false;
    }
  }
}
