// Bundles the widget with this client's store. The result is committed, so that the server needs no Node.js.
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";

import { build } from "esbuild";

const WIDGET = fileURLToPath(new URL("../../inbox/widget/", import.meta.url));
const ENTRY_POINTS = { widget: "source/element.js" };
const OPTIONS = { absWorkingDir: WIDGET, bundle: true, minify: true, charset: "utf8", write: false };

const sources = {
  name: "sources",
  setup({ onLoad }) {
    onLoad({ filter: /\.css$/ }, async ({ path }) => {
      const { outputFiles } = await build({ ...OPTIONS, entryPoints: [path] });
      return { contents: outputFiles[0].text, loader: "text" };
    });
    // The server also joins this one to push.js, as a plain script.
    onLoad({ filter: /subscriptions\.js$/ }, async ({ path }) => ({
      contents: `${await readFile(path, "utf8")}\nexport { checkSubscriptions };`,
    }));
  },
};

const { outputFiles } = await build({
  ...OPTIONS,
  entryPoints: ENTRY_POINTS,
  outdir: "built",
  format: "iife",
  target: "es2022",
  plugins: [sources],
});

await mkdir(`${WIDGET}built`, { recursive: true });
for (const { path, text } of outputFiles) {
  if (!process.argv.includes("--check")) await writeFile(path, text);
  else if (text !== (await readFile(path, "utf8"))) throw new Error(`${path} is out of date. Run \`make widget\`.`);
}
