/** Builds the Dockerfile with buildah, and runs the image. No registry is needed: the base is made of local files. */
import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { Daemon } from "../stack/daemon.ts";
import { freePort, HOST } from "../stack/ports.ts";
import { attempt, BIN, run, tool } from "../stack/tools.ts";
import { materializedTopic, namespace } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld([]);
const TOOLS = dirname(BIN);
const ENV = { CONTAINERS_HELPER_BINARY_DIR: join(TOOLS, "lib/podman"), PATH: `${BIN}:${process.env.PATH}` };
const POLICY = `--signature-policy=${join(TOOLS, "etc/containers/policy.json")}`;
const ISOLATION = "--isolation=chroot";
/** buildah's defaults are above what a process in a sandbox may ask for. */
const LIMITS = ["--ulimit=nofile=4096:4096", "--ulimit=nproc=1024:1024"];

const storage = () => [
  "--storage-driver=vfs",
  `--root=${world.folder}/images`,
  `--runroot=${world.folder}/run`,
];
const buildah = async (...args) => (await run(tool("buildah"), [...storage(), ...args], { env: ENV })).trim();
let config;

/** Node, npm and a shell, with the libraries that they load. */
async function makeBase(): Promise<void> {
  const root = join(world.folder, "base");
  const copy = (from, to = from) => cpSync(from, join(root, to), { recursive: true, dereference: true });
  const inImage = (path) => (path.startsWith(TOOLS) ? join("/usr/local", relative(TOOLS, path)) : path);
  const programs = [tool("node"), "/bin/sh", "/bin/mkdir", "/bin/chown", "/usr/bin/env"];
  const libraries = (await run("ldd", programs)).match(/\/\S+(?= \(0x)/g);
  // Native modules may load these as well, which the programs above need not.
  const beside = dirname(libraries.find((path) => path.endsWith("/libc.so.6")));
  const more = ["librt.so.1", "libutil.so.1"].map((name) => join(beside, name)).filter(existsSync);
  for (const path of new Set([...programs, ...libraries, ...more])) copy(path, inImage(path));
  copy(join(TOOLS, "lib/node_modules/npm"), "/usr/local/lib/node_modules/npm");
  symlinkSync("../lib/node_modules/npm/bin/npm-cli.js", join(root, "usr/local/bin/npm"));
  for (const folder of ["tmp", "etc", "root"]) mkdirSync(join(root, folder));
  writeFileSync(join(root, "etc/passwd"), "root:x:0:0::/root:/bin/sh\n");

  const env = [`npm_config_registry=${await npmSetting("registry")}`, "npm_config_prefer_offline=true"];
  if (process.env.NODE_EXTRA_CA_CERTS) {
    copy(process.env.NODE_EXTRA_CA_CERTS, "/etc/ca.pem");
    env.push("NODE_EXTRA_CA_CERTS=/etc/ca.pem");
  }
  await buildah("from", POLICY, "--name=base", "scratch");
  await buildah("copy", "base", root, "/");
  await buildah(
    "config",
    ...[...env, "PATH=/usr/local/bin:/usr/bin:/bin"].map((it) => `--env=${it}`),
    "base",
  );
  await buildah("commit", POLICY, "--rm", "base", "localhost/base");
}

const npmSetting = async (name) => (await run(tool("npm"), ["config", "get", name], { env: ENV })).trim();

beforeAll(async () => {
  await makeBase();
  const cache = await npmSetting("cache");
  mkdirSync(cache, { recursive: true });
  await buildah(
    ...["build", POLICY, ISOLATION, ...LIMITS, "--pull-never", "--build-arg=BASE_IMAGE=localhost/base"],
    ...[`--volume=${cache}:/root/.npm`, "--tag=localhost/millrace", "."],
  );
  config = JSON.parse(await buildah("inspect", "--type=image", "localhost/millrace")).OCIv1.config;
  await buildah("from", POLICY, ...LIMITS, "--pull-never", "--name=millrace", "localhost/millrace");
}, 600_000);

// Without root, only buildah can remove the files of other users.
afterAll(async () => {
  await new Daemon(world.folder, "container").stop();
  for (const command of ["rm", "rmi"])
    await attempt(tool("buildah"), [...storage(), command, "--all"], { env: ENV });
});

const inContainer = (...command) => buildah("run", ISOLATION, "millrace", "--", ...command);

test("the image runs as a user by number, who cannot change the program, and has no development dependency", async () => {
  expect(config.User).toBe("65532:65532");
  const look = `
    const fs = require("node:fs");
    const writable = (path) => { try { fs.accessSync(path, fs.constants.W_OK); return true; } catch { return false; } };
    console.log(JSON.stringify({
      uid: process.getuid(),
      files: fs.readdirSync("/app").sort(),
      writable: ["/app", "/app/dist/main.js", process.env.MILLRACE_STATE_DIR].filter(writable),
      packages: fs.globSync("{*,@*/*}/package.json", { cwd: "/app/node_modules" }).map((it) => it.slice(0, -13)),
    }));`;
  const { packages, ...seen } = JSON.parse(await inContainer("node", "--eval", look));
  expect(seen).toEqual({
    uid: 65532,
    files: ["LICENSE", "dist", "node_modules", "package.json"],
    writable: ["/var/lib/millrace"],
  });
  const locked = JSON.parse(readFileSync("package-lock.json", "utf8")).packages;
  expect(packages).toEqual(expect.arrayContaining(Object.keys(manifest.dependencies)));
  expect(packages.filter((name) => locked[`node_modules/${name}`].dev)).toEqual([]);
  expect(await inContainer(...config.Entrypoint, "--version")).toBe(manifest.version);
});

test("started as in a pod, it fills a stateful topic, which takes its WebAssembly and native modules", async () => {
  const account = join(world.folder, "account");
  mkdirSync(account);
  writeFileSync(join(account, "token"), world.kubernetes.token("all"));
  writeFileSync(join(account, "ca.crt"), readFileSync(world.kubernetes.caFile));
  writeFileSync(join(account, "password"), "millrace");
  const mounted = "/var/run/secrets/kubernetes.io/serviceaccount";
  const health = `${HOST}:${await freePort()}`;
  const container = new Daemon(world.folder, "container");
  const args = [
    ...["run", ISOLATION, `--volume=${account}:${mounted}:ro`],
    ...[`--env=KUBERNETES_SERVICE_HOST=${HOST}`, `--env=KUBERNETES_SERVICE_PORT=${world.kubernetes.port}`],
    ...["millrace", "--", ...config.Entrypoint, "all", `--health-address=${health}`],
    ...[`--installation=${world.installation}`, `--topic-prefix=${world.prefix}`],
    ...[`--kafka-bootstrap=${world.kafka.saslBootstrap}`, "--kafka-sasl-mechanism=PLAIN"],
    ...["--kafka-username=millrace", `--kafka-password-file=${mounted}/password`],
  ];
  container.start(tool("buildah"), [...storage(), ...args], ENV);
  const isUp = () =>
    fetch(`http://${health}/readyz`).then(
      ({ ok }) => ok,
      () => false,
    );
  await container.ready(async () => expect(await isUp()).toBe(true));

  await world.kube.applyReady(
    namespace("image", { ingest: { enabled: false }, topics: [{ name: "calls", partitions: 1 }] }),
    materializedTopic("once", {
      namespace: "image",
      query: "SELECT id FROM calls",
      deduplicate: { by: ["id"], within: "1h" },
    }),
  );
  await world.kafka.produce(world.topic("image", "calls"), '{"id":1}', '{"id":1}', '{"id":2}');
  expect((await world.kafka.values(world.topic("image", "once"), 2)).sort()).toEqual([
    '{"id":1}',
    '{"id":2}',
  ]);
  const stores = 'console.log(require("node:fs").globSync("/var/lib/millrace/**/*.mdb").length)';
  await expect.poll(async () => Number(await inContainer("node", "--eval", stores))).toBeGreaterThan(0);

  await container.stop();
  await expect.poll(isUp).toBe(false);
});
