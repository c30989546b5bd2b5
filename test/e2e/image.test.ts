/** Builds the Dockerfile with buildah, and runs the image with runc. No registry is needed: the base is made of local files. */
import {
  chmodSync,
  cpSync,
  globSync,
  existsSync,
  mkdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join, relative } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { Daemon } from "../stack/daemon.ts";
import { freePort, HOST } from "../stack/ports.ts";
import { attempt, BIN, run, tool } from "../stack/tools.ts";
import { find, render } from "../support/chart.ts";
import { writeBundle } from "../support/container.ts";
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
/** Without root, runc needs the user namespace that buildah keeps the files in. */
const runcLine = (...args): [string, string[]] => {
  const [program, ...before] = [
    ...(process.getuid() === 0 ? [] : [tool("buildah"), ...storage(), "unshare", "--"]),
    tool("runc"),
  ];
  return [program, [...before, `--root=${world.folder}/runc`, ...args]];
};
const runc = (...args) => attempt(...runcLine(...args), { env: ENV });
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
  await runc("delete", "--force", world.installation);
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

test("in the chart's pod, it fills a stateful topic, which takes its WebAssembly and native modules", async () => {
  const volume = (name, files = {}) => {
    const folder = join(world.folder, name);
    mkdirSync(folder);
    chmodSync(folder, 0o777);
    for (const [file, content] of Object.entries(files)) writeFileSync(join(folder, file), content as string);
    return folder;
  };
  const volumes = {
    state: volume("state"),
    "kafka-login": volume("login", { password: "millrace" }),
    account: volume("account", {
      token: world.kubernetes.token("all"),
      "ca.crt": readFileSync(world.kubernetes.caFile),
    }),
  };
  const health = `${HOST}:${await freePort()}`;
  const manifests = await render({
    ...{ installation: world.installation, topicPrefix: world.prefix, allInOne: { enabled: true } },
    kafka: { bootstrap: world.kafka.saslBootstrap, login: { mechanism: "PLAIN", secretName: "millrace" } },
  });
  const pod = find(manifests, "Deployment").spec.template.spec;
  pod.containers[0].volumeMounts.push({
    name: "account",
    mountPath: "/var/run/secrets/kubernetes.io/serviceaccount",
    readOnly: true,
  });
  const bundle = join(world.folder, "bundle");
  writeBundle(bundle, await buildah("mount", "millrace"), config, pod, volumes, [
    ...[`KUBERNETES_SERVICE_HOST=${HOST}`, `KUBERNETES_SERVICE_PORT=${world.kubernetes.port}`],
    ...[`MILLRACE_HEALTH_ADDRESS=${health}`, `MILLRACE_HTTP_ADDRESS=${HOST}:${await freePort()}`],
  ]);
  const container = new Daemon(world.folder, "container");
  container.start(...runcLine("run", `--bundle=${bundle}`, world.installation), ENV);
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
  await expect.poll(() => globSync(`${volumes.state}/**/*.mdb`).length).toBeGreaterThan(0);

  const { pid } = JSON.parse((await runc("state", world.installation)).stdout);
  const seen = (file) => readFileSync(`/proc/${pid}/${file}`, "utf8");
  expect(seen("status")).toMatch(/^CapBnd:\s+0+$[^]*^NoNewPrivs:\s+1$/m);
  expect(seen("mounts")).toMatch(/^\S+ \/ \S+ ro\b/m);
  expect((await runc("exec", world.installation, "node", "--print", "process.getuid()")).stdout).toBe(
    "65532\n",
  );

  await runc("kill", world.installation, "TERM");
  expect(await container.exited).toBe(0);
  await expect.poll(isUp).toBe(false);
});
