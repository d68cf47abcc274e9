// Bundles the widget with this client's store. The result is committed, so that the server needs no Node.js.
import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";

import { build } from "esbuild";
import { minify } from "terser";

const WIDGET = fileURLToPath(new URL("../../inbox/widget/", import.meta.url));
const ENTRY_POINTS = { widget: "source/element.js", "widget-preferences": "source/preferences/index.ts" };
const OPTIONS = { absWorkingDir: WIDGET, bundle: true, minify: true, charset: "utf8", write: false };

async function textsIn(folder) {
  const names = (await readdir(folder, { recursive: true })).filter((name) => /\.[jt]s$/.test(name));
  return Promise.all(names.map((name) => readFile(`${folder}/${name}`, "utf8")));
}

const CLIENT = fileURLToPath(new URL("src/", import.meta.url));
const callers = [...(await textsIn(`${WIDGET}source`)), ...(await textsIn(`${CLIENT}store`)), await readFile(`${CLIENT}stream.ts`, "utf8")];

const sources = {
  name: "sources",
  setup({ onLoad }) {
    onLoad({ filter: /\.css$/ }, async ({ path }) => {
      const { outputFiles } = await build({ ...OPTIONS, entryPoints: [path] });
      // esbuild leaves the spaces in a variable's value.
      return { contents: outputFiles[0].text.replace(/([,:]) /g, "$1").trim(), loader: "text" };
    });
    // Only the routes that the elements or their store name, since the whole table would cost 800 bytes.
    onLoad({ filter: /generated.api\.ts$/ }, async ({ path }) => {
      const routes = Object.entries(JSON.parse((await readFile(path, "utf8")).match(/ROUTES = (.*) as const/s)[1]));
      const own = routes.filter(([name]) => callers.some((text) => text.includes(`"${name}"`)));
      return { contents: `export const ROUTES = ${JSON.stringify(Object.fromEntries(own))};` };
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
  alias: { "eventsource-parser": "./source/events.ts" },
  plugins: [sources],
});

// Shortening these saves 150 bytes. None may be a name that a host, the server or the other script uses.
const INNER_NAMES = `activate addPage addUnknown announcer clickDrawing contentOf drawings expandThread firstWorkingDay forgetLooks
  isInline isInSight isUrgent keepOnly noteSeen onKey secondsLeft seenUpTo setThreads showNewest showPreferences showsPreferences
  tabBar unfold unfolded`.split(/\s+/);
const mangle = { properties: { regex: new RegExp(`^(${INNER_NAMES.join("|")})$`) } };

await mkdir(`${WIDGET}built`, { recursive: true });
for (const { path, text: bundle } of outputFiles) {
  // A second minifier saves 700 bytes of the widget's 25,000.
  const { code: text } = await minify(bundle, { ecma: 2020, compress: { passes: 2 }, mangle });
  if (!process.argv.includes("--check")) await writeFile(path, text);
  else if (text !== (await readFile(path, "utf8"))) throw new Error(`${path} is out of date. Run \`make widget\`.`);
}
