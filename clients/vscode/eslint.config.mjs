import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

const markup = "Agents' text is never markup: render it as children.";

export default defineConfig(
  { ignores: ["dist", "*.mjs", "src/protocol.ts"] },
  typescript.configs.strictTypeChecked,
  {
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "max-lines": ["error", 400],
      "no-restricted-syntax": [
        "error",
        { selector: "JSXAttribute[name.name='dangerouslySetInnerHTML']", message: markup },
        { selector: "Identifier[name=/^(innerHTML|outerHTML|MarkdownString)$/]", message: markup },
      ],
      "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
      // The editor takes any object of a TreeItem's shape.
      "@typescript-eslint/no-unsafe-class-instance-assignment": "off",
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
    },
  },
);
