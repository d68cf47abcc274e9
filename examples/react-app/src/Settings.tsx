// The ready-made grid, under a shortcut that this app draws itself.
import { MessagesPreferences, usePreferences } from "messages-react";
import { useState } from "react";

const KEY = "email:comment.created";

export function Settings() {
  const { grid, change } = usePreferences();
  const [hasFailed, setFailed] = useState(false);
  const isWeekly = grid?.rows.flatMap((row) => row.cells).find(({ key }) => key === KEY)?.value === "weekly";

  const toggle = () => {
    setFailed(false);
    change({ [KEY]: isWeekly ? "" : "weekly" }).catch(() => setFailed(true));
  };

  return (
    <>
      <section className="card">
        <label>
          <input type="checkbox" checked={isWeekly} disabled={!grid} onChange={toggle} /> Email me comments only once a week
        </label>
        {hasFailed && <p role="alert">That was not saved. Try again.</p>}
      </section>
      <section className="card">
        <h2>Notifications</h2>
        <MessagesPreferences />
      </section>
    </>
  );
}
