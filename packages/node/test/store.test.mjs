import assert from "node:assert/strict";
import { test } from "node:test";

import { InboxStore, PreferencesStore } from "messages-client";

import { client, loseTheAnswer, newPerson, proxy, refuse, tenant, url } from "./support.mjs";

const titles = ({ rows }) => rows?.map(({ title }) => title).join();

/** Listens until the test ends. Gives a function that waits for a state. */
function watch(t, watched) {
  let look;
  t.after(watched.subscribe(() => look?.()));
  return (check) => new Promise((resolve) => (look = () => check(watched.state) && resolve(watched.state))());
}

test("an edit shows at once in every list, can be undone, and is taken back if it fails", async (t) => {
  const [{ signIn, tell }, relay] = [await newPerson(), await proxy(t)];
  await tell("One", "Two");
  const store = new InboxStore(relay.url, signIn);
  const [all, unread] = [store.list(), store.list({ status: "unread" })];
  const [allShows, unreadShows] = [watch(t, all), watch(t, unread)];
  await allShows(({ rows }) => rows);
  await unreadShows(({ rows }) => rows);

  const archiving = all.change(all.state.rows[0], { archived: true });
  assert.deepEqual([titles(all.state), titles(unread.state)], ["One", "One"]);
  await (await archiving)();
  assert.deepEqual([titles(all.state), titles(unread.state)], ["Two,One", "Two,One"]);

  relay.will(refuse(503, "unavailable"));
  const reading = unread.change(unread.state.rows[0], { read: true });
  assert.equal(titles(unread.state), "One");
  await assert.rejects(reading, { status: 503 });
  assert.equal(titles(unread.state), "Two,One");
  assert.equal(relay.requests.filter(({ path }) => path.includes("/stream")).length, 1);
});

test("only arrivals are told of, each once, also across a lost connection", async (t) => {
  const [{ signIn, tell, inbox }, relay] = [await newPerson(), await proxy(t)];
  await tell("Old");
  const [store, told] = [new InboxStore(relay.url, signIn), []];
  t.after(store.onItem(({ title }) => told.push(title)));
  const shows = watch(t, store);
  await shows(({ counts }) => counts);

  await tell("New");
  await shows(({ counts }) => counts.unread === 2);
  for (const { id } of (await inbox.call("listItems")).items) await inbox.call("patchItem", { id, body: { seen: true } });
  relay.cut();
  await tell("Newer");
  await shows(({ counts }) => counts.unread === 3);

  assert.deepEqual(told, ["New", "Newer"]);
});

test("subscribing again at once keeps the connection, and the last to leave ends it", async (t) => {
  const relay = await proxy(t);
  const store = new InboxStore(relay.url, (await newPerson()).signIn);
  let leave;
  await new Promise((resolve) => (leave = store.subscribe(() => store.state.counts && resolve())));
  const before = store.state;

  leave();
  leave = store.subscribe(() => {});
  await new Promise((resolve) => setImmediate(resolve));
  assert.equal(store.state, before);

  leave();
  await relay.requests.at(-1).closed;
  assert.deepEqual([store.state.counts, relay.requests.length], [null, 2]);
});

test("an Undo is never done to the next person, whose inbox takes the first one's place", async (t) => {
  const [first, second] = [await newPerson(), await newPerson()];
  await Promise.all([first.tell("First's"), second.tell("Second's")]);
  await second.inbox.call("putMute", { body: { subject: "task/1", muted: true } });
  let signedIn = first;
  const store = new InboxStore(url, () => signedIn.signIn());
  const shows = watch(t, store.list());
  await shows((state) => titles(state) === "First's");
  const undo = await store.mute("task/1", true);

  signedIn = second;
  await client.call("signOut", { tenant, body: { person: first.id } });
  await shows((state) => titles(state) === "Second's");

  await assert.rejects(undo(), { status: 401 });
  assert.equal((await second.inbox.call("listMutes")).items.length, 1);
});

test("preferences change at once and in order, can be undone, and follow the server after a failure", async (t) => {
  const [{ signIn, inbox }, relay] = [await newPerson(), await proxy(t)];
  const store = new InboxStore(relay.url, signIn);
  const preferences = PreferencesStore.of(store);
  assert.equal(PreferencesStore.of(store), preferences);
  const shows = watch(t, preferences);
  const mail = ({ grid } = preferences.state) => grid?.rows[0].cells.find(({ channel }) => channel === "email");
  await watch(t, store)(({ counts }) => counts);
  const { key, mode: usual } = mail(await shows(mail));

  const changes = ["off", "batched", "weekly"].map((mode) => preferences.change({ [key]: mode }));
  assert.deepEqual([mail().mode, preferences.state.isSaving], ["weekly", true]);
  await changes[0];
  assert.equal(mail().value, "weekly");
  const [overtaken, , undo] = await Promise.all(changes);
  await undo();
  await assert.rejects(overtaken(), { name: "Overtaken" });
  assert.deepEqual(await inbox.call("getPreferences"), { default: { email: "batched" } });
  assert.equal(await preferences.change({ [key]: "batched" }), undefined);

  relay.will(loseTheAnswer);
  await assert.rejects(preferences.change({ [key]: "off" }), { name: "NoAnswer" });
  assert.deepEqual([mail().value, preferences.state.isSaving], ["batched", false]);
  await shows((state) => mail(state).value === "off");

  const resetting = preferences.change({ [key]: "" });
  assert.equal(mail().mode, usual);
  await resetting;

  const inGerman = watch(t, store)(({ setup }) => setup?.language === "de");
  const grids = [];
  t.after(preferences.subscribe(() => grids.push(preferences.state.grid)));
  await preferences.change({ language: "de" });
  await inGerman;
  assert.ok(grids.every(Boolean));
});

test("one person's preferences, and their Undo, do not outlast them", async (t) => {
  const [first, next] = [await newPerson(), await newPerson()];
  await next.inbox.call("patchPreferences", { body: { digest_at: "11:00" } });
  let person = first;
  const preferences = PreferencesStore.of(new InboxStore(url, () => person.signIn()));
  const shows = watch(t, preferences);
  await shows(({ grid }) => grid);
  const undo = await preferences.change({ digest_at: "11:00", timezone: "Asia/Tokyo" });

  person = next;
  const forgotten = shows(({ grid }) => !grid);
  await client.call("signOut", { tenant, body: { person: first.id } });
  await assert.rejects(undo(), { status: 401 });
  await forgotten;
  assert.equal((await shows(({ grid }) => grid)).grid.settings.timezone.value, "");
  assert.deepEqual(await next.inbox.call("getPreferences"), { digest_at: "11:00" });
});
