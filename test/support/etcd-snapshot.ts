/** Takes a cluster back to an earlier state, in etcd itself, where no finalizer and no missing controller is in the way. */
import { readFileSync, writeFileSync } from "node:fs";

const TIMEOUT_MS = 30_000;
/** etcd's limit. */
const OPERATIONS_PER_TRANSACTION = 128;

/** The API server renews its own Lease. */
const UNTOUCHED = "/registry/leases/kube-system/apiserver-";
/** Nothing tells when the API server has put a change of these into effect. */
const IRREVERSIBLE = /^\/registry\/(apiextensions\.k8s\.io|(mutating|validating)\w+)\//;

async function call(etcd: string, method: string, body: object) {
  const response = await fetch(`${etcd}/v3/kv/${method}`, {
    method: "POST",
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (!response.ok) throw new Error(`etcd refused a ${method}: ${await response.text()}`);
  return response.json() as Promise<{ kvs: { key: string; value: string }[] }>;
}

/** Every object by its key, both in base64. */
async function objectsIn(etcd: string): Promise<Record<string, string>> {
  const { kvs } = await call(etcd, "range", { key: btoa("/registry/"), range_end: btoa("/registry0") });
  const objects = kvs.filter(({ key }) => !atob(key).startsWith(UNTOUCHED));
  return Object.fromEntries(objects.map(({ key, value }) => [key, value]));
}

export async function saveSnapshot(etcd: string, file: string): Promise<void> {
  writeFileSync(file, JSON.stringify(await objectsIn(etcd)));
}

/** False, with nothing done, if a CRD or an admission rule has changed. */
export async function restoreSnapshot(etcd: string, file: string): Promise<boolean> {
  const [saved, present] = [JSON.parse(readFileSync(file, "utf8")), await objectsIn(etcd)];
  const changed = Object.keys({ ...saved, ...present }).filter((key) => saved[key] !== present[key]);
  if (changed.some((key) => IRREVERSIBLE.test(atob(key)))) return false;
  const operations = changed.map((key) =>
    key in saved ? { request_put: { key, value: saved[key] } } : { request_delete_range: { key } },
  );
  while (operations.length > 0)
    await call(etcd, "txn", { success: operations.splice(0, OPERATIONS_PER_TRANSACTION) });
  return true;
}
