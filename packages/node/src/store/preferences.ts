// A person's preferences, with the changes that the server has yet to answer laid over them.
import type { Schemas } from "../contract.js";
import { MessagesError } from "../errors.js";
import type { Undo } from "./edits.js";
import { isHidden, pause } from "./pausing.js";
import type { Session } from "./session.js";
import type { InboxState, InboxStore } from "./store.js";
import { Watched } from "./watched.js";

export type PreferencesGrid = Schemas["Grid"];
type Values = Record<string, string>;

export interface PreferencesState {
  /** Null until it has loaded, and again when the reader changes. */
  grid: PreferencesGrid | null;
  /** Null until `loadZones`. */
  zones: Schemas["GridChoice"][] | null;
  isSaving: boolean;
  trouble: InboxState["trouble"];
}

/** An Undo did nothing, because the same setting has been changed again since. */
export class Overtaken extends MessagesError {
  override name = "Overtaken";
}

/** All that is known of one reader. What is answered after they have gone lands here, where nobody looks. */
interface Known {
  session: Session;
  pending: Set<Values>;
  grid?: PreferencesGrid;
  zones?: { language: string; choices: Schemas["GridChoice"][] };
  isUnreachable?: boolean;
  /** The last language for which the inbox was reloaded. */
  passedOn?: string;
  loading?: AbortController;
}

// The elements and an app's own code each have a copy of this module, so a WeakMap would not be shared.
const SHARED = Symbol.for("messages.preferences");
const LOCAL_TIME = /^(?:([\d-]+)(?:T(\d\d:\d\d))?)?$/;

/** What follows from a value, such as the cells that take a default, is left to the server. */
function withValues(saved: PreferencesGrid, values: Values): PreferencesGrid {
  const grid = structuredClone(saved);
  for (const setting of Object.values(grid.settings)) setting.value = values[setting.key] ?? setting.value;
  for (const cell of grid.rows.flatMap(({ cells }) => cells)) {
    const choice = cell.choices.find(({ value }) => value === values[cell.key]);
    if (!choice) continue;
    cell.value = choice.value;
    const isOverruled = grid.notices.some(({ channel, kind }) => channel === cell.channel && kind === "unsubscribed");
    const inForce = choice.value ? choice : cell.choices.find(({ label }) => label === cell.default_text);
    if (inForce && !isOverruled) Object.assign(cell, { mode: inForce.value, text: inForce.label });
  }
  const away = values.paused_until === undefined ? null : LOCAL_TIME.exec(values.paused_until);
  if (away) Object.assign(grid.settings.paused_until, { date: away[1] ?? "", time: away[2] ?? "", text: "" });
  return grid;
}

export class PreferencesStore extends Watched<PreferencesState> {
  readonly #inbox: InboxStore;
  #known: Known;
  #lastRequest: Promise<unknown> = Promise.resolve();
  #languageHolds = 0;

  /** There is one for each `InboxStore`, so that all who show its preferences agree. */
  static of(inbox: InboxStore): PreferencesStore {
    return ((inbox as { [SHARED]?: PreferencesStore })[SHARED] ??= new PreferencesStore(inbox));
  }

  private constructor(inbox: InboxStore) {
    super();
    this.#inbox = inbox;
    this.#known = { session: inbox.session, pending: new Set() };
  }

  /** Sets cells and settings by their `key`, all or none. Gives no Undo if they had those values already. */
  async change(values: Values): Promise<Undo | undefined> {
    const known = this.#current();
    const { undo } = await this.#save(known, { set: { ...values } });
    if (!undo) return;
    return async () => {
      const { outcome } = await this.#save(known, undo);
      if (outcome === "conflict") throw new Overtaken("It has been changed again since, and was left as it is.");
    };
  }

