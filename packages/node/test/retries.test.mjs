import assert from "node:assert/strict";
import { test } from "node:test";

import { Client } from "messages-client";

import { answer, event, hang, loseTheAnswer, loseTheRequest, proxy, refuse, token } from "./support.mjs";

async function through(t, faults, retry = {}) {
  const between = await proxy(t, ...faults);
  return { ...between, client: new Client(between.url, token, { retry: { ...between.retry, ...retry } }) };
}

test("a lost answer is asked for again with the same bytes, and the event is accepted once", async (t) => {
  const { client, requests } = await through(t, [loseTheRequest, loseTheAnswer]);

  const receipt = await client.publish(event());

  assert.equal(receipt.replayed, true);
  assert.deepEqual([requests.length, new Set(requests.map(({ body }) => body)).size], [3, 1]);
});

for (const [what, fault] of Object.entries({
  "a timeout": refuse(408, "request-timeout"),
  "a rate limit": refuse(429, "rate-limited"),
  "a problem that is newer than the client": refuse(507, "out-of-room"),
  "a proxy's error page": answer(502),
  "a success that is not JSON": answer(200),
  "a success that is no receipt": answer(200, "{}"),
  "an empty success": answer(204, ""),
})) {
  test(`${what} is tried again`, async (t) => {
    const { client, will, requests } = await through(t, [fault]);

    assert.equal((await client.publish(event())).replayed, false);
    will(fault);
    assert.equal((await client.publishMany([event()])).length, 1);
    assert.equal(requests.length, 4);
  });
}

for (const [what, fault, expected] of [
  ["a bad token", refuse(401, "unauthenticated"), { code: "unauthenticated" }],
  ["a proxy's 404", answer(404), { name: "UnexpectedAnswer", message: /Check the base URL/ }],
  ["a redirect", answer(307, "", { Location: "/elsewhere" }), { name: "UnexpectedAnswer" }],
  ["a long Retry-After", refuse(503, "unavailable", { "Retry-After": 61 }), { retryable: true, retryAfterMs: 61_000 }],
  ["a far Retry-After", answer(503, "", { "Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT" }), { retryable: true }],
]) {
  test(`${what} is left to the caller`, async (t) => {
    const { client, requests } = await through(t, [fault]);

    await assert.rejects(client.publish(event()), expected);
    assert.equal(requests.length, 1);
  });
}

test("pauses double up to the longest, and the sixth failure is thrown", async (t) => {
  const { client, pauses } = await through(t, Array(6).fill(loseTheRequest), { longestPauseMs: 32 });

  await assert.rejects(client.publish(event()), { name: "NoAnswer", retryable: true });
  assert.equal(pauses.length, 5);
  [4, 8, 16, 32, 32].forEach((most, index) => assert.ok(most / 2 <= pauses[index] && pauses[index] <= most, pauses));
});

test("a pause is never shorter than Retry-After", async (t) => {
  const { client, pauses } = await through(t, [
    refuse(429, "rate-limited", { "Retry-After": 1 }),
    refuse(503, "unavailable", { "Retry-After": 1 }),
  ]);

  await client.publish(event());

  assert.deepEqual(pauses, [1000, 1000]);
});

test("an answer that never begins or never ends is given up on", async (t) => {
  const between = await proxy(t, hang, (response) => response.writeHead(202).write("{"));
  const client = new Client(between.url, token, { timeoutMs: 300, retry: { attempts: 1 } });

  await assert.rejects(client.publish(event()), { name: "NoAnswer", message: /300 ms/ });
  await assert.rejects(client.publish(event()), { name: "NoAnswer", message: /300 ms/ });
});

test("the token function is asked before each attempt", async (t) => {
  const { url, retry, requests } = await proxy(t, answer(503));
  const tokens = ["old", token];

  await new Client(url, async () => tokens.shift(), { retry }).publish(event());

  assert.deepEqual(requests.map(({ headers }) => headers.authorization), ["Bearer old", `Bearer ${token}`]);
});

test("a signal ends a request, and a pause", async (t) => {
  const [inRequest, inPause] = [new AbortController(), new AbortController()];
  const retry = { firstPauseMs: 60_000, onRetry: () => setImmediate(() => inPause.abort()) };
  const { client, requests } = await through(t, [() => inRequest.abort(), answer(503)], retry);

  await assert.rejects(client.publish(event(), inRequest), { name: "AbortError" });
  await assert.rejects(client.publish(event(), inPause), { name: "AbortError" });
  assert.equal(requests.length, 2);
});
