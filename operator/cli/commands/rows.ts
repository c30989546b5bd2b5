import { readFile } from "node:fs/promises";
import { DEFAULT_NAMESPACE } from "../../api/namespace.ts";
import { budget } from "../../sql/budget.ts";
import { itemsOf, membersOf } from "../../sql/json/text.ts";
import { compactJson, validJson } from "../records/json-entries.ts";
import { oneLine, print } from "../terminal.ts";

const PAGE_ROWS = 1000;
const TIMEOUT_MS = 30_000;

export interface RowsOptions {
  url: string;
  tokenFile?: string;
  key?: string;
  prefix?: string;
  limit?: number;
  fresh?: boolean;
  output: "text" | "json";
}

export async function rows(name: string, options: RowsOptions): Promise<void> {
  const { tokenFile, key, prefix, limit = Infinity, fresh } = options;
  const token = (
    tokenFile === undefined ? process.env.MILLRACE_TOKEN : await readFile(tokenFile, "utf8")
  )?.trim();
  if (!token || /\s/.test(token))
    throw new Error("Give one Kubernetes token, in MILLRACE_TOKEN or in --token-file.");
  const [, namespace = DEFAULT_NAMESPACE, topic = name] = /^([^.]*)\.(.+)$/.exec(name) ?? [];
  const url = new URL(`api/topics/${encodeURIComponent(topic)}/rows`, options.url.replace(/\/*$/, "/"));

  let cursor: string | undefined;
  for (let left = limit; left > 0;) {
    const isFresh = fresh && cursor === undefined ? "true" : undefined;
    const query = {
      namespace,
      key,
      prefix,
      cursor,
      fresh: isFresh,
      limit: String(Math.min(left, PAGE_ROWS)),
    };
    url.search = String(
      new URLSearchParams(Object.entries(query).filter((it): it is [string, string] => it[1] !== undefined)),
    );
    const page = await pageAt(url, token);
    await print(page.rows.map((row) => lineOf(row, options)));
    if (page.next === null) return;
    [cursor, left] = [page.next, left - page.rows.length];
  }
}

/** Its rows stay as their bytes, since parsing them would round their numbers. */
async function pageAt(url: URL, token: string): Promise<{ rows: Buffer[]; next: string | null }> {
  const request = {
    headers: { authorization: `Bearer ${token}` },
    redirect: "error",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  } as const;
  const response = await fetch(url, request).catch((cause: unknown) => {
    throw new Error(`No answer from the gateway at ${url.origin}; check --url`, { cause });
  });
  const json = validJson(Buffer.from(await response.arrayBuffer()));
  const members = budget.waived(() =>
    membersOf(json?.toString("latin1", 0, 1) === "{" ? json : Buffer.from("{}")),
  );
  const [rows, next, detail] = ["rows", "next", "detail"].map((name) => members.get(name));
  if (response.ok && rows && next)
    return { rows: budget.waived(() => itemsOf(rows)), next: JSON.parse(next.toString()) as string | null };
  throw new Error(
    detail
      ? String(JSON.parse(detail.toString()))
      : `${url.origin} answers ${response.status}, and is no gateway; check --url.`,
  );
}

function lineOf(row: Buffer, { output }: RowsOptions): string {
  if (output === "json") return compactJson(row) ?? "";
  const { key, error } = JSON.parse(row.toString()) as { key: string | { base64: string }; error?: string };
  const value = budget.waived(() => membersOf(row).get("value"));
  const shown = error === undefined ? compactJson(value as Buffer) : `unreadable: ${error}`;
  return oneLine(`${typeof key === "string" ? key : `base64:${key.base64}`}  ${shown ?? ""}`);
}
