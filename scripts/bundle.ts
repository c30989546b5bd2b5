/** Bundles the program into dist/. Unbundled, the clients' thousands of modules cost each role 30 MB. */
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { build, type BuildOptions, type Plugin } from "esbuild";

const { dependencies } = JSON.parse(readFileSync("package.json", "utf8")) as { dependencies: object };
const common: BuildOptions = {
  outdir: "dist",
  bundle: true,
  format: "esm",
  platform: "node",
  logLevel: "warning",
};

/** Lets esbuild drop the clients' unused modules, which every start would otherwise parse. */
const unusedClientCode: Plugin = {
  name: "unused client code",
  setup: (it) =>
    it.onResolve({ filter: /^\.\.?\/.*\.js$/ }, ({ path, resolveDir }) =>
      /@(kubernetes.client-node|platformatic.kafka).dist/.test(resolveDir) && !path.includes("polyfill")
        ? { path: join(resolveDir, path), sideEffects: false }
        : undefined,
    ),
};

/** The Kafka library uses its schema validator only in its clients, which are left out. Any other importer gets the real one. */
const unusedValidator: Plugin = {
  name: "unused validator",
  setup(it) {
    it.onResolve({ filter: /^ajv\/dist\/2020\.js$/ }, ({ path, importer }) =>
      /@platformatic.kafka.dist/.test(importer) ? { path, namespace: "unused" } : undefined,
    );
    it.onLoad({ filter: /./, namespace: "unused" }, () => ({
      contents: "export class Ajv2020 { addKeyword() {} }",
    }));
  },
};

/** Importing one of Node's own modules runs all its getters, and that of `http.WebSocket` compiles a whole client. */
const requiredBuiltins: Plugin = {
  name: "required built-ins",
  setup(it) {
    it.onResolve({ filter: /^(node:)?(http|https|crypto|fs|util|process|buffer|tls)$/ }, ({ path, kind }) =>
      kind === "import-statement" ? { path, namespace: "required" } : undefined,
    );
    it.onLoad({ filter: /./, namespace: "required" }, ({ path }) => ({
      contents: `module.exports = require(${JSON.stringify(path)});`,
    }));
  },
};

rmSync("dist", { recursive: true, force: true });

await build({
  ...common,
  entryPoints: ["operator/start.ts"],
  splitting: true,
  plugins: [unusedClientCode, unusedValidator, requiredBuiltins],
  minifyWhitespace: true,
  sourcemap: "linked",
  legalComments: "linked",
  // `dependencies` has only what loads WebAssembly or native code from beside itself. The rest is bundled.
  external: Object.keys(dependencies),
  // The CommonJS dependencies call require.
  banner: {
    js: 'import { createRequire as _require } from "node:module"; const require = _require(import.meta.url);',
  },
});

// The entry shares no chunk with the program, so that an old Node gets as far as being told that it is old.
await build({
  ...common,
  entryPoints: ["operator/main.ts"],
  target: "node12.20",
  plugins: [
    {
      name: "start",
      setup: (it) =>
        it.onResolve({ filter: /^\.\/start\.ts$/ }, () => ({ path: "./start.js", external: true })),
    },
  ],
});
