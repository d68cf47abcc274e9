import assert from "node:assert/strict";
import { test } from "node:test";

import { Inbox } from "messages-client";

import { all, answer, client, loseTheRequest, newPerson, next, proxy, refuse, tenant, url } from "./support.mjs";

const isChange = ({ op }) => op !== "counts";
const titles = (view) => view.items.map(({ title }) => title);

function opened(t, generator) {
  t.after(() => generator.return());
  return generator;
}

test("the feed is read to its end, and goes on from its cursor", async () => {
  const { inbox, tell } = await newPerson();
  const sent = Array.from({ length: 101 }, (_, number) => `Item ${number}`);
  await tell(...sent);

  const pages = await all(inbox.changes());
  await tell("Later");
  const [later] = await all(inbox.changes({ cursor: pages.at(-1).cursor }));

  assert.deepEqual(pages.flatMap(({ changes }) => changes.map(({ item }) => item.title)), sent);
  assert.deepEqual(later.changes.map(({ item }) => item.title), ["Later"]);
});

test("the stream tells of an arrival, the counts and a retraction", async (t) => {
  const { inbox, tell } = await newPerson();
  const stream = opened(t, inbox.stream());
  assert.equal((await next(stream)).unread, 0);

  const [{ source, id }] = await tell("Två\n\ndata: rader");
  const [arrival, counts] = [await next(stream), await next(stream)];
  await client.call("retract", { source, id });
  const removal = await next(stream, isChange);

  assert.deepEqual([arrival.op, arrival.item.title], ["upsert", "Två\n\ndata: rader"]);
  assert.deepEqual(counts, { op: "counts", unread: 1, unseen: 1, cursor: arrival.cursor });
  assert.deepEqual([removal.op, removal.id], ["remove", arrival.item.id]);
});

test("the stream outlasts any number of failures, and neither misses nor repeats a change", async (t) => {
  const { signIn, tell } = await newPerson();
  const between = await proxy(t);
  const stream = opened(t, new Inbox(between.url, signIn, { retry: { ...between.retry, attempts: 2 } }).stream());
  const halfAnEvent = answer(200, 'event: new\ndata: ?\n\nevent: change\nid: bad\ndata: {"op"', {
    "Content-Type": "text/event-stream",
  });
  await next(stream);

  const seen = [];
  for (const title of ["One", "Two"]) {
    between.will(loseTheRequest, answer(502), answer(200), halfAnEvent);
    between.cut();
    await tell(title);
    seen.push((await next(stream, isChange)).item.title);
  }

  assert.deepEqual(seen, ["One", "Two"]);
  assert.equal(between.requests.length, 11);
});

test("leaving the loop or aborting closes the connection", async (t) => {
  const { signIn } = await newPerson();
  const between = await proxy(t);
  const [inbox, controller] = [new Inbox(between.url, signIn), new AbortController()];
  const [left, aborted] = [inbox.stream(), inbox.stream(controller)];
  await Promise.all([next(left), next(aborted)]);

  await left.return();
  const waiting = aborted.next();
  controller.abort();

  await assert.rejects(waiting, { name: "AbortError" });
  assert.equal((await Promise.all(between.requests.map(({ closed }) => closed))).length, 2);
});

test("the stream throws what trying again cannot mend", async () => {
  const { id, signIn } = await newPerson();
  const inbox = new Inbox(url, await signIn());
  await assert.rejects(inbox.stream({ cursor: "nonsense" }).next(), { code: "invalid" });
  const stream = inbox.stream();
  await next(stream);

  await client.call("deactivatePerson", { tenant, id });

  await assert.rejects(all(stream), { code: "unauthenticated" });
});

test("a token is kept until it is refused, and calls share its renewal", async () => {
  const { signIn } = await newPerson();
  const sources = [() => "expired", () => Promise.reject(new Error("offline")), signIn, assert.fail];
  const inbox = new Inbox(url, () => sources.shift()(), { retry: { firstPauseMs: 1 } });

  const counts = await Promise.all([inbox.call("getCounts"), inbox.call("getCounts")]);
  counts.push(await inbox.call("getCounts"));

  assert.deepEqual([counts.map(({ unread }) => unread), sources.length], [[0, 0, 0], 1]);
  await assert.rejects(new Inbox(url, () => "expired").call("getCounts"), { code: "unauthenticated" });
});

test("after a sign-out it goes on with the same person's new token, and with nobody else's", async () => {
  const [first, second] = [await newPerson(), await newPerson()];
  await second.tell("Unread");
  let user = first;
  const inbox = new Inbox(url, () => user.signIn());
  const signOut = () => client.call("signOut", { tenant, body: { person: first.id } });
  await inbox.call("getCounts");
  await signOut();
  assert.equal((await inbox.call("getCounts")).unread, 0);

  await signOut();
  user = second;

  await assert.rejects(inbox.call("markItems", { body: { as: "read" } }), { code: "unauthenticated", message: /another person/ });
  assert.equal((await second.inbox.call("getCounts")).unread, 1);
});

test("a live view keeps the top of the inbox in order, with no gap", async (t) => {
  const { inbox, tell } = await newPerson();
  await tell("A", "B", "C", "D");
  const ids = Object.fromEntries((await all(inbox.list("listItems"))).map(({ title, id }) => [title, id]));
  const change = (title, body) => inbox.call("patchItem", { id: ids[title], body });
  const live = opened(t, inbox.live({ limit: 2 }));
  // The counts can be a moment ahead of the items.
  const comesToShow = (shown, unread) => next(live, (view) => titles(view).join("") === shown && view.unread === unread);
  assert.deepEqual(titles(await next(live)), ["D", "C"]);

  await change("A", { read: true });
  await comesToShow("DC", 3);
  await change("D", { archived: true });
  await comesToShow("C", 2);
  await change("D", { archived: false });
  await comesToShow("DC", 3);
  await change("D", { archived: true });
  await change("C", { snoozed_until: "2099-01-01T00:00:00Z" });
  await comesToShow("BA", 1);
  await tell("E");
  await comesToShow("EBA", 2);
});

test("a live view begins again when its cursor has expired", async (t) => {
  const { signIn, tell } = await newPerson();
  const between = await proxy(t);
  const live = opened(t, new Inbox(between.url, signIn, between).live());
  await next(live);

  between.will(refuse(410, "cursor-expired"));
  between.cut();
  await tell("After the restore");

  assert.deepEqual(titles(await next(live)), ["After the restore"]);
  const routes = between.requests.map(({ path }) => path.match(/inbox\/(\w+)/)[1]);
  assert.deepEqual(routes, ["items", "stream", "stream", "items", "stream"]);
});
