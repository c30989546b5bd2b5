import { generateKeyPairSync, randomUUID } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Daemon } from "./daemon.ts";
import { HOST, rememberedPorts } from "./ports.ts";
import { run, tool } from "./tools.ts";

/** The Kubernetes namespace that Millrace runs in. */
export const HOME = "millrace";

/** `admin` is a cluster administrator. The others have the rights in rbac.yaml. */
const GROUPS = {
  admin: "system:masters",
  operator: "millrace-operator",
  worker: "millrace-worker",
  gateway: "millrace-gateway",
  all: "millrace-operator,millrace-worker,millrace-gateway",
};

/** Collecting garbage is much of what the API server does as it starts. */
const RARE_COLLECTIONS = { GOGC: "300" };

export type KubeUser = keyof typeof GROUPS;

/** etcd and a real API server on loopback, with Millrace's CRDs. There is no kubelet. */
export class LocalKubernetes {
  readonly etcd: Daemon;
  readonly apiServer: Daemon;
  readonly controllers: Daemon;
  readonly #folder: string;
  port = 0;
  etcdUrl = "";

  constructor(folder: string) {
    this.#folder = folder;
    this.etcd = new Daemon(folder, "etcd");
    this.apiServer = new Daemon(folder, "kube-apiserver");
    this.controllers = new Daemon(folder, "kube-controller-manager");
  }

  get caFile(): string {
    return this.#path("certs/apiserver.crt");
  }

  kubeconfig(user: KubeUser = "admin"): string {
    return this.#path(`${user}.kubeconfig`);
  }

  token(user: KubeUser = "admin"): string {
    return JSON.parse(readFileSync(this.kubeconfig(user), "utf8")).users[0].user.token;
  }

  kubectlArgs(args: string[]): string[] {
    return ["--kubeconfig", this.kubeconfig(), "--cache-dir", this.#path("kubectl-cache"), ...args];
  }

  kubectl(args: string[], input?: string): Promise<string> {
    return run(tool("kubectl"), this.kubectlArgs(args), { input });
  }

  /** Starts whatever is not running. A bare cluster has nothing of Millrace's. */
  async start({ bare = false } = {}): Promise<this> {
    const ports = await rememberedPorts(this.#path("kubernetes-ports.json"), ["etcd", "peer", "api"]);
    const [etcd, peer] = [`http://${HOST}:${ports.etcd}`, `http://${HOST}:${ports.peer}`];
    this.port = ports.api;
    this.etcdUrl = etcd;
    if (!existsSync(this.#path("tokens.csv"))) this.#writeCredentials();

    this.etcd.start(tool("etcd"), [
      ...[
        `--data-dir=${this.#path("etcd-data")}`,
        `--listen-client-urls=${etcd}`,
        `--advertise-client-urls=${etcd}`,
      ],
      ...[
        `--listen-peer-urls=${peer}`,
        `--initial-advertise-peer-urls=${peer}`,
        `--initial-cluster=default=${peer}`,
      ],
    ]);
    const key = this.#path("service-account.key");
    this.apiServer.start(
      tool("kube-apiserver"),
      [
        ...[
          `--etcd-servers=${etcd}`,
          `--bind-address=${HOST}`,
          `--advertise-address=${HOST}`,
          `--secure-port=${this.port}`,
        ],
        ...[
          "--endpoint-reconciler-type=none",
          `--cert-dir=${this.#path("certs")}`,
          "--service-cluster-ip-range=10.0.0.0/24",
        ],
        ...[
          `--service-account-key-file=${key}`,
          `--service-account-signing-key-file=${key}`,
          `--service-account-issuer=https://${HOST}`,
        ],
        ...[`--token-auth-file=${this.#path("tokens.csv")}`, "--authorization-mode=RBAC"],
      ],
      RARE_COLLECTIONS,
    );
    await this.apiServer.ready(() => this.kubectl(["get", "--raw", "/readyz"]));
    if (bare) return this;
    await this.kubectl(["apply", "--server-side", "-f", "crds", "-f", "test/stack/rbac.yaml"]);
    await this.apiServer.ready(() => this.kubectl(["get", "kns,mt,msub"]));
    return this;
  }

  /** Adds the controllers that collect garbage and finish the deletion of a Kubernetes namespace. */
  startControllers(...more: string[]): void {
    this.controllers.start(tool("kube-controller-manager"), [
      ...[`--kubeconfig=${this.kubeconfig()}`, "--secure-port=0", "--leader-elect=false"],
      `--controllers=${["namespace", "garbagecollector", "serviceaccount", ...more].join()}`,
    ]);
  }

  /** A user's kubeconfig with another port, such as a proxy's. */
  kubeconfigVia(user: KubeUser, port: number): string {
    const path = this.#path(`${user}-${port}.kubeconfig`);
    writeFileSync(
      path,
      readFileSync(this.kubeconfig(user), "utf8").replace(`${HOST}:${this.port}`, `${HOST}:${port}`),
    );
    return path;
  }

  #path(name: string): string {
    return join(this.#folder, name);
  }

  #writeCredentials(): void {
    const secret = { mode: 0o600 };
    const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
    writeFileSync(
      this.#path("service-account.key"),
      privateKey.export({ type: "pkcs1", format: "pem" }),
      secret,
    );
    const cluster = {
      server: `https://${HOST}:${this.port}`,
      "certificate-authority": this.caFile,
    };
    const lines = Object.entries(GROUPS).map(([user, groups]) => {
      const token = randomUUID();
      const config = {
        apiVersion: "v1",
        kind: "Config",
        clusters: [{ name: "local", cluster }],
        users: [{ name: user, user: { token } }],
        contexts: [{ name: "local", context: { cluster: "local", user, namespace: HOME } }],
        "current-context": "local",
      };
      writeFileSync(this.kubeconfig(user as KubeUser), JSON.stringify(config), secret);
      return `${token},${user},${user},"${groups}"\n`;
    });
    writeFileSync(this.#path("tokens.csv"), lines.join(""), secret);
  }
}
