/** Builds the released program from the project's own history, once, into .tools/. */
import { cpSync, existsSync, mkdtempSync, readFileSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { attempt, BIN, ROOT, run, tool } from "../stack/tools.ts";

export const RELEASED_COMMIT = "a36efe76dc40b4c388fd5edd9d0c568d2b21821b";

/** The released source, its CRDs included. It is there once `releasedProgram` has returned. */
export const RELEASED_ROOT = join(ROOT, ".tools", `released-${RELEASED_COMMIT.slice(0, 7)}`);

/** The path of the released `dist/main.js`. */
export async function releasedProgram(): Promise<string> {
  if (!existsSync(RELEASED_ROOT)) await build();
  return join(RELEASED_ROOT, "dist/main.js");
}

/** Writes the released source into a folder. */
export async function checkOutRelease(folder: string, repository = ROOT): Promise<void> {
  const archive = join(folder, "source.tar");
  const { code, stderr } = await attempt("git", ["archive", "--output", archive, RELEASED_COMMIT], {
    cwd: repository,
  });
  if (code !== 0) {
    throw new Error(
      `The released commit ${RELEASED_COMMIT.slice(0, 7)} is not in this checkout's history (${stderr.trim()}). ` +
        "In a shallow clone, run `git fetch --unshallow`. Without a clone, make one with `git clone`.",
    );
  }
  await run("tar", ["-xf", archive], { cwd: folder });
  rmSync(archive);
}

/** The folder gets its name last, so that a build cut short is never taken for a whole one. */
async function build(): Promise<void> {
  const folder = mkdtempSync(`${RELEASED_ROOT}-`);
  try {
    await checkOutRelease(folder);
    if (lockFileIn(folder) === lockFileIn(ROOT)) await bundleWithTodaysPackages(folder);
    else {
      await run(tool("npm"), ["ci"], { cwd: folder, env: { PATH: BIN + delimiter + process.env.PATH } });
      await bundle(folder);
    }
    // Another test may have built it meanwhile.
    if (!existsSync(RELEASED_ROOT)) renameSync(folder, RELEASED_ROOT);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** The packages that the program loads as it runs are copied, since today's will change and this build is kept. */
async function bundleWithTodaysPackages(folder: string): Promise<void> {
  const link = join(folder, "node_modules");
  symlinkSync(join(ROOT, "node_modules"), link);
  await bundle(folder);
  rmSync(link);
  for (const [path, { dev }] of Object.entries<{ dev?: boolean }>(JSON.parse(lockFileIn(folder)).packages)) {
    if (path !== "" && !dev && existsSync(join(ROOT, path)))
      cpSync(join(ROOT, path), join(folder, path), { recursive: true, dereference: true });
  }
}

const bundle = (folder: string): Promise<string> => run(tool("node"), ["scripts/bundle.ts"], { cwd: folder });

const lockFileIn = (folder: string): string => readFileSync(join(folder, "package-lock.json"), "utf8");
