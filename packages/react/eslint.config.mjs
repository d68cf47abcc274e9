// It is run from the repository's root, to reach the example too, so the paths here start there.
import js from "@eslint/js";
import hooks from "eslint-plugin-react-hooks";
import typescript from "typescript-eslint";

export default typescript.config(
  { ignores: ["**/dist/"] },
  js.configs.recommended,
  typescript.configs.recommended,
  hooks.configs["recommended-latest"],
  {
    rules: {
      eqeqeq: ["error", "smart"],
      "react-hooks/exhaustive-deps": ["error", { additionalHooks: "useBrowserLayoutEffect" }],
    },
  },
  {
    files: ["packages/react/src/*"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
  },
);
