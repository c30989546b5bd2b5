/** Whatever a test file leaves behind, the next in its slot finds a cluster as if just started. */
import { join } from "node:path";
import { afterAll, expect, inject, test } from "vitest";
import { erase } from "../stack/daemon.ts";
import { World } from "../support/world.ts";

const slot = "under-test";
/** Nobody stops the one before, as when its file is killed. */
const nextWorld = () => new World().start({ ...inject("shared"), slot }, {});
const KINDS = "millrace,configmaps,events,leases,namespaces,clusterroles";
const contentsOf = async ({ kubernetes }: World) =>
  (await kubernetes.kubectl(["get", KINDS, "-o", "name"])) +
  (await kubernetes.kubectl(["get", "roles", "-o", "jsonpath={.items[*].rules}"]));

afterAll(() => erase(join(inject("shared").folder, `slot-${slot}`)));

test("processes, resources with finalizers, changed rights and a frozen server are all undone", async () => {
  const first = await nextWorld();
  const [fresh, { pid }] = [await contentsOf(first), first.kubernetes.apiServer];
  const millrace = await first.launch("all");
  await first.pipeline("left");
  await first.kube.addKubernetesNamespaces("left");
  await first.kubernetes.kubectl(["create", "clusterrole", "left", "--verb=get", "--resource=pods"]);
  await first.kubernetes.kubectl(["patch", "role", "millrace-operator", "-p", '{"rules":[]}']);
  await first.kubernetes.kubectl(["delete", "role", "millrace-worker"]);
  first.kubernetes.startControllers();
  first.kubernetes.apiServer.signal("SIGSTOP");

  const second = await nextWorld();
  expect([millrace.pid, first.kubernetes.controllers.pid]).toEqual([undefined, undefined]);
  expect([await contentsOf(second), second.kubernetes.apiServer.pid]).toEqual([fresh, pid]);
  await second.launch("all");
  await second.pipeline("left");
});

test.each([
  ["is dead", ({ kubernetes }: World) => kubernetes.apiServer.stop("SIGKILL")],
  [
    "lacks a CRD",
    ({ kubernetes }: World) => kubernetes.kubectl(["delete", "crd", "subscriptions.millrace.dev"]),
  ],
])("a server that %s is replaced", async (_, harm) => {
  const first = await nextWorld();
  const { pid } = first.kubernetes.etcd;
  await harm(first);
  const { kubernetes } = await nextWorld();
  expect(kubernetes.etcd.pid).not.toBe(pid);
  expect(await kubernetes.kubectl(["get", "msub"])).toBe("");
});
