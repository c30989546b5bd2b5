/** Remedies for what a broker has lost, or lacks. Each takes a restart of it. */
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import kafkajs from "kafkajs";
import { expect, onTestFinished, test } from "vitest";
import { aclsOf, sharedLoginAcls } from "../stack/rights.ts";
import { inBackground, millrace } from "../support/command-line.ts";
import { condition, edited } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const properties = { "allow.everyone.if.no.acl.found": "true" };
const world = useWorld(["all"], {
  kafka: { authorizer: false, properties },
  flags: { "default-namespace": "false", "resync-interval": "1s" },
});
const { AclResourceTypes: On, AclOperationTypes: Op } = kafkajs;
const messageOf = async (manifest, reason) => condition(await world.kube.until(manifest, reason)).message;

async function restartBroker(meanwhile: () => void) {
  await world.ownKafka.brokers[0].stop();
  meanwhile();
  await world.ownKafka.start();
}

test("a source that has lost its end, and one with a damaged batch", async () => {
  const [cut, damaged] = [await world.pipeline("cut"), await world.pipeline("damaged")];
  await world.kube.applyUntil(edited(damaged.sub, { suspend: true }), "Suspended");
  await world.kafka.produce(damaged.input, "spoilt");
  await world.kafka.produce(damaged.input, "whole");
  await world.kafka.produce(cut.input, "1", "2", "3");
  await world.kafka.received(cut.output, 3);
  const env = { KAFKA_BOOTSTRAP: world.kafka.bootstrap };
  const tail = inBackground(["tail", cut.input, "--follow", "--last", "3"], env);
  onTestFinished(tail.stop);
  await expect.poll(() => tail.stdout).toContain("0:2");

  await restartBroker(() => {
    const files = (topic) => {
      const folder = join(world.folder, "kafka-0-data", `${topic}-0`);
      return readdirSync(folder)
        .filter((it) => it !== "partition.metadata")
        .map((it) => join(folder, it));
    };
    for (const file of files(cut.input)) rmSync(file);
    const segment = files(damaged.input).find((it) => it.endsWith(".log"));
    writeFileSync(segment, readFileSync(segment, "latin1").replace("spoilt", "SPOILT"), "latin1");
  });

  expect(await messageOf(cut.sub, "SourceTruncated")).toContain("already read; raise spec.rebuild");
  expect([await tail.code, tail.stderr]).toEqual([1, expect.stringContaining("run the command again")]);
  await world.kafka.produce(cut.input, "new");
  expect(await millrace(["tail", cut.input], { env })).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("new"),
  });
  await world.kube.applyReady(edited(cut.sub, { rebuild: 1 }));
  expect(await world.kafka.values(cut.output, 1)).toEqual(["new"]);

  expect(await world.kube.applyUntil(damaged.sub, "SourceUnreadable")).toContain(
    "delete the records up to there",
  );
  await world.kafka.deleteRecords(damaged.input, 1);
  expect(await world.kafka.values(damaged.output, 1)).toEqual(["whole"]);
  await world.kube.until(damaged.sub);
});

test("each remedy of WriteProtected leads on, until only Millrace can write", async () => {
  const { sub, input, output } = await world.pipeline("open");
  const expectProtection = (reason, advice) =>
    expect
      .poll(async () => condition(await world.kube.get(sub), "WriteProtected"))
      .toMatchObject({ reason, message: expect.stringContaining(advice) });
  const grant = (user, ...rights) =>
    world.kafka.admin((admin) => admin.createAcls({ acl: aclsOf(user, rights) }));

  await expectProtection("NoAuthorizer", "set authorizer.class.name on the brokers");
  await restartBroker(
    () => (properties["authorizer.class.name"] = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
  );
  await expectProtection("NoAcl", "grant Millrace the rights in the security page");

  await grant("other", [On.CLUSTER, "kafka-cluster", Op.DESCRIBE]);
  await expectProtection("AclsUnreadable", "grant it Describe on the cluster");
  await grant("millrace", [On.CLUSTER, "kafka-cluster", Op.DESCRIBE]);
  await expectProtection("NoAcl", "only then set the operator's --worker-principal");

  const byPrefix = { resourceName: world.prefix, resourcePatternType: kafkajs.ResourcePatternTypes.PREFIXED };
  const acl = sharedLoginAcls("millrace").flatMap((it) =>
    it.resourceName === "*"
      ? [
          { ...it, ...byPrefix },
          { ...it, ...byPrefix, resourceName: "_millrace." },
        ]
      : it,
  );
  await world.kafka.admin((admin) => admin.createAcls({ acl }));
  await world.processes.get("all").stop();
  await world.launch("all", "all", { "worker-principal": "User:millrace" });
  await expectProtection("Protected", output);
  expect((await world.kafka.kcatAs("other", ["-P", "-t", output, "-p", "0"], "x\n")).stderr).toContain(
    "authorization failed",
  );
  await world.kube.applyReady(
    edited(sub, { topic: { name: "out", config: { "retention.ms": 86_400_000 } } }),
  );
  await world.kafka.produce(input, "1");
  expect(await world.kafka.values(output, 1)).toEqual(["1"]);
});
