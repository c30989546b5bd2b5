/** Where the fetched tools are, and how to run one to its end. */
import { spawn } from "node:child_process";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";

export const ROOT = resolve(import.meta.dirname, "../..");
export const BIN = join(ROOT, ".tools/env/bin");
export const KAFKA_JARS = join(ROOT, ".tools/kafka/*");

export const PYTHON = join(ROOT, ".tools/python/bin/python");

export const tool = (name: string): string => join(BIN, name);

export interface Finished {
  code: number | null;
  stdout: string;
  stderr: string;
}

/** Whom a program runs as, and where, if not as its starter. */
export interface Account {
  uid?: number;
  gid?: number;
  cwd?: string;
}

export interface RunOptions extends Account {
  input?: string | Buffer;
  env?: Record<string, string>;
  signal?: AbortSignal;
}

export async function attempt(
  command: string,
  args: string[],
  { input, env, cwd = ROOT, uid, gid, signal }: RunOptions = {},
): Promise<Finished> {
  const child = spawn(command, args, { cwd, uid, gid, signal, env: { ...process.env, ...env } });
  // A program may end without reading its input.
  child.stdin.on("error", () => undefined).end(input);
  const ended = new Promise<number | null>((resolve, reject) =>
    child.on("close", resolve).on("error", reject),
  );
  const [stdout, stderr, code] = await Promise.all([text(child.stdout), text(child.stderr), ended]);
  return { code, stdout, stderr };
}

/** The program's output. Throws if it fails. */
export async function run(command: string, args: string[], options?: RunOptions): Promise<string> {
  const { code, stdout, stderr } = await attempt(command, args, options);
  if (code !== 0) throw new Error(`${command} ${args.join(" ")} failed:\n${stderr}${stdout}`);
  return stdout;
}

/** Java's optimizer and its verifier cost a short-lived process more than its work does. */
export const QUICK_JAVA = [
  "-XX:TieredStopAtLevel=1",
  "-XX:+UnlockDiagnosticVMOptions",
  "-XX:-PrintWarnings",
  "-XX:-BytecodeVerificationRemote",
];

/** The arguments of `java` for one of Kafka's short-lived tools. */
export function javaTool(className: string, args: string[]): string[] {
  return [...QUICK_JAVA, "-XX:+UseSerialGC", "-cp", KAFKA_JARS, className, ...args];
}
