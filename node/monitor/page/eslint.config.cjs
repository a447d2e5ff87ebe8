const css = require("@eslint/css").default;
const { configs } = require("@eslint/js");

const browser = ["AbortSignal", "Node", "URL", "URLSearchParams", "document", "fetch", "location", "setTimeout"];

module.exports = [
  {
    ...configs.recommended,
    files: ["*.js"],
    languageOptions: { globals: Object.fromEntries(browser.map((name) => [name, false])) },
  },
  {
    ...css.configs.recommended,
    files: ["*.css"],
    language: "css/css",
    rules: { ...css.configs.recommended.rules, "css/use-baseline": ["error", { available: 2023 }] },
  },
];
