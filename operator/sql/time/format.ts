import { padded } from "../../runtime/time.ts";
import { budget } from "../budget.ts";
import type { Instant } from "../value.ts";
import { DAYS, isFraction, MONTHS, NUMBERS, type Code, type Template } from "./template.ts";

/** `to_char`. */
export function formatTime(time: Instant, template: Template): string {
  budget.spendWork(100 + template.length * 50);
  const date = new Date(time.ms);
  let text = "";
  for (const part of template)
    text += "text" in part ? part.text : formatCode(part, date, time.kind !== "timestamp");
  return text;
}

function formatCode({ code, typed, bare, ordinal }: Code, date: Date, zoned: boolean): string {
  const digits = NUMBERS[code];
  if (digits !== undefined) {
    const value = digits[1](date);
    const suffix = ordinal === undefined ? "" : inCaseOf(ordinal, ordinalSuffix(value));
    return padded(value, bare && !isFraction(code) ? 0 : digits[0]) + suffix;
  }
  const word = inCaseOf(typed, wordFor(code, date, zoned));
  return (code === "MONTH" || code === "DAY") && !bare ? word.padEnd(9) : word;
}

function wordFor(code: string, date: Date, zoned: boolean): string {
  switch (code) {
    case "MONTH":
    case "MON":
      return MONTHS[date.getUTCMonth()]?.slice(0, code === "MON" ? 3 : undefined) ?? "";
    case "DAY":
    case "DY":
      return DAYS[date.getUTCDay()]?.slice(0, code === "DY" ? 3 : undefined) ?? "";
    case "TZ":
      return zoned ? "UTC" : "";
    case "TZH":
    case "OF":
      return "+00";
    case "TZM":
      return "00";
    default:
      return (date.getUTCHours() < 12 ? "A" : "P") + code.slice(1);
  }
}

function inCaseOf(typed: string, word: string): string {
  if (typed === typed.toUpperCase()) return word.toUpperCase();
  return typed === typed.toLowerCase() ? word.toLowerCase() : word;
}

export function ordinalSuffix(value: number): string {
  return Math.floor(value / 10) % 10 === 1 ? "th" : (["th", "st", "nd", "rd"][value % 10] ?? "th");
}
