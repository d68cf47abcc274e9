// The ready-made inbox, with this app's own tabs, and a tag on its invoices.
import { MessagesInbox } from "messages-react";

export function Bell({ navigate }: { navigate: (path: string) => void }) {
  return (
    <MessagesInbox
      toasts
      tabs={[
        { label: "All" },
        { label: "Work", types: ["comment.created", "task.assigned"] },
        { label: "Billing", types: ["invoice.overdue"] },
        { status: "archived" },
      ]}
      renderItem={(item, { defaultItem }) => (
        <>
          {defaultItem}
          {item.type === "invoice.overdue" && <span className="tag">Needs payment</span>}
        </>
      )}
      onCounts={({ detail }) => (document.title = detail.unread ? `(${detail.unread}) Harbour` : "Harbour")}
      onItemClick={(event) => {
        const { url } = event.detail;
        if (!url?.startsWith(`${location.origin}/`)) return;
        event.preventDefault();
        navigate(url.slice(location.origin.length));
      }}
    />
  );
}
