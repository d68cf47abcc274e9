const inbox = document.querySelector("messages-inbox");
const output = document.querySelector("output");

// The widget calls this at the start, and again whenever its token has expired.
inbox.getToken = async () => {
  const response = await fetch("/messages-token", { method: "POST" });
  if (response.status === 401) return null;
  if (!response.ok) throw new Error(await response.text());
  return response.text();
};

inbox.tabs = [
  {},
  { types: ["comment.created"] },
  { label: "Account", types: ["invoice.overdue", "security.alert"] },
  { status: "snoozed" },
  { status: "archived" },
];

inbox.addEventListener("messages-counts", ({ detail }) => {
  document.title = detail.unread ? `(${detail.unread}) Orchard` : "Orchard";
});

// A single-page app hands the link to its router, in place of loading a page.
inbox.addEventListener("messages-item-click", (event) => {
  if (!event.detail.url?.startsWith(`${location.origin}/`)) return;
  event.preventDefault();
  inbox.close();
  output.textContent = `Your router would now go to ${event.detail.url}`;
});

for (const button of document.querySelectorAll("[data-type]")) {
  button.addEventListener("click", async () => {
    const response = await fetch(`/notify?type=${button.dataset.type}`, { method: "POST" });
    output.textContent = await response.text();
  });
}
