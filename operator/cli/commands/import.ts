/** `millrace import`: the Namespace that adopts what is there already. */
import { stringify } from "yaml";
import { adoptionOf } from "../import/adoption.ts";
import { inventoryOfCluster } from "../import/from-cluster.ts";
import { inventoryOfFiles } from "../import/from-strimzi.ts";
import { kafkaSettingsOf } from "../records/kafka-access.ts";
import { complain, oneLine, print, printJson } from "../terminal.ts";

export interface ImportOptions {
  output: "yaml" | "json";
  name: string;
  prefix?: string;
  recursive?: boolean;
}

export async function importTopics(paths: string[], options: ImportOptions): Promise<void> {
  const { name, prefix = "", recursive = false } = options;
  if (paths.length === 0 && options.prefix === undefined)
    throw new Error(
      `Give Strimzi's files, or the --prefix of a live cluster's topics; --prefix "" takes all.`,
    );
  const inventory = await (paths.length > 0
    ? inventoryOfFiles(paths, recursive)
    : inventoryOfCluster(kafkaSettingsOf(options), prefix));
  const { namespaces, leftOut } = adoptionOf(inventory, name, prefix);
  if (options.output === "json") await printJson({ apiVersion: "v1", kind: "List", items: namespaces });
  // kubectl reads YAML 1.1, where a topic called `no` needs quotes.
  else
    await print([
      namespaces
        .map((it) => stringify(it, { version: "1.1", aliasDuplicateObjects: false }))
        .join("---\n")
        .trimEnd(),
    ]);
  for (const what of leftOut) complain(oneLine(`Not carried over: ${what}`));
}
