// For all of the project's JavaScript. Patterns count from the project's root, where .ci/lint runs.
import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  {
    languageOptions: { ecmaVersion: 2022, globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "max-len": ["error", { code: 120 }],
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  { files: ["spec/**", "examples/login/**"], languageOptions: { globals: globals.nodeBuiltin } },
];
