// Stands in for your backend. It believes whoever the page says is signed in, where yours would read its session.
import { Client } from "messages-client";
import type { Plugin } from "vite";

import { SAMPLES, USERS } from "./src/samples.ts";

export const backend = (server: string): Plugin => ({
  name: "backend",
  configureServer({ middlewares }) {
    // It can sign anyone in, so it never reaches the browser.
    const secret = process.env.MESSAGES_TOKEN;
    if (!secret) throw new Error("Set MESSAGES_TOKEN to `messages token --publisher harbour`.");
    const messages = new Client(server, secret);

    async function answer({ pathname, searchParams }: URL, origin: string): Promise<string | undefined> {
      const user = USERS.find(({ id }) => id === searchParams.get("user"));
      const sample = SAMPLES.find(({ type }) => type === searchParams.get("type"));
      if (user && pathname === "/token") {
        const body = { name: user.name, email: `${user.id}@harbour.example` };
        await messages.call("putPerson", { tenant: "harbour", id: user.id, body });
        return (await messages.call("signIn", { tenant: "harbour", body: { person: user.id } })).token;
      }
      if (user && sample && pathname === "/notify") {
        const { type, subject, content } = sample;
        const data = { ...content, url: `${origin}/#${type}`, audience: { people: [user.id] } };
        await messages.publish({ source: "/harbour", id: crypto.randomUUID(), tenant: "harbour", type, subject, data });
        return "Published.";
      }
    }

    middlewares.use("/api", (request, response) => {
      const origin = `http://${request.headers.host}`;
      if (request.method !== "POST" || request.headers.origin !== origin) {
        return response.writeHead(403).end("Only this app's own pages may post here.");
      }
      answer(new URL(request.url ?? "", origin), origin).then(
        (text) => response.writeHead(text ? 200 : 404).end(text),
        (error) => response.writeHead(502).end(String(error)),
      );
    });
  },
});
