import { noLeader, type Cluster } from "../kafka/cluster.ts";
import { KafkaError, KafkaErrors } from "../kafka/errors.ts";
import type { Membership } from "../kafka/group.ts";
import { Outbox } from "../kafka/outbox.ts";
import type { Transactor } from "../kafka/transactor.ts";
import type { InternalNames } from "../ledger/internal-names.ts";
import { sameJson } from "../runtime/json.ts";
import type { Log } from "../runtime/log.ts";
import type { Clock } from "../runtime/time.ts";
import type { Parsed } from "../sql/parse.ts";
import { checkpointRecord, type CheckpointTable, type Setback } from "../stream/checkpoint.ts";
import { PipelineError } from "../stream/runner.ts";
import { Pump, type Saved } from "./pump.ts";
import { Roster } from "./roster.ts";
import { setbackOf, type SetAside } from "./setbacks.ts";
import { firstCheckpoint, WorkerTask, type Share } from "./task.ts";

export interface ShiftDeps {
  cluster: Cluster;
  names: InternalNames;
  log: Log;
  clock: Clock;
  transactor: Transactor;
  membership: Membership;
  /** Read to its end since `membership` began, and since the last failure. */
  checkpoints: CheckpointTable;
  setAside: SetAside;
  onStarted: (tasks: WorkerTask[]) => void;
  onFetched: (bytes: number) => void;
  onCommitted: (saved: Saved[]) => void;
}

/** These come in a partition's reply, and are the transaction's fault rather than the topic's. */
const TRANSACTION_FAULT = /PRODUCER|TRANSACTION|TXN|COORDINATOR|SEQUENCE/;

/** A shift that failed may have left a transaction open. `isolated`: the pipelines at fault are now set aside. */
export interface ShiftFailure {
  error: unknown;
  isolated: boolean;
}

export type ParsedShare = Share & { parsed: Parsed };

/**
 * Runs the assigned tasks from their checkpoints until `signal` aborts, a pipeline that was set aside is due
 * again, or something fails. Nothing in memory outlives a shift, so recovery is the same as a start.
 */
export async function runShift(
  deps: ShiftDeps,
  assigned: ParsedShare[],
  signal: AbortSignal,
): Promise<ShiftFailure | undefined> {
  const { cluster, names, checkpoints, setAside, clock } = deps;
  const shares = assigned.filter((share) => checkpoints.isCurrent(share) && !isHalted(share, checkpoints));
  const topics = shares.flatMap(({ plan }) =>
    [...plan.sources, plan.output, plan.deadLetters].map((it) => it.kafkaName),
  );
  const described = await cluster.describe([...topics, names.checkpoints]);
  const failures = new Map(
    described.flatMap((it) => (it instanceof KafkaError ? [[it.topic, it] as const] : [])),
  );

  const outbox = new Outbox();
  const roster = new Roster(checkpoints, outbox, clock);
  const now = performance.now();
  let retryAt = Infinity;
  for (const share of shares) {
    const obstacle = setAside.of(share, now) ? undefined : obstacleTo(share, cluster, failures);
    if (obstacle !== undefined) putAside(deps, share, obstacle, now);
    const aside = setAside.of(share, now);
    if (aside === undefined && "query" in share.parsed) roster.add(share, share.parsed.query);
    if (aside?.report !== undefined) report(deps, outbox, share, aside.report);
    retryAt = Math.min(retryAt, aside?.until ?? Infinity);
  }

  const retry = new AbortController();
  const timer = retryAt === Infinity ? undefined : setTimeout(() => retry.abort(), retryAt - now + 1);
  try {
    deps.onStarted(roster.tasks);
    const pump = new Pump({ ...deps, checkpointsTopic: names.checkpoints, outbox, roster });
    await pump.run(AbortSignal.any([signal, retry.signal]));
    return undefined;
  } catch (error) {
    const culprits = culpritsOf(error, shares);
    for (const [share, fault] of culprits)
      putAside(deps, share, setbackOf(`Cannot fill ${share.id}`, fault), performance.now());
    return { error, isolated: culprits.size > 0 };
  } finally {
    clearTimeout(timer);
  }
}

function isHalted({ run, revision }: Share, checkpoints: CheckpointTable): boolean {
  return checkpoints
    .of(run)
    .values()
    .some((it) => it.halt !== undefined && it.revision === revision);
}

/** Finding out now spares the neighbours an aborted transaction. */
function obstacleTo(
  share: ParsedShare,
  cluster: Cluster,
  failures: Map<string | undefined, KafkaError>,
): Setback | undefined {
  if ("error" in share.parsed)
    return { reason: "InvalidQuery", message: `A worker refuses the query: ${share.parsed.error}` };
  for (const { kafkaName: topic, id, partitions } of [share.plan.output, share.plan.deadLetters]) {
    const known = cluster.known(topic);
    const offline = Array.from({ length: partitions }).findIndex(
      (_, partition) => !cluster.leaderOf({ topic, partition }),
    );
    let failure = failures.get(topic);
    // Writes go by name, so this is what keeps them out of a topic that has since taken it.
    if (known?.id !== id) failure ??= new KafkaError("UNKNOWN_TOPIC_ID", "It was deleted and made again.");
    if (offline >= 0) failure ??= noLeader({ topic, partition: offline });
    if (failure !== undefined) return setbackOf(`Cannot write to ${topic}`, failure);
  }
  return undefined;
}

/** The pipelines whose fault a failure is, each with its own part of it. */
function culpritsOf(error: unknown, shares: Share[]): Map<Share, unknown> {
  if (error instanceof PipelineError && error.task instanceof WorkerTask)
    return new Map([[error.task.share, error]]);
  const errors = error instanceof KafkaErrors ? error.errors : error instanceof KafkaError ? [error] : [];
  const byTopic = new Map(
    errors.filter(({ code }) => !TRANSACTION_FAULT.test(code)).map((it) => [it.topic, it]),
  );
  return new Map(
    shares.flatMap((share) => {
      const own = byTopic.get(share.plan.output.kafkaName) ?? byTopic.get(share.plan.deadLetters.kafkaName);
      return own ? [[share, own]] : [];
    }),
  );
}

function putAside({ setAside, log }: ShiftDeps, share: Share, setback: Setback, now: number): void {
  setAside.add(share, setback, now);
  log.warn(
    { pipeline: share.id, reason: setback.reason, error: setback.message },
    "Setting a pipeline aside",
  );
}

function report(
  { checkpoints, names, clock }: ShiftDeps,
  outbox: Outbox,
  share: Share,
  trouble: Setback,
): void {
  for (const partition of share.partitions) {
    const saved = checkpoints.of(share.run).get(partition) ?? firstCheckpoint(share, partition);
    const troubled = { ...saved, revision: share.revision, halt: undefined, trouble };
    if (!sameJson(saved, troubled))
      outbox.topic(names.checkpoints).write(0, checkpointRecord(share, partition, troubled, clock()));
  }
}
