/**
 * An API server for test files that run one after another. Files that run at once cannot share one, since an operator
 * watches every Kubernetes namespace.
 */
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { erase } from "../stack/daemon.ts";
import { LocalKubernetes } from "../stack/kubernetes.ts";
import { restoreSnapshot, saveSnapshot } from "./etcd-snapshot.ts";

/**
 * The API server in `folder`, as if just started, for the world in `borrower`. The cleaning is done here and not when
 * a file ends, because a file that is killed runs no hook.
 */
export async function borrowKubernetes(folder: string, borrower: string): Promise<LocalKubernetes> {
  const [borrowerFile, snapshot] = [join(folder, "borrower"), join(folder, "snapshot.json")];
  // An operator that is still running would write into the next file's cluster.
  if (existsSync(borrowerFile)) await erase(readFileSync(borrowerFile, "utf8"));

  let kubernetes = new LocalKubernetes(folder);
  if (!existsSync(snapshot) || !(await reset(kubernetes, snapshot).catch(() => false))) {
    await erase(folder);
    mkdirSync(folder);
    kubernetes = await new LocalKubernetes(folder).start();
    await saveSnapshot(kubernetes.etcdUrl, snapshot);
  }
  writeFileSync(borrowerFile, borrower);
  return kubernetes;
}

/** False if only a new server will do. */
async function reset(kubernetes: LocalKubernetes, snapshot: string): Promise<boolean> {
  await kubernetes.controllers.stop("SIGKILL");
  for (const daemon of [kubernetes.etcd, kubernetes.apiServer]) {
    if (daemon.pid === undefined) return false;
    daemon.signal("SIGCONT");
  }
  await kubernetes.start({ bare: true });
  if (!(await restoreSnapshot(kubernetes.etcdUrl, snapshot))) return false;
  // A list waits until the server's cache of that kind has caught up with etcd.
  const kinds = "kns,mt,msub,configmaps,namespaces,roles,rolebindings,clusterroles,clusterrolebindings";
  await kubernetes.kubectl(["get", kinds, "--all-namespaces", "--chunk-size=0", "--output=name"]);
  return true;
}
