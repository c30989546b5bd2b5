import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

/** What each folder of operator/ may import. Imports point one way, and the roles never meet. */
const base = ["runtime", "api", "sql", "formats"];
const agreed = [...base, "plan", "protocol"];
const clients = [...agreed, "kafka", "kube", "registry"];
const mayImport = {
  runtime: [],
  api: ["runtime"],
  sql: ["runtime"],
  formats: ["runtime", "api", "sql"],
  registry: ["runtime", "api", "formats"],
  kafka: ["runtime"],
  kube: ["runtime", "api"],
  plan: base,
  protocol: [...base, "plan", "kafka", "kube"],
  stream: [...agreed, "kafka"],
  ledger: [...agreed, "kafka"],
  catalog: [...clients, "ledger"],
  reconcile: [...base, "kube"],
  controllers: [...clients, "ledger", "catalog", "reconcile"],
  worker: [...clients, "stream"],
  gateway: [...clients, "stream"],
  cli: [...clients, "ledger", "catalog", "stream"],
};

/** The folders that may import each vendor client. */
const vendors = {
  "@platformatic/kafka": ["kafka"],
  "@kubernetes/client-node": ["kube"],
  undici: ["kube"],
  "libpg-query": ["sql"],
  lmdb: ["worker", "gateway"],
};

function importRule(folder) {
  const folders = Object.keys(mayImport).filter((it) => it !== folder && !mayImport[folder].includes(it));
  const patterns = [
    { regex: `^(\\.\\./)+(${folders.join("|")})/`, message: `${folder}/ may not depend on this folder.` },
    ...Object.entries(vendors)
      .filter(([, owners]) => !owners.includes(folder))
      .map(([vendor, owners]) => ({
        regex: `^${vendor}`,
        message: `${vendor} is only for ${owners.join(" and ")}.`,
      })),
  ];
  return { files: [`operator/${folder}/**`], rules: { "no-restricted-imports": ["error", { patterns }] } };
}

export default defineConfig(
  { ignores: [".local", ".tools", "dist"] },
  js.configs.recommended,
  typescript.configs.recommended,
  {
    files: ["operator/**/*.ts"],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "@typescript-eslint/no-confusing-void-expression": [
        "error",
        { ignoreArrowShorthand: true, ignoreVoidReturningFunctions: true },
      ],
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
      "@typescript-eslint/switch-exhaustiveness-check": [
        "error",
        { considerDefaultExhaustiveForUnions: true },
      ],
      eqeqeq: "error",
      "max-lines": ["error", 320],
      "no-eval": "error",
      "no-new-func": "error",
    },
  },
  Object.keys(mayImport).map(importRule),
);
