import { spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { inject } from "vitest";
import { PROGRAM } from "../stack/millrace.ts";
import { attempt, type RunOptions } from "../stack/tools.ts";

/** No test may reach the cluster or the Kafka of whoever runs it. */
const ALONE = {
  KUBECONFIG: "/nonexistent",
  KUBERNETES_SERVICE_HOST: "",
  KAFKA_BOOTSTRAP: "",
  SCHEMA_REGISTRY_URL: "",
};

/** What could drive a terminal. */
// eslint-disable-next-line no-control-regex
export const CONTROL = /[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]/;

export const millrace = (args: string[], options: RunOptions = {}) =>
  attempt(process.execPath, [PROGRAM, ...args], { ...options, env: { ...ALONE, ...options.env } });

/** Runs a shell script in which "$@" is `millrace` and these arguments. */
export const inShell = (script: string, args: string[], options: RunOptions = {}) =>
  attempt("bash", ["-o", "pipefail", "-c", script, "-", process.execPath, PROGRAM, ...args], {
    ...options,
    env: { ...ALONE, ...options.env },
  });

/** Starts a command that does not end by itself, and gathers what it prints. */
export function inBackground(args: string[], env: Record<string, string>) {
  const child = spawn(process.execPath, [PROGRAM, ...args], { env: { ...process.env, ...ALONE, ...env } });
  const running = {
    stdout: "",
    stderr: "",
    stop: () => void child.kill(),
    code: new Promise((resolve) => child.on("close", resolve)),
  };
  for (const name of ["stdout", "stderr"] as const)
    child[name].on("data", (chunk) => (running[name] += chunk));
  return running;
}

/** A new folder with these files in it. */
export function folderWith(files: Record<string, string | Buffer>): string {
  const folder = mkdtempSync(join(inject("shared").folder, "files-"));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

export const jsonLines = (text: string) =>
  text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
