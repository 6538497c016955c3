const js = require("@eslint/js");
const globals = require("globals");
const typescript = require("typescript-eslint");

module.exports = [
  { ignores: [".tools/", "sdk/typescript/dist/"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ["examples/demoshop/**", "internal/browser/**", "internal/server/console/**", "internal/server/liveview/**", "internal/guest/**", "e2e/testdata/**"], languageOptions: { globals: globals.browser } },
  ...typescript.configs.recommendedTypeChecked.map((config) => ({ ...config, files: ["**/*.{ts,mts}"] })),
  { files: ["**/*.{ts,mts}"], languageOptions: { parserOptions: { project: "sdk/typescript/tsconfig.lint.json", tsconfigRootDir: __dirname } } },
];