  /** There are hundreds, so `grid` lists only the default and the chosen one. */
  async loadZones(): Promise<void> {
    const known = this.#current();
    if (this.state.zones) return;
    const grid = await known.session.call("getPreferenceGrid", { language: this.#inbox.language, zones: true });
    known.zones = { language: grid.language, choices: grid.settings.timezone.choices.filter(({ value }) => value) };
    this.changed();
  }

  /** A new language reloads the inbox. This puts that off until the signal is aborted. */
  holdLanguage(signal: AbortSignal): void {
    this.#languageHolds++;
    signal.addEventListener("abort", () => {
      this.#languageHolds--;
      void this.#passOnLanguage(this.#known);
    });
  }

  protected snapshot(): PreferencesState {
    const { grid, zones, pending, isUnreachable } = this.#known;
    return {
      grid: grid ? [...pending].reduce(withValues, grid) : null,
      zones: zones && zones.language === grid?.language ? zones.choices : null,
      isSaving: pending.size > 0,
      trouble: this.#inbox.state.trouble ?? (isUnreachable ? "offline" : null),
    };
  }

  protected start(signal: AbortSignal): void {
    let before: Partial<InboxState> = {};
    const follow = () => {
      const { setup, trouble } = this.#inbox.state;
      const isAnother = this.#known.session !== this.#inbox.session;
      if (setup === before.setup && trouble === before.trouble && !isAnother) return;
      if (isAnother || trouble === "signedOut") this.#forget();
      before = { setup, trouble };
      if (setup && !trouble) void this.#load(this.#current());
      this.changed();
    };
    const unsubscribe = this.#inbox.subscribe(follow);
    const reload = () => before.setup && !isHidden() && void this.#load(this.#current());
    (globalThis.document as Document | undefined)?.addEventListener("visibilitychange", reload, { signal });
    signal.addEventListener("abort", () => {
      unsubscribe();
      this.#forget();
      this.changed();
    });
    follow();
  }

  async #passOnLanguage(known: Known): Promise<void> {
    await this.#lastRequest;
    const [{ setup }, language] = [this.#inbox.state, known.grid?.language];
    if (this.#languageHolds || known.session !== this.#inbox.session || !setup || !language) return;
    if (language === setup.language || language === known.passedOn) return;
    known.passedOn = language;
    this.#inbox.reload();
  }

  #forget(): void {
    this.#known.loading?.abort();
    this.#known = { session: this.#inbox.session, pending: new Set() };
  }

  #current(): Known {
    if (this.#known.session !== this.#inbox.session) this.#forget();
    return this.#known;
  }

  // Each answer is the whole grid, so with one request at a time the last answer is the newest.
  #inTurn<T>(request: () => Promise<T>): Promise<T> {
    const answer = this.#lastRequest.then(request);
    this.#lastRequest = answer.catch(() => {});
    return answer;
  }

  async #load(known: Known): Promise<void> {
    known.loading?.abort();
    const { signal } = (known.loading = new AbortController());
    for (let failures = 1; !signal.aborted; await pause(failures++, signal)) {
      try {
        known.grid = await this.#inTurn(() => known.session.call("getPreferenceGrid", { language: this.#inbox.language, signal }));
        known.isUnreachable = false;
        void this.#passOnLanguage(known);
        return;
      } catch {
        known.isUnreachable ||= !signal.aborted;
      } finally {
        this.changed();
      }
    }
  }

  async #save(known: Known, body: Schemas["GridChange"]): Promise<Schemas["GridChanged"]> {
    known.pending.add(body.set);
    this.changed();
    try {
      const answer = await this.#inTurn(() => known.session.call("changePreferenceGrid", { language: this.#inbox.language, body }));
      Object.assign(known, { grid: answer.grid, isUnreachable: false });
      void this.#passOnLanguage(known);
      return answer;
    } catch (error) {
      // With no answer it may have been saved after all, and a refusal may mean that the tenant has locked it since.
      if (known === this.#known && known.loading) void this.#load(known);
      throw error;
    } finally {
      known.pending.delete(body.set);
      this.changed();
    }
  }
}
