import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { KubeConfig } from "@kubernetes/client-node";
import { noteTokenFiles } from "./token-file.ts";

export interface Chosen {
  config: KubeConfig;
  /** The context's Kubernetes namespace. */
  namespace: string;
  server: string;
}

const listed = (): string[] =>
  (process.env.KUBECONFIG || join(homedir(), ".kube", "config")).split(delimiter);

/** The given file, or else those of the environment that exist. */
export const kubeconfigFiles = (kubeconfig: string | undefined): string[] =>
  kubeconfig === undefined ? listed().filter((file) => existsSync(file)) : [kubeconfig];

/**
 * Chooses a cluster as kubectl does. The library's own way fails on a file of KUBECONFIG that is absent or
 * repeats a name, lets the last file choose the context, and with no file at all tries localhost.
 */
export function chooseCluster(kubeconfig: string | undefined, context: string | undefined): Chosen {
  const parts = kubeconfigFiles(kubeconfig).map(load);
  const config = new KubeConfig();
  if (parts.length > 0) {
    // A name is looked up from the front, so the first file wins.
    config.loadFromOptions({
      clusters: parts.flatMap((it) => it.clusters),
      users: parts.flatMap((it) => it.users),
      contexts: parts.flatMap((it) => it.contexts),
      currentContext: parts.map((it) => it.currentContext).find(Boolean) ?? "",
    });
  } else if (process.env.KUBERNETES_SERVICE_HOST) config.loadFromCluster();
  else
    throw new Error(
      `There is no kubeconfig at ${listed().join(" or ")}; set KUBECONFIG, or give --kubeconfig.`,
    );

  if (context !== undefined) config.setCurrentContext(context);
  const [current, cluster] = [config.getContextObject(config.currentContext), config.getCurrentCluster()];
  if (current && cluster)
    return { config, namespace: current.namespace || "default", server: cluster.server };
  const names = [...new Set(config.contexts.map(({ name }) => name))].join(", ") || "none";
  const fact = config.currentContext
    ? `no context ${config.currentContext} with a cluster`
    : "no current context";
  throw new Error(`The kubeconfig has ${fact}; give one of its contexts (${names}) in --context.`);
}

function load(file: string): KubeConfig {
  const config = new KubeConfig();
  try {
    config.loadFromFile(file);
    noteTokenFiles(config, file);
  } catch (error) {
    // A YAML error goes on to quote the file, which holds secrets.
    const [fault] = (error as Error).message.split("\n");
    // eslint-disable-next-line preserve-caught-error
    throw new Error(`Cannot read the kubeconfig ${file}: ${fault ?? ""}`);
  }
  return config;
}
