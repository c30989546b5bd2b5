import { join, resolve } from "node:path";
import { ROOT } from "./tools.ts";

/** Where `make up` keeps its stack. The tests of it choose a folder of their own. */
export const LOCAL = resolve(process.env.LOCAL_STACK ?? join(ROOT, ".local"));

/** What `make demo-cdc` adds to the stack's `env`. */
export const POSTGRES_ENV = join(LOCAL, "postgres.env");

/** For a shell. */
export const quoted = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;
