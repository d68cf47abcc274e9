// `make lint` runs ESLint from the repository's root, so the paths here start there.
import { createRequire } from "node:module";

import js from "@eslint/js";
import globals from "globals";

const typescript = createRequire(new URL("../../packages/node/", import.meta.url))("typescript-eslint");

const RELEASED_IN_0_1_0 = [
  "examples/host-app/app.js",
  "inbox/static/inbox/{inbox,live,redraw,shortcuts}.js",
  "inbox/widget/source/{dom,element,panel,row}.js",
  "tests/node/provider.mjs",
];

export default [
  // The two npm packages have rules of their own, which know TypeScript.
  { ignores: [...RELEASED_IN_0_1_0, ".*/", "**/dist/", "inbox/widget/built/", "packages/{node,react}/"] },
  js.configs.recommended,
  {
    linterOptions: { reportUnusedDisableDirectives: "error" },
    rules: { eqeqeq: ["error", "smart"], "no-var": "error", "prefer-const": "error" },
  },
  { files: ["**/*.js"], languageOptions: { globals: globals.browser } },
  { files: ["**/*.mjs"], languageOptions: { globals: globals.node } },
  // These are joined into one script. Each names what it shares in `global` and `exported` comments.
  { files: ["inbox/widget/source/subscriptions.js", "digests/pages/scripts/renewal.js"], languageOptions: { sourceType: "script" } },
  ...typescript.config({
    files: ["inbox/widget/source/**/*.ts"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: process.cwd() } },
  }),
];
