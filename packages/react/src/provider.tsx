import { type GetToken, InboxStore } from "messages-client";
import { createContext, type ReactElement, type ReactNode, useContext, useInsertionEffect, useMemo } from "react";

interface WithToken {
  /** A person's token, or nothing while nobody is signed in. Another token starts afresh. */
  token: string | null | undefined;
  getToken?: never;
  user?: never;
}

interface WithGetToken {
  /** Asked at first, and again when the server refuses what it gave. It may be a new function at each render. */
  getToken: GetToken;
  /** Your id for whoever is signed in, or null for nobody. When it changes, all of the last user's data goes at once. */
  user: string | number | null;
  token?: never;
}

export type MessagesProviderProps = (WithToken | WithGetToken) & {
  /** The address of Messages, such as https://messages.example.org. */
  server: string;
  /** A tag such as de-AT, for a person who has no language of their own. By default the page's, or else the browser's. */
  language?: string;
  children?: ReactNode;
};

/** All that belongs to one person on one server. */
export interface Connection {
  key: number;
  server: string;
  language: string | undefined;
  store: InboxStore;
}

const Context = createContext<Connection | null>(null);
let connections = 0;

const pageLanguage = () => (typeof document === "undefined" ? undefined : document.documentElement.lang || navigator.language);

/** Holds the one store that the components and hooks below it share. It connects only while one of them is mounted. */
export function MessagesProvider({ server, token, getToken, user, language, children }: MessagesProviderProps): ReactElement {
  if (!server) throw new TypeError("<MessagesProvider> needs `server`, the address of Messages.");
  const asks = Boolean(getToken) && user !== null;

  // Each connection has its own `latest`, so that it can never call the function of an earlier or a later user.
  const [connection, latest] = useMemo(() => {
    const latest = { getToken };
    const store = new InboxStore(server, asks ? () => latest.getToken?.() : token, { language: language ?? pageLanguage() });
    return [{ key: ++connections, server, language, store }, latest];
    // eslint-disable-next-line react-hooks/exhaustive-deps -- A new user is a reason to reconnect, and a new function is none.
  }, [server, token, asks, user, language]);

  useInsertionEffect(() => {
    latest.getToken = getToken;
  });

  return <Context.Provider value={connection}>{children}</Context.Provider>;
}

export function useConnection(): Connection {
  const connection = useContext(Context);
  if (!connection) throw new Error("The components and hooks of messages-react need a <MessagesProvider> above them.");
  return connection;
}

/** The provider's store, for what the other hooks do not cover, such as `onItem` and `call`. */
export function useMessagesStore(): InboxStore {
  return useConnection().store;
}
