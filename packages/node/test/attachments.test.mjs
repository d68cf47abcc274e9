import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { Attachment, Client } from "messages-client";

import { all, answer, client, event, loseTheAnswer, newPerson, proxy, tenant, token } from "./support.mjs";

const bytes = Uint8Array.from([0, 255, 13, 10]);
const attaching = (content, more) => event({ attachments: [new Attachment({ content, name: "a.pdf" })] }, more);

test("bytes and paths are uploaded, and a repeat is a replay", async (t) => {
  const [{ id, inbox }, between] = [await newPerson(), await proxy(t, loseTheAnswer)];
  const path = fileURLToPath(import.meta.url);
  const { sha256 } = await client.putFile(tenant, new Blob([]));
  const attachments = [
    new Attachment({ content: bytes.subarray(1), name: "請求書.PDF" }),
    new Attachment({ path }),
    { sha256, name: "empty", content_type: "text/plain" },
  ];
  const invoice = event({ attachments, audience: { people: [id] } });

  const first = await new Client(between.url, token, between).publish(invoice);
  await client.wait(first);

  assert.deepEqual([first.replayed, (await client.publish(invoice)).replayed], [false, true]);
  const [item] = await all(inbox.list("listItems"));
  const download = async ({ name, content_type, url }) => {
    const response = await fetch(between.url + new URL(url).pathname);
    return [name, content_type, Buffer.from(await response.arrayBuffer())];
  };
  assert.deepEqual(await Promise.all(item.attachments.map(download)), [
    ["請求書.PDF", "application/pdf", Buffer.from([255, 13, 10])],
    ["attachments.test.mjs", "application/octet-stream", await readFile(path)],
    ["empty", "text/plain", Buffer.from([])],
  ]);
});

test("many events upload a file once, and a refused file stops no other event", async (t) => {
  const between = await proxy(t, answer(413));
  const large = new Uint8Array(7 * 1024 * 1024 + 1);
  const events = [attaching(bytes), attaching(bytes), attaching(large), attaching(bytes, { tenant: "other" })];

  const { results } = await new Client(between.url, token).publishMany([...events, attaching(bytes)]).catch((e) => e);

  assert.deepEqual(results.map((each) => each.code ?? each.replayed), ["too-large", false, "too-large", "forbidden", false]);
  assert.equal(between.requests.length, 4);
});

test("a File and a file's URL bring their names, and bytes must be given one", async () => {
  const [file, url] = [new Attachment({ content: new File([bytes], "a.csv") }), new URL(import.meta.url)];
  const read = await new Attachment({ path: url }).read();

  assert.deepEqual([file.name, file.contentType], ["a.csv", "text/csv"]);
  assert.equal(new Attachment({ path: new URL("file:///a/b ü.pdf") }).name, "b ü.pdf");
  assert.deepEqual(Buffer.from(await read.arrayBuffer()), await readFile(url));
  assert.throws(() => new Attachment({ content: bytes }), /a `name`/);
  assert.throws(() => new Attachment({ content: new Blob([]).stream(), name: "a" }), /as bytes/);
});

test("text is not taken for a path, nor is a plain object", async () => {
  assert.throws(() => new Attachment({ content: "a.pdf", name: "a.pdf" }), TypeError);
  const plain = event({ attachments: [{ path: fileURLToPath(import.meta.url) }] });
  await assert.rejects(client.publish(plain), { code: "invalid" });
});
