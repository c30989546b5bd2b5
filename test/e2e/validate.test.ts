/** The commands that read manifests. cli.test.ts checks that validate agrees with the operator. */
import { readFileSync } from "node:fs";
import { describe, test } from "vitest";
import { folderWith, inShell, millrace } from "../support/command-line.ts";

const HEAD = "apiVersion: millrace.dev/v1alpha1";
const SHOP = `${HEAD}
kind: Namespace
metadata: {name: shop}
spec:
  ingest: {enabled: false}
  topics: [{name: orders}, {name: payments}]
`;
const resource = (kind, name, spec) => `{${HEAD}, kind: ${kind}, metadata: {name: ${name}}, spec: {${spec}}}`;
const view = (name, query, more = "") =>
  resource("MaterializedTopic", name, `namespace: shop, query: '${query}', ${more}`);
const documents = (...texts) => `${texts.join("\n---\n")}\n`;

const validate = (files, ...args) => millrace(["validate", ...args], { cwd: folderWith(files) });
const faultsIn = async (files, ...args) =>
  JSON.parse((await validate(files, ".", "-o", "json", ...args)).stdout).faults;

describe.concurrent("validate", () => {
  test("the examples pass, with their sub-folders and without", async ({ expect }) => {
    for (const flags of [[], ["-R", "--partial"]])
      expect(await millrace(["validate", "examples/", ...flags])).toMatchObject({
        code: 0,
        stdout: expect.stringContaining("no faults"),
      });
  });

  test("a warning gives status 1 only under --strict, and its remedy or ignoreWarnings ends it", async ({
    expect,
  }) => {
    const files = (retentionMs, more = "") => ({
      "a.yaml": documents(
        SHOP.replace("{name: orders}", `{name: orders, config: {retention.ms: "${retentionMs}"}}`),
        view("daily", "SELECT count(*) AS n FROM orders", `window: {size: 1d}, ${more}`),
      ),
    });
    const warned = await validate(files(3_600_000), ".");
    expect(warned).toEqual({
      code: 0,
      stdout: expect.stringContaining("no faults, 1 warning."),
      stderr: expect.stringMatching(/^a.yaml:\d+: MaterializedTopic daily: warning: WindowOutlastsSource: /),
    });
    expect(await validate(files(3_600_000), ".", "--strict")).toEqual({ ...warned, code: 1, stdout: "" });
    expect(
      JSON.parse((await validate(files(3_600_000), ".", "--strict", "-o", "json")).stdout),
    ).toMatchObject({
      valid: false,
      faults: [],
      warnings: [{ resource: "MaterializedTopic daily", reason: "WindowOutlastsSource" }],
    });
    const [, advised] = /to (\d+) or more/.exec(warned.stderr);
    for (const mended of [files(advised), files(3_600_000, "ignoreWarnings: [WindowOutlastsSource]")])
      expect(await validate(mended, ".", "--strict")).toMatchObject({ code: 0, stderr: "" });
  });

  test("a topic with a dot in its name is found with the quotes that the message shows", async ({
    expect,
  }) => {
    const files = (name) => ({
      "a.yaml": documents(SHOP.replace("payments", "audit.log"), view("a", `SELECT * FROM ${name}`)),
    });
    const [{ message }] = await faultsIn(files("audit.log"));
    expect(await faultsIn(files(/write (\S+) with the quotes\.$/.exec(message)[1]))).toEqual([]);
  });

  test("a fault in a query gives status 1, and the file's own line", async ({ expect }) => {
    const bad = `# A comment\n${HEAD}\nkind: MaterializedTopic\nmetadata: {name: a}\nspec:\n  namespace: shop\n  query: |\n    SELECT id,\n      nosuch(id)\n    FROM orders\n`;
    // What reads the faulty one has no fault of its own.
    const files = {
      "a.yaml": bad.replaceAll("\n", "\r\n"),
      "b.yaml": documents(SHOP, view("b", "SELECT * FROM a")),
    };
    expect(await validate(files, ".")).toEqual({
      code: 1,
      stdout: "",
      stderr: expect.stringMatching(/^a\.yaml:9: MaterializedTopic a: InvalidQuery: .*nosuch.*\n$/),
    });
  });

  test("a chain of sixty self-joins is checked and drawn by its resources, not by its paths", async ({
    expect,
  }) => {
    const chain = Array.from({ length: 60 }, (_, index) => {
      const from = index === 0 ? "orders" : `d${index - 1}`;
      return view(`d${index}`, `SELECT a.k FROM ${from} a JOIN ${from} b ON a.k = b.k`, "join: {after: 1s}");
    });
    const cwd = folderWith({ "a.yaml": documents(SHOP, ...chain.reverse()) });
    expect(await millrace(["validate", "."], { cwd })).toMatchObject({ code: 0 });
    expect((await millrace(["graph", "."], { cwd })).stdout.trim().split("\n")).toHaveLength(62);
  });

  test("a config under which no transaction can work is a fault", async ({ expect }) => {
    const tiny = view("tiny", "SELECT * FROM orders", "topic: {config: {max.message.bytes: 50}}");
    expect(await faultsIn({ "a.yaml": documents(SHOP, tiny) })).toMatchObject([
      { reason: "InvalidConfig", message: expect.stringMatching(/max.message.bytes.* om_shop_tiny;/) },
    ]);
  });

  test("the command in the page on quotas gives what the page shows", async ({ expect }) => {
    const page = readFileSync("docs/quotas.md", "utf8");
    const [, command, shown] = /```sh\nmillrace (validate [^`]*)```\s+```\n([^`]*)```/.exec(page);
    expect(await inShell(`"$@" ${command}`, [])).toMatchObject({ code: 1, stderr: shown });
  });

  test.for([
    ["namespaces", 1],
    ["topics", 4],
    ["partitions", 10],
    ["pipelines", 1],
  ] as const)("the quota of %s admits exactly %i", async ([name, needed], { expect }) => {
    const files = { "a.yaml": documents(SHOP, view("a", "SELECT * FROM orders")) };
    const faultsAt = (limit) =>
      faultsIn(files, "-nteam", `--quotas={overrides: {team: {${name}: ${limit}}}}`);
    expect(await Promise.all([needed, needed - 1].map(faultsAt))).toMatchObject([
      [],
      [{ reason: "QuotaExceeded", message: expect.stringContaining(`quota of ${name}`) }],
    ]);
  });

  test("a grant to everyone is a fault where the platform forbids it", async ({ expect }) => {
    const files = { "a.yaml": `${SHOP}  access: [{principal: "User:*", role: Read}]\n` };
    expect(await faultsIn(files)).toEqual([]);
    expect(await faultsIn(files, "--allow-wildcard-principal=false")).toMatchObject([
      { reason: "NotAllowed", line: 7 },
    ]);
  });

  test("files as people save them give the same resources", async ({ expect }) => {
    const list = `apiVersion: v1
kind: List
items:
  - ${HEAD}
    kind: Subscription
    metadata: {name: a, resourceVersion: "7", creationTimestamp: null}
    spec: &common
      namespace: shop # a comment
      source: {topic: orders}
      startFrom: 2026-01-01T00:00:00Z
      suspend: no
      filter:
      rebuild: 1_000
    status: {lag: 0}
  - ${HEAD}
    kind: Subscription
    metadata: {name: b}
    spec: {<<: *common, source: {topic: a}}
`;
    const others = documents(
      "{apiVersion: v1, kind: Namespace, metadata: {name: shop}, spec: {finalizers: [kubernetes]}}",
      "{apiVersion: operators.coreos.com/v1alpha1, kind: Subscription, spec: {channel: stable}}",
      "# nothing",
    );
    const files = {
      "list.yml": `\uFEFF---\r\n${list.replaceAll("\n", "\r\n")}...\r\n`,
      "joined.yaml": `\uFEFF${others}---\n\uFEFF${SHOP}---\n`,
      "utf16.yaml": Buffer.from(`\uFEFF${view("c", "select * from b; -- all")}`, "utf16le"),
      "tabs.json": JSON.stringify(
        { apiVersion: "millrace.dev/v1alpha1", kind: "Namespace", metadata: { name: "x" } },
        null,
        "\t",
      ),
      "notes.txt": "a: [",
    };
    expect(await validate(files, ".", "list.yml")).toEqual({
      code: 0,
      stdout: "5 resources in 4 files: no faults.\n",
      stderr: "",
    });
  });

  test("each slip is named on its line, with what was meant", async ({ expect }) => {
    const sub = (more) => resource("Subscription", "s", `namespace: shop, source: {topic: orders}, ${more}`);
    const slips = [
      [sub("fitler: a"), "There is no field spec.fitler; did you mean spec.filter?"],
      [sub("topic: {share_with: [a]}"), "did you mean spec.topic.shareWith?"],
      [sub("partitions: 3"), "did you mean spec.topic.partitions?"],
      [sub("constructor: 1"), "There is no field spec.constructor; write namespace, source"],
      [sub("onError: halt"), 'spec.onError is "halt"; did you mean Halt?'],
      [sub("onError: Skip"), "write DeadLetter or Halt."],
      [sub("startFrom: latest"), "did you mean Latest?"],
      [sub("key: n"), "put it in quotes"],
      [sub("topic: {partitions: '3'}"), "without quotes"],
      [sub("topic: {partitions: 0}"), "write 1 or more"],
      [sub("topic: {name: a b}"), "letters, digits, . _ and - only"],
      [sub("topic: {shareWith: [A]}"), 'hyphens, or "*"'],
      [sub("").replace("topic:", "topc:"), "did you mean spec.source.topic?"],
      [sub("").replace("Subscription", "Subscripton"), "did you mean Subscription?"],
      [sub("").replace("Subscription", "Topic"), "write Namespace, MaterializedTopic or Subscription."],
      [sub("").replace("millrace.dev", "milrace.dev"), "did you mean millrace.dev/v1alpha1?"],
      [sub("").replace("v1alpha1", "v1"), "millrace.dev/v1alpha1"],
      [sub("").replace("apiVersion", "apiversion"), "did you mean apiVersion?"],
      [sub("").replace("kind", "knid"), "did you mean kind?"],
      [sub("").replace("spec", "sepc"), "did you mean spec?"],
      [sub("").replace("name: s", "name: S"), "hyphens and dots"],
      [sub("").replace("namespace: shop,", ""), "spec.namespace is missing"],
      [view("v", "x", "window: {size: 1m, emit: Finale}"), "did you mean Final?"],
      [view("v", "x", "window: {size: 1 min}"), "a duration such as 500ms"],
      [view("v", "x", "idleAfter: never"), "did you mean Never?"],
      [
        resource("Namespace", "a", "topics: [{name: a, partitons: 1}]"),
        "did you mean spec.topics[0].partitions?",
      ],
      [resource("Namespace", "a", "topics: [{name: a}, {name: a}]"), "names a twice"],
      [resource("Namespace", "a", "access: [{principal: app, role: Read}]"), "such as User:shop-app"],
      [resource("Namespace", "a", "topics: []").replace(HEAD, "apiVersion: v1"), "millrace.dev/v1alpha1"],
      [resource("Namespace", "a.b", ""), "no hyphen at either end"],
      [resource("Namespace", "detected", ""), "reserved"],
      [`[${sub("")}]`, "kind: List"],
      ["a: *gone", "an anchor holds only within its own document"],
      ["a: &self [*self]", "inside its own anchor"],
      ["{a: 1, a: 2}", "unique"],
      ["a: {{ .Values.a }}", "helm template"],
      ["```yaml", "Markdown fence"],
    ];
    expect(await faultsIn({ "a.yaml": documents(...slips.map(([text]) => text)) })).toMatchObject(
      slips.map(([, message], index) => ({
        file: "a.yaml",
        line: 2 * index + 1,
        message: expect.stringContaining(message),
      })),
    );
  });

  test("a file that is not YAML says why", async ({ expect }) => {
    const files = {
      "a.yaml": Buffer.from("a: 1\nb: Bäckerei", "latin1"),
      "b.yaml": "a:\u00A01\nb: 2",
      "c.yaml": "a:\n\tb: 1",
    };
    expect(await faultsIn(files)).toMatchObject([
      { file: "a.yaml", line: 2, message: expect.stringContaining("UTF-8") },
      { file: "b.yaml", line: 1, message: expect.stringContaining("no-break space") },
      { file: "c.yaml", line: 2, message: expect.stringContaining("Tabs") },
    ]);
  });

  test("a reference suggests what is near it, and a resource may not be there twice", async ({ expect }) => {
    const texts = [
      view("a", "SELECT * FROM order_s"),
      view("b", "SELECT * FROM shp.orders"),
      view("c", "SELECT * FROM a").replace("shop", "shpo"),
      view("a", "SELECT * FROM orders"),
    ];
    expect(await faultsIn({ "a.yaml": documents(...texts), "shop.yaml": SHOP })).toMatchObject([
      { line: 1, reason: "SourceNotFound", message: expect.stringContaining("Did you mean shop.orders?") },
      { line: 3, reason: "SourceNotFound", message: expect.stringContaining("Did you mean shop.orders?") },
      { line: 5, reason: "NamespaceNotFound", message: expect.stringContaining("Did you mean shop?") },
      { line: 7, reason: "Duplicate", message: expect.stringContaining("a.yaml:1") },
    ]);
  });

  test("--partial assumes the Namespaces that are not there, and still checks the rest", async ({
    expect,
  }) => {
    const files = {
      "a.yaml": documents(view("a", "SELECT * FROM crm.people"), view("b", "SELECT * FROM b")),
    };
    expect(await faultsIn(files)).toMatchObject([
      { reason: "NamespaceNotFound" },
      { reason: "NamespaceNotFound" },
    ]);
    expect(await faultsIn(files, "--partial")).toMatchObject([{ line: 3, reason: "Cycle" }]);
  });

  test("-n and the operator's settings decide what is allowed", async ({ expect }) => {
    const files = { "a.yaml": resource("Namespace", "a", "topics: [{name: c, external: pg.c}]") };
    expect(await faultsIn(files)).toEqual([]);
    expect(await faultsIn(files, "-n=team")).toMatchObject([{ reason: "NotAllowed" }]);
    expect(
      await faultsIn(files, "-nteam", "--foreign-topics", "[{prefix: pg., kubernetesNamespaces: [team]}]"),
    ).toEqual([]);
  });

  test("sub-folders are read with -R, and a chart only once it is rendered", async ({ expect }) => {
    const files = {
      "shop.yaml": SHOP,
      "more/a.yaml": view("a", "SELECT * FROM b"),
      "data/a.jsonl": "{}",
      "chart/Chart.yaml": "name: c",
      "chart/templates/a.yaml": "{{ if }}",
    };
    expect(await validate(files, ".")).toMatchObject({
      code: 0,
      stderr: "Not read without -R: chart, more\n",
    });
    expect(await validate(files, "-R", ".")).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^chart is a Helm chart.*\nmore\/a.yaml:1: .*\n$/),
    });
    expect(await validate(files, "data")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("There is no resource"),
    });
    expect(await millrace(["validate", "-"], { input: view("a", "x") })).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^<stdin>:1: /),
    });
  });
});

