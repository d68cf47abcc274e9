// Prints the page that a server would send, which knows no token.
import { throws } from "node:assert";

import { MessagesInbox } from "messages-react";
import { renderToString } from "react-dom/server";

import { Probe } from "./Probe.tsx";

throws(() => renderToString(<MessagesInbox />), /need a <MessagesProvider>/);
throws(() => renderToString(<Probe server="" />), /needs `server`/);

const html = renderToString(<Probe server={process.argv[2]} />);
console.log(`<!doctype html><html lang="en"><link rel="icon" href="data:,"><div id="root">${html}</div>`);
console.log(`<script type="module" src="./browser.tsx"></script>`);
