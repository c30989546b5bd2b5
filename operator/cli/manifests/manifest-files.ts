import { existsSync } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join, resolve } from "node:path";

const MANIFEST_NAME = /\.(ya?ml|json)$/;

export interface Found {
  files: string[];
  /** Says what was not read, lest a pass be taken to cover it. */
  notes: string[];
}

/** The files that `kubectl apply -f` would read: of a folder its .yaml, .yml and .json, and sub-folders only with -R. */
export async function findManifests(paths: string[], recursive: boolean): Promise<Found> {
  const files = new Map<string, string>();
  const unread: string[] = [];
  const notes: string[] = [];
  const readFolder = async (folder: string): Promise<void> => {
    if (existsSync(join(folder, "Chart.yaml"))) {
      notes.push(
        `${folder} is a Helm chart, and was not read; use helm template ${folder} | millrace validate -`,
      );
      return;
    }
    const listed = await list(folder);
    for (const file of listed.files) files.set(resolve(file), file);
    for (const inner of listed.folders) {
      if (recursive) await readFolder(inner);
      else if (await hasManifests(inner)) unread.push(inner);
    }
  };
  for (const path of paths) {
    // A path that cannot be read is reported when it is opened.
    const isFolder = path !== "-" && (await stat(path).catch(() => undefined))?.isDirectory();
    if (isFolder) await readFolder(path);
    else files.set(resolve(path), path);
  }
  const given = new Set(paths.map((path) => resolve(path)));
  const left = unread.filter((folder) => !given.has(resolve(folder)));
  if (left.length > 0) notes.push(`Not read without -R: ${left.join(", ")}`);
  return { files: [...files.values()], notes };
}

async function list(folder: string): Promise<{ files: string[]; folders: string[] }> {
  const entries = await readdir(folder, { withFileTypes: true });
  const names = (isFolder: boolean, fits: RegExp): string[] =>
    entries
      .filter((entry) => entry.isDirectory() === isFolder && fits.test(entry.name))
      .map(({ name }) => join(folder, name))
      .sort();
  return { files: names(false, MANIFEST_NAME), folders: names(true, /^(?!\.|node_modules$)/) };
}

async function hasManifests(folder: string): Promise<boolean> {
  const { files, folders } = await list(folder).catch(() => ({ files: [], folders: [] }));
  if (files.length > 0) return true;
  for (const inner of folders) if (await hasManifests(inner)) return true;
  return false;
}
