import assert from "node:assert/strict";
import { before, test } from "node:test";

import { Client } from "messages-client";

import { all, answer, client, loseTheRequest, newPerson, proxy, refuse, tenant, token } from "./support.mjs";

const types = ["messages.read", "messages.clicked"];
const rest = (cursor, from = client) => all(from.followActivity({ cursor, types, untilCaughtUp: true }));
const ids = (records) => records.map((record) => record.id);
const end = async () => (await all(client.followActivityPages({ types, untilCaughtUp: true }))).at(-1).cursor;

async function act(person, body = { read: true }) {
  await person.tell("Hello");
  const { items } = await person.inbox.call("listItems");
  await person.inbox.call("patchItem", { id: items[0].id, body });
}

let start, people, records;

before(async () => {
  start = await end();
  people = await Promise.all(Array.from({ length: 10 }, newPerson));
  for (const person of [people[0], people[1], ...people]) await act(person);
  records = await rest(start);
});

test("it goes on from any record with the next", async () => {
  assert.equal(records.length, 12);
  for (const [index, record] of records.entries()) {
    assert.deepEqual(ids(await rest(record.cursor)), ids(records.slice(index + 1)));
  }
  const first = await client.activity({ cursor: records[7].cursor, types, tenants: tenant, limit: 3 });
  const second = await client.activity({ cursor: first.cursor, types, limit: 3 });
  assert.deepEqual([first.more, ids([...first.items, ...second.items])], [true, ids(records.slice(8))]);
});

test("it passes an empty page, waits for news, rides out an outage, and stops when aborted", async (t) => {
  const cursor = await end();
  const empty = (more) => answer(200, JSON.stringify({ items: [], cursor, more }));
  const outage = [loseTheRequest, answer(502), answer(200, "{"), refuse(503, "unavailable", { "Retry-After": "3600" })];
  const faulty = await proxy(t, empty(true), empty(false), ...outage);
  const follower = new Client(faulty.url, token, { retry: { ...faulty.retry, attempts: 2, longestPauseMs: 20 } });
  const stop = new AbortController();
  t.after(() => stop.abort());
  const loop = follower.followActivity({ cursor, types: "messages.clicked", pollIntervalMs: 20, signal: stop.signal });

  const [{ value }] = await Promise.all([loop.next(), act(people[0], { clicked: true })]);

  assert.deepEqual([value.type, value.data.person, faulty.pauses.length], ["messages.clicked", people[0].id, 4]);
  setTimeout(() => stop.abort(), 50);
  await assert.rejects(loop.next(), { name: "AbortError" });
});

test("a batch job gives up, and a mistake ends any loop", async (t) => {
  const faulty = await proxy(t, answer(502), answer(502));
  const follower = new Client(faulty.url, token, { retry: { ...faulty.retry, attempts: 2 } });

  await assert.rejects(rest(start, follower), { status: 502 });
  await assert.rejects(client.followActivity({ cursor: "nonsense" }).next(), { code: "invalid" });
  await assert.rejects(client.followActivity({ tenants: [] }).next(), /`tenants` is empty/);
  await assert.rejects(client.followActivity({ pollIntervalMs: 0 }).next(), RangeError);
});

test("statistics count what was read", async () => {
  const { items } = await client.call("statistics", { tenant, by: "channel" });

  assert.ok(items.find((row) => row.channel === "inbox").read >= records.length);
});

test("an option that it does not know is refused, and is not taken for no filter", async () => {
  await assert.rejects(client.activity({ tenant }), /no option `tenant`/);
  await assert.rejects(all(client.followActivity({ type: types, untilCaughtUp: true })), /no option `type`/);
  await assert.rejects(client.followActivity(start).next(), TypeError);
});
