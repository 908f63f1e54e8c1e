// scripts/test runs ESLint from the repository's root, so these patterns start there.
import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["**/target/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { files: ["tests/clients/**", "examples/hello/**"], languageOptions: { globals: globals.node } },
  { files: ["crates/admin/console/**", "tests/clients/console/**"], languageOptions: { globals: globals.browser } },
];
