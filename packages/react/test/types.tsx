// Each line that is marked must be refused by the compiler.
import { MessagesInbox, MessagesPreferences, MessagesProvider, useCounts, useInbox, usePreferences } from "messages-react";

export function Wrong() {
  // @ts-expect-error: no such status
  const { items } = useInbox({ status: "new" });
  // @ts-expect-error: no such member
  void items[0].headline;
  // @ts-expect-error: the counts may be unknown
  void useCounts().unread;
  // @ts-expect-error: a value is text
  void usePreferences().change({ unsubscribed: true });
  return [
    // @ts-expect-error: no token
    <MessagesProvider server="" />,
    // @ts-expect-error: without `user`, a change of user could not be noticed
    <MessagesProvider server="" getToken={() => ""} />,
    // @ts-expect-error: both kinds of token
    <MessagesProvider server="" token="" user="ada" getToken={() => ""} />,
    // @ts-expect-error: `types` is a list
    <MessagesInbox tabs={[{ types: "invoice" }]} />,
    // @ts-expect-error: there may be no link
    <MessagesInbox onItemClick={({ detail }) => detail.url.length} />,
    // @ts-expect-error: an item is no JSX
    <MessagesInbox renderItem={(item) => item} />,
    // @ts-expect-error: only the bell opens
    <MessagesPreferences ref={(handle) => handle?.open()} />,
  ];
}
