/** Parsers for the values of flags and variables. */
import { accessSync, constants, readdirSync } from "node:fs";
import { InvalidArgumentError } from "commander";
import { parseDuration } from "../api/duration.ts";
import { label, TOPIC_CHARACTERS } from "../api/fields.ts";
import { PRINCIPAL } from "../api/namespace.ts";
import type { Address } from "../kafka/settings.ts";
import { isInternalTopic } from "../protocol/internal-names.ts";

function expecting<Value>(what: string, parse: (text: string) => Value | undefined): (text: string) => Value {
  return (text) => {
    let value: Value | undefined;
    try {
      value = parse(text);
    } catch {
      value = undefined;
    }
    if (value === undefined) throw new InvalidArgumentError(`Expected ${what}.`);
    return value;
  };
}

export const address = expecting("host:port", (text): Address | undefined => {
  const [, bracketed, plain, port] = /^(?:\[([\da-f:.]+)\]|([^\s:/]+)):(\d{1,5})$/i.exec(text.trim()) ?? [];
  const host = bracketed ?? plain;
  return host === undefined || Number(port) > 65535 ? undefined : { host, port: Number(port) };
});

export const addresses = (text: string): Address[] => text.split(",").map(address);

export const boolean = expecting("true or false", (text) =>
  /^(true|false)$/.test(text) ? text === "true" : undefined,
);

export const count = expecting("a whole number from 1", (text) =>
  /^[1-9]\d{0,3}$/.test(text) ? Number(text) : undefined,
);

export const amount = expecting("a whole number from 0 to 999999", (text) =>
  /^\d{1,6}$/.test(text) ? Number(text) : undefined,
);

export const ageMs = expecting("a duration such as 10m, 1h or 7d", parseDuration);

export const connections = expecting("a whole number from 1 to 999999", (text) =>
  /^[1-9]\d{0,5}$/.test(text) ? Number(text) : undefined,
);

export const durationMs = expecting("a duration from 1ms to 24h, such as 500ms or 30s", (text) => {
  const ms = parseDuration(text) ?? 0;
  return ms > 0 && ms <= 86_400_000 ? ms : undefined;
});

export const dnsLabel = expecting("lower-case letters, digits and hyphens", (text) => label.parse(text));

export const principal = expecting("a principal such as User:name", (text) =>
  PRINCIPAL.test(text) ? text : undefined,
);

export const topicPrefix = expecting(
  "letters, digits, . _ and -, and no prefix of an internal topic",
  (text) => (TOPIC_CHARACTERS.test(text) && !isInternalTopic(text) ? text : undefined),
);

/** The message of a refusal would show a password, so that is left to `registryOf`. */
export const url = (text: string): string => text.trim();

/** Their spelling is RFC 7628's. */
export const extensions = expecting("name=value pairs with commas between them", (text) => {
  const pairs = text.split(",").map((it) => /^\s*(?!auth=)([A-Za-z]+)=([!-~]+)\s*$/.exec(it)?.slice(1));
  return pairs.includes(undefined)
    ? undefined
    : (Object.fromEntries(pairs as string[][]) as Record<string, string>);
});

/** With commas between them, or as a JSON array. */
export const prefixes = expecting("prefixes with commas between them", (text): string[] | undefined => {
  const given: unknown[] = text.startsWith("[")
    ? (JSON.parse(text) as unknown[])
    : text
        .split(",")
        .map((it) => it.trim())
        .filter(Boolean);
  return given.every((it) => typeof it === "string") ? given : undefined;
});

export const readableFile = expecting("a file that can be read", (path) => {
  accessSync(path, constants.R_OK);
  return path;
});

export const readableFolder = expecting("a folder that can be read", (path) => {
  readdirSync(path);
  return path;
});

/** Any but the empty list stays text until `createProgram` reads it, so that no role loads a YAML parser in vain. */
export const foreignTopics = (text: string): [] | string => (text === "[]" ? [] : text);

/** Likewise. */
export const quotas = (text: string): object | string => (text === "{}" ? {} : text);
