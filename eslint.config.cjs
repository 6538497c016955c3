const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  { ignores: [".tools/"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ["internal/demoshop/**"], languageOptions: { globals: globals.browser } },
];
