import { defineConfig } from "vite";

import { backend } from "./backend.ts";

const server = process.env.MESSAGES_URL ?? "http://127.0.0.1:8000";

export default defineConfig({
  plugins: [backend(server)],
  define: { "import.meta.env.MESSAGES_URL": JSON.stringify(server) },
  server: { port: 5173, strictPort: true }, // The origin must be the one that setup.yaml allows.
});