describe.concurrent("graph", () => {
  const input = documents(
    SHOP,
    view("paid", "SELECT o.id FROM orders o JOIN payments p ON p.id = o.id", "join: {after: 1m}"),
    view("end", "SELECT * FROM paid"),
    view("people", "SELECT * FROM crm.people"),
    view("loop", "SELECT * FROM loop"),
  );

  test("as text, it shows a join under both sources, a foreign source and a loop", async ({ expect }) => {
    expect((await millrace(["graph", "-"], { input })).stdout).toBe(`crm.people  (not declared here)
└── shop.people  (MaterializedTopic people)
shop.orders
└── shop.paid  (MaterializedTopic paid)
    └── shop.end  (MaterializedTopic end)
shop.payments
└── shop.paid  (see above)
shop.loop  (MaterializedTopic loop)
└── shop.loop  (see above)
`);
  });

  test("as Mermaid, it has the same edges", async ({ expect }) => {
    const { stdout } = await millrace(["-o", "mermaid", "graph", "-"], { input });
    const names = Object.fromEntries(stdout.matchAll(/(t\d+)\["([\w.]+)/g).map(([, id, name]) => [id, name]));
    expect(stdout).toMatch(/^flowchart LR\n/);
    expect(
      [...stdout.matchAll(/(t\d+) --> (t\d+)/g)].map(([, from, to]) => `${names[from]} ${names[to]}`),
    ).toEqual([
      "shop.paid shop.end",
      "shop.loop shop.loop",
      "shop.orders shop.paid",
      "shop.payments shop.paid",
      "crm.people shop.people",
    ]);
  });
});

test("--version is the package's, and --help names every command that the manual has", async ({ expect }) => {
  expect((await millrace(["--version"])).stdout).toBe(
    `${JSON.parse(readFileSync("package.json", "utf8")).version}\n`,
  );
  const listed = (await millrace(["--help"])).stdout
    .split("Roles:")[0]
    .match(/(?<=^ {2})[a-z-]+(?= \[options)/gm);
  expect(readFileSync("docs/cli.md", "utf8").match(/(?<=^## )[a-z-]+$/gm)).toEqual(listed);
});
