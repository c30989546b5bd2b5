import { randomBytes } from "node:crypto";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { erase } from "../stack/daemon.ts";
import { LocalKafka, type KafkaOptions } from "../stack/kafka.ts";
import { LocalKubernetes } from "../stack/kubernetes.ts";
import { MillraceProcess, saslLogin, type Flags } from "../stack/millrace.ts";
import { drain } from "./drain.ts";
import { KafkaClients } from "./kafka-clients.ts";
import { eventually, KubeApi } from "./kube-api.ts";
import { namespace, subscription, type Manifest } from "./resources.ts";
import { borrowKubernetes } from "./shared-kubernetes.ts";

export interface WorldOptions {
  /** A Kafka of its own, rather than the shared one. */
  kafka?: KafkaOptions;
  flags?: Flags;
  /** Of its topics, on a Kafka of its own. */
  prefix?: string;
  /** An API server without the CRDs and the roles' rights, for the chart to install. */
  bare?: boolean;
}

/** An API server, a Kafka, and an installation with names of its own there. */
export class World {
  readonly installation = `t${randomBytes(3).toString("hex")}`;
  prefix = `${this.installation}_`;
  folder: string;
  kubernetes: LocalKubernetes;
  ownKafka: LocalKafka;
  kube: KubeApi;
  kafka: KafkaClients;
  readonly processes = new Map<string, MillraceProcess>();
  #flags: Flags;
  #witnesses = 0;

  /** With a `slot`, it takes over the API server of the last world in that slot, and ends that world. */
  async start(
    shared: { folder: string; admin?: string; sasl?: string; slot?: string },
    { kafka, flags, bare, prefix = this.prefix }: WorldOptions,
  ): Promise<this> {
    this.prefix = prefix;
    this.folder = join(shared.folder, this.installation);
    mkdirSync(this.folder, { recursive: true });
    [this.kubernetes, this.ownKafka] = await Promise.all([
      shared.slot === undefined || bare
        ? new LocalKubernetes(this.folder).start({ bare })
        : borrowKubernetes(join(shared.folder, `slot-${shared.slot}`), this.folder),
      kafka && new LocalKafka(this.folder, kafka).start(),
    ]);
    this.kube = new KubeApi(this.kubernetes.kubeconfig());
    this.kafka = new KafkaClients(
      this.ownKafka?.bootstrap() ?? shared.admin,
      this.ownKafka?.bootstrap("SASL") ?? shared.sasl,
      (topic) => this.drain(topic),
    );
    this.#flags = flags;
    return this;
  }

  async stop(): Promise<void> {
    await Promise.all([erase(this.folder), this.kubernetes?.controllers.stop("SIGKILL")]);
  }

  login(user: string): Flags {
    return saslLogin(this.folder, this.kafka.saslBootstrap, user);
  }

  /** Starts a role, with the least rights in Kubernetes and in Kafka. */
  async launch(
    role: "all" | "operator" | "worker" | "gateway",
    name: string = role,
    flags: Flags = {},
    nodeArgs: string[] = [],
    program?: string,
  ): Promise<MillraceProcess> {
    const running = new MillraceProcess(this.folder, name);
    const plays = (part: typeof role) => role === part || role === "all";
    await running.launch(
      role,
      {
        ...this.login("millrace"),
        kubeconfig: this.kubernetes.kubeconfig(role),
        installation: this.installation,
        ...(plays("operator") && { "topic-prefix": this.prefix, "status-interval": "300ms", ...this.#flags }),
        ...(plays("worker") && { "session-timeout": "6s", "state-dir": join(this.folder, `${name}-state`) }),
        ...(role === "gateway" &&
          program === undefined && { "state-dir": join(this.folder, `${name}-state`) }),
        ...(role === "gateway" && (await running.gatewayFlags())),
        ...flags,
      },
      nodeArgs,
      program,
    );
    this.processes.set(name, running);
    return running;
  }

  /** The Kafka name of a Namespace's topic. */
  topic(namespace: string, name: string): string {
    return `${this.prefix}${namespace}_${name}`;
  }

  internal(name: string): string {
    return `_millrace.${this.installation}.${name}`;
  }

  /** A Namespace with a topic `in`, and a Subscription to it that fills `out`. Neither is applied yet. */
  pair(name: string, spec: Record<string, unknown> = {}, source: object = {}) {
    const topic = { name: "out", ...(spec.topic as object) };
    return {
      ns: namespace(name, { ingest: { enabled: false }, topics: [{ name: "in", partitions: 1, ...source }] }),
      sub: subscription(name, { namespace: name, source: { topic: "in" }, ...spec, topic }),
      input: this.topic(name, "in"),
      output: this.topic(name, "out"),
      dead: this.topic(name, "dead_letters"),
    };
  }

  async pipeline(...args: Parameters<World["pair"]>) {
    const pair = this.pair(...args);
    await this.kube.applyReady(pair.ns, pair.sub);
    return pair;
  }

  /** Waits until the topic has all that its running pipelines will make of their input so far. */
  drain(topic: string): Promise<void> {
    return drain(this.kube, this.kafka, topic);
  }

  /**
   * Waits until a pipeline that is declared only now has delivered a record. One that should be stopped, and is not, has
   * had longer for its own. Call it before a check that nothing came.
   */
  async untilWitnessDelivers(): Promise<void> {
    const { input, output } = await this.pipeline(`witness${++this.#witnesses}`);
    await this.kafka.produce(input, "marker");
    await this.kafka.atLeast(output, 1);
  }

  /** Waits until the status shows these figures. */
  untilStatus(manifest: Manifest, figures: object) {
    return eventually(async () => {
      const { status } = await this.kube.get(manifest);
      if (Object.entries(figures).every(([name, value]) => status[name] === value)) return status;
      throw new Error(`Expected ${JSON.stringify(figures)} in ${JSON.stringify(status)}`);
    });
  }

  get #operator(): MillraceProcess {
    return this.processes.get("all") ?? this.processes.get("operator");
  }

  /** Freezes the operator meanwhile. Any change of a figure makes it look at Kafka, and undo what it finds there. */
  async behindTheOperator(action: () => Promise<void>): Promise<void> {
    this.#operator.signal("SIGSTOP");
    await action().finally(() => this.#operator.signal("SIGCONT"));
  }

  /** Puts a new topic under the name, before the operator can. */
  remakeTopic(topic: string): Promise<void> {
    return this.behindTheOperator(async () => {
      await this.kafka.deleteTopic(topic);
      await this.kafka.createTopic(topic);
    });
  }

  /** Waits for this many more passes over every resource. */
  async resyncs(count: number, operator = this.#operator): Promise<void> {
    const target = (await operator.metric("millrace_resyncs_total")) + count + 1;
    await eventually(async () => {
      if ((await operator.metric("millrace_resyncs_total")) < target) throw new Error("Too few resyncs.");
    });
  }
}
