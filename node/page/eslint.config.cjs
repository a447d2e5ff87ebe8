const { configs } = require("@eslint/js");

const browser = ["AbortSignal", "Node", "URL", "document", "fetch", "location", "setTimeout"];

module.exports = [
  { ...configs.recommended, files: ["*.js"] },
  { languageOptions: { globals: Object.fromEntries(browser.map((name) => [name, false])) } },
];
