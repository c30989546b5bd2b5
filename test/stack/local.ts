import { join, resolve } from "node:path";
import { ROOT } from "./tools.ts";

/** Where `make up` keeps its stack. The tests of it choose a folder of their own. */
export const LOCAL = resolve(process.env.LOCAL_STACK ?? join(ROOT, ".local"));
