// Uses every component and hook. It is rendered in Node, hydrated in a browser, and then given other props by the test.
import {
  MessagesInbox,
  type MessagesInboxHandle,
  MessagesPreferences,
  MessagesProvider,
  useCounts,
  useInbox,
  usePreferences,
} from "messages-react";
import { createContext, StrictMode, useContext, useEffect, useRef, useState } from "react";

export interface ProbeProps {
  server: string;
  /** With `user`, it is given through `getToken`. */
  token?: string;
  user?: string | null;
  theme?: string;
  types?: string[];
  plain?: boolean;
}

export const heard: string[] = [];
const Theme = createContext("none");

function Likes() {
  const [likes, setLikes] = useState(0);
  return <button onClick={() => setLikes(likes + 1)}>{`${likes} likes in ${useContext(Theme)}`}</button>;
}

function Hooks({ types }: { types: string[] }) {
  const { items, isLoading, trouble } = useInbox({ types: [...types] });
  const [some, all] = [useCounts({ types: [...types] }), useCounts()];
  const { grid } = usePreferences();
  return (
    <>
      <p id="items">{trouble ?? (isLoading ? "loading" : items.map((item) => item.title).join(", "))}</p>
      <p id="counts">{`${some?.unread ?? "?"} of ${all?.unread ?? "?"}`}</p>
      <p id="zone">{grid?.settings.timezone.label}</p>
    </>
  );
}

export function Probe({ server, token, user, theme = "light", types = ["note", "invoice"], plain }: ProbeProps) {
  const bell = useRef<MessagesInboxHandle>(null);
  useEffect(() => bell.current?.open(), []);
  const getToken = () => {
    heard.push(`getToken for ${user} in ${theme}`);
    return token;
  };
  return (
    <StrictMode>
      <MessagesProvider server={server} {...(user === undefined ? { token } : { user, getToken })}>
        <Theme.Provider value={theme}>
          <MessagesInbox
            ref={bell}
            id="bell"
            className="ours"
            icon={<b>Ring</b>}
            tabs={[{ label: "Everything" }, { label: "Money", types: ["invoice"] }]}
            strings={{ title: "News" }}
            renderItem={plain ? undefined : (item, { defaultItem }) => item.type === "note" ? <>{defaultItem}<Likes /></> : null}
            onCounts={({ detail }) => (document.title = `${detail.unread} unread`)}
            onItem={({ detail }) => heard.push(`${detail.item.title} in ${theme}`)}
          />
          <MessagesInbox id="inline" inline tabs={[{ types: ["invoice"] }]} renderItem={(item) => <i>{item.title}</i>} />
          <MessagesPreferences
            id="settings"
            strings={{ grid: "Your choices" }}
            onChange={({ detail }) => heard.push(`${detail.grid.language} in ${theme}`)}
          />
          <Hooks types={types} />
        </Theme.Provider>
      </MessagesProvider>
    </StrictMode>
  );
}
