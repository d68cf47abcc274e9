// A list that this app draws itself. It shares the bell's store, so a change in either shows in both at once.
import { type Row, type Undo, useCounts, useInbox } from "messages-react";
import { useState } from "react";

const TYPES = ["task.assigned", "invoice.overdue"];
const TROUBLES = { offline: "Reconnecting…", signedOut: "Sign in to see this." };

export function ToDo() {
  const { items, isLoading, hasMore, trouble, loadMore, archive } = useInbox({ types: TYPES });
  const counts = useCounts({ types: TYPES });
  const [last, setLast] = useState<{ text: string; undo?: Undo }>();
  const failed = () => setLast({ text: "That did not work. Try again." });

  const finish = (item: Row) => archive(item).then((undo) => setLast({ text: `Done: ${item.title}`, undo }), failed);
  const undo = () => {
    last?.undo?.().catch(failed);
    setLast(undefined);
  };

  return (
    <section className="card" aria-labelledby="to-do">
      <h2 id="to-do">To do {counts?.unread ? <span className="count">{counts.unread} new</span> : null}</h2>
      <ul>
        {items.map((item) => (
          <li key={item.id} className={item.read_at ? "" : "unread"}>
            <div>
              <h3>{item.title}</h3>
              <p>{item.body}</p>
            </div>
            {/* The second half of a double click would land on the next row. */}
            <button onClick={(event) => event.detail < 2 && finish(item)}>Done</button>
          </li>
        ))}
      </ul>
      {!items.length && !trouble && <p>{isLoading ? "Loading…" : "Nothing to do. Enjoy the view."}</p>}
      {hasMore && <button onClick={() => loadMore().catch(failed)}>Show older</button>}
      <p role="status">
        {trouble ? TROUBLES[trouble] : last?.text} {last?.undo && <button onClick={undo}>Undo</button>}
      </p>
    </section>
  );
}
