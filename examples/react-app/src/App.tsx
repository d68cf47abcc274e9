import { MessagesProvider } from "messages-react";
import { useState } from "react";

import { post } from "./api.ts";
import { Bell } from "./Bell.tsx";
import { SAMPLES, USERS } from "./samples.ts";
import { Settings } from "./Settings.tsx";
import { ToDo } from "./ToDo.tsx";

const PAGES = ["Home", "Settings"] as const;

export function App() {
  const [user, setUser] = useState("ada");
  const [page, setPage] = useState<(typeof PAGES)[number]>("Home");
  const [note, setNote] = useState("");
  const notify = (type: string) => post("notify", { user, type }).catch((error) => setNote(String(error)));

  return (
    <MessagesProvider server={import.meta.env.MESSAGES_URL} user={user} getToken={() => post("token", { user })}>
      <header>
        <strong className="logo">Harbour</strong>
        <nav>
          {PAGES.map((name) => (
            <button key={name} aria-current={name === page} onClick={() => setPage(name)}>
              {name}
            </button>
          ))}
        </nav>
        <select aria-label="Signed in as" value={user} onChange={(event) => setUser(event.target.value)}>
          {USERS.map(({ id, name }) => (
            <option key={id} value={id}>
              {name}
            </option>
          ))}
        </select>
        <Bell navigate={(path) => setNote(`Your router would now go to ${path}`)} />
      </header>
      <main>
        <h1>{page}</h1>
        {page === "Settings" ? (
          <Settings />
        ) : (
          <>
            <section className="card">
              <h2>Make something happen</h2>
              <div className="buttons">
                {SAMPLES.map(({ type, label }) => (
                  <button key={type} onClick={() => notify(type)}>
                    {label}
                  </button>
                ))}
              </div>
              <output>{note}</output>
            </section>
            {/* With the key, one user's Undo is not offered to the next. */}
            <ToDo key={user} />
          </>
        )}
      </main>
    </MessagesProvider>
  );
}
