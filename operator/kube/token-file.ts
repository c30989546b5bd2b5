/** A kubeconfig's `tokenFile`, which the library leaves out. */
import { readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { loadYaml, type KubeConfig, type User } from "@kubernetes/client-node";

interface Written {
  users?: { name: string; user?: { tokenFile?: unknown } | null }[] | null;
}

/** Its message names the file, and never quotes it. */
export class UnreadableToken extends Error {}

const tokenFiles = new WeakMap<User, string>();

/** Call it once `config` has loaded `file`. */
export function noteTokenFiles(config: KubeConfig, file: string): void {
  const { users } = loadYaml<Written>(readFileSync(file, "utf8"));
  for (const { name, user: written } of Array.isArray(users) ? users : []) {
    const [user, path] = [config.getUser(name), written?.tokenFile];
    if (user && path && typeof path === "string") tokenFiles.set(user, resolve(dirname(file), path));
  }
}

/** It is read for each request, since it is rotated. A `token` beside it stands in while it cannot be read. */
export function tokenInFile(user: User | null): string | undefined {
  const file = user && tokenFiles.get(user);
  if (!file) return undefined;
  let fault = "it does not hold one token";
  try {
    const token = readFileSync(file, "utf8").trim();
    if (/^[!-~]+$/.test(token)) return token;
  } catch (error) {
    fault = (error as NodeJS.ErrnoException).code ?? "it cannot be opened";
  }
  if (user.token) return undefined;
  throw new UnreadableToken(`Cannot read the kubeconfig's tokenFile ${file} (${fault}); put a token there`);
}
