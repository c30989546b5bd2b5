import { destination, pino, stdTimeFunctions, type Logger } from "pino";

export type Log = Logger;

export const LOG_LEVELS = ["debug", "info", "warn", "error"] as const;

export function createLog(level: (typeof LOG_LEVELS)[number]): Log {
  const formatters = { level: (label: string) => ({ level: label }) };
  return pino({ level, formatters, base: null, timestamp: stdTimeFunctions.isoTime }, destination(2));
}

/** An error's message and those of its causes. Never the object itself, which may hold a request or a secret. */
export function describeError(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const cause = error.cause === undefined ? "" : describeError(error.cause);
  return error.message.includes(cause) ? error.message : `${error.message.replace(/\.$/, "")}: ${cause}`;
}
