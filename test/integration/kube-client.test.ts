/** The client of the API server, against a real one. */
import { readFileSync, writeFileSync } from "node:fs";
import { request } from "node:https";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { NAMESPACE } from "../../operator/api/kinds.ts";
import { Kube } from "../../operator/kube/client.ts";
import { chooseCluster } from "../../operator/kube/kubeconfig.ts";
import { Resources } from "../../operator/kube/resources.ts";
import { Proxy } from "../support/proxy.ts";
import { namespace } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const FLOW_CONTROL = "/apis/flowcontrol.apiserver.k8s.io/v1";
const WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
const CONFIG_MAPS = "/api/v1/namespaces/millrace/configmaps";

const world = useWorld([]);
const kubeOf = (user) => new Kube(world.kubernetes.kubeconfig(user));

test.concurrent(
  "a quiet watch stays open, while one whose connection has died silently fails",
  async ({ onTestFinished }) => {
    const [proxy, stop] = [await new Proxy().start(world.kubernetes.port), new AbortController()];
    onTestFinished(() => (stop.abort(), proxy.stop()));
    const { resourceVersion } = (await world.kube.call("GET", CONFIG_MAPS)).metadata;
    const watch = (kube: Kube) => {
      const seen = [];
      const ended = kube.watch(CONFIG_MAPS, { resourceVersion }, stop.signal, ({ object }) =>
        seen.push(object.metadata.name),
      );
      return {
        seen,
        ended: ended.then(
          () => "ended",
          (error) => error.message,
        ),
      };
    };
    const quiet = watch(kubeOf("admin"));
    const dead = watch(new Kube(world.kubernetes.kubeconfigVia("admin", proxy.port)));
    await world.kube.call("POST", CONFIG_MAPS, { metadata: { name: "before" } });
    await vi.waitUntil(() => quiet.seen.includes("before") && dead.seen.includes("before"), 60_000);

    proxy.silence();
    expect(await dead.ended).toBe("The API server does not answer");
    await world.kube.call("POST", CONFIG_MAPS, { metadata: { name: "after" } });
    await vi.waitUntil(() => quiet.seen.includes("after"), 60_000);
    expect(await Promise.race([quiet.ended, sleep(0, "open")])).toBe("open");
    stop.abort();
    expect(await quiet.ended).toBe("ended");
  },
);

test.concurrent(
  "a status that the API server refuses is an error, and one for a namesake that has gone is not",
  async () => {
    const [resources, manifest] = [new Resources(kubeOf("operator"), NAMESPACE), namespace("status")];
    await world.kube.apply(manifest);
    const first = await world.kube.get(manifest);
    await expect(resources.setStatus(first, { observedGeneration: "one" })).rejects.toMatchObject({
      status: 422,
      message: expect.stringContaining("observedGeneration"),
    });
    await world.kube.startDeleting(manifest);
    expect(await resources.setStatus(first, { observedGeneration: 1 })).toBeUndefined();
    await world.kube.apply(manifest);
    expect(await resources.setStatus(first, { observedGeneration: 1 })).toBeUndefined();
    expect((await world.kube.get(manifest)).status?.observedGeneration).not.toBe(1);
  },
);

test.concurrent(
  "a request that is put off with a 429 is sent again, and no sooner than Retry-After says",
  async ({ onTestFinished }) => {
    const metadata = { name: "jail" };
    const limited = {
      nominalConcurrencyShares: 0,
      borrowingLimitPercent: 0,
      limitResponse: { type: "Reject" },
    };
    await world.kube.call("POST", `${FLOW_CONTROL}/prioritylevelconfigurations`, {
      metadata,
      spec: { type: "Limited", limited },
    });
    const subjects = [{ kind: "User", user: { name: "worker" } }];
    const resourceRules = [
      { verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true },
    ];
    await world.kube.call("POST", `${FLOW_CONTROL}/flowschemas`, {
      metadata,
      spec: {
        priorityLevelConfiguration: metadata,
        matchingPrecedence: 2,
        rules: [{ subjects, resourceRules }],
      },
    });
    const rejections = async () =>
      Number(
        /^apiserver_flowcontrol_rejected_requests_total.*"jail".* (\d+)$/m.exec(
          await world.kube.call("GET", "/metrics"),
        )?.[1] ?? 0,
      );

    // A level without seats still serves one request at a time, so one that never ends its body takes that place.
    const { server, "certificate-authority": ca } = JSON.parse(
      readFileSync(world.kubernetes.kubeconfig(), "utf8"),
    ).clusters[0].cluster;
    const headers = {
      authorization: `Bearer ${world.kubernetes.token("worker")}`,
      "content-type": "application/json",
    };
    const unending = [];
    onTestFinished(() => unending.forEach((it) => it.destroy()));
    const isFull = async () => {
      if ((await rejections()) > 0) return true;
      const options = { method: "POST", headers, ca: readFileSync(ca), agent: false };
      const one = request(server + WHO_AM_I, options).on("error", () => undefined);
      unending.push(one);
      one.write("{");
      return false;
    };
    await vi.waitUntil(isFull, { timeout: 60_000, interval: 300 });

    const [before, sentAt] = [await rejections(), performance.now()];
    const asking = kubeOf("worker").request("GET", CONFIG_MAPS);
    await Promise.race([asking, vi.waitUntil(async () => (await rejections()) > before, 60_000)]);
    await world.kube.call("DELETE", `${FLOW_CONTROL}/flowschemas/jail`);
    expect(await asking).toMatchObject({ kind: "ConfigMapList" });
    expect(performance.now() - sentAt).toBeGreaterThan(1000);
  },
);

test("a kubeconfig's tokenFile is read from beside it, for each request, however the kubeconfig is found", async () => {
  const [kubeconfig, tokenFile] = [join(world.folder, "by-file.kubeconfig"), join(world.folder, "token")];
  const written = JSON.parse(readFileSync(world.kubernetes.kubeconfig("worker"), "utf8"));
  written.users[0].user = { tokenFile: "token" };
  writeFileSync(kubeconfig, JSON.stringify(written));
  vi.stubEnv("KUBECONFIG", kubeconfig);
  onTestFinished(() => void vi.unstubAllEnvs());
  const kubes = [new Kube(kubeconfig), new Kube(), new Kube(chooseCluster(undefined, undefined).config)];
  const names = () =>
    Promise.all(
      kubes.map((kube) =>
        kube.request("POST", WHO_AM_I, { body: {} }).then(
          ({ status }) => status.userInfo.username,
          (error) => error.message,
        ),
      ),
    );

  expect(await names()).toEqual(
    Array(3).fill(expect.stringContaining(`tokenFile ${tokenFile} (ENOENT); put a token there`)),
  );
  for (const user of ["worker", "gateway"] as const) {
    writeFileSync(tokenFile, `${world.kubernetes.token(user)}\n`);
    expect(await names()).toEqual([user, user, user]);
  }
  writeFileSync(tokenFile, "two\nsecrets");
  expect(await names()).toEqual(Array(3).fill(expect.stringContaining("(it does not hold one token)")));
});
