// Compiled against the packed declarations, and never run.
import { Attachment, Client, Inbox, type Item, Problem, type Publication } from "messages-client";

const client = new Client("https://messages.example.org", "token");
const inbox = new Inbox("https://messages.example.org", async () => "token");
const envelope = { source: "/billing", id: "7", tenant: "acme", type: "invoice.overdue" };
const publication: Publication = { ...envelope, data: { title: "Overdue", audience: { everyone: true } } };

const { delivery } = await client.wait(await client.publish(publication));
delivery.processed satisfies number;
(await client.call("putPerson", { tenant: "acme", id: "ada", body: { email: null } })).groups satisfies string[];
(await inbox.call("getCounts")).unread satisfies number;
(await inbox.call("getCounts", { type: ["a", "b"], by: "type" })).types?.a?.unseen satisfies number | undefined;
await inbox.call("listItems", { type: "a" });
(await client.call("removeAddress", { tenant: "acme", id: "1" })) satisfies undefined;
for await (const item of inbox.list("listItems", { status: "unread" })) item satisfies Item;
for await (const event of inbox.stream()) {
  if (event.op === "upsert") event.item.actions.length satisfies number;
  else if (event.op === "remove") event.id satisfies string;
  else event.unread satisfies number;
}
(new Error() as Problem).code satisfies string;

const templated = await client.publish({ ...envelope, data: { audience: { everyone: true } } });
templated.acceptance.template_version satisfies number | null | undefined;
const attachments = [new Attachment({ path: "a.pdf" }), new Attachment({ content: new Uint8Array(), name: "b.csv" })];
const actor = { id: "cy", name: "Cy", avatar_url: "https://example.org/cy.png" };
await client.publish({ ...envelope, data: { title: "A", format: "markdown", reply_to: "a@b.c", actor, attachments } });
for await (const item of inbox.list("listItems")) {
  item.body_html satisfies string | null;
  item.attachments.map((file) => file.url satisfies string);
}

for await (const record of client.followActivity({ cursor: null, types: ["messages.bounced"] })) {
  record.cursor satisfies string;
  record.data.entries.map((entry) => entry.publication_id satisfies string);
  record.data.person satisfies string | undefined;
}
(await client.call("statistics", { tenant: "acme", by: "day" })).items.map((row) => row.clicked satisfies number);
(await client.call("getBroadcastOutcomes", { source: "/news", id: "1" })).inbox satisfies object;
await inbox.call("patchItem", { id: "1", body: { clicked: true } });

// @ts-expect-error: bytes need a name.
new Attachment({ content: new Uint8Array() });
// @ts-expect-error: a link is text.
await client.publish({ ...envelope, data: { title: "Overdue", url: 7 } });
// @ts-expect-error: there is no such priority.
await client.publish({ ...envelope, data: { title: "Overdue", priority: "high" } });
// @ts-expect-error: there is no such operation.
await client.call("putPersons");
// @ts-expect-error: the path needs an id.
await client.call("getPerson", { tenant: "acme" });
// @ts-expect-error: the query needs a person.
await client.call("trace", { tenant: "acme" });
// @ts-expect-error: a person has no such field.
await client.call("putPerson", { tenant: "acme", id: "ada", body: { mail: "ada@example.org" } });
// @ts-expect-error: counts are no list.
inbox.list("getCounts");
