import { abs, Decimal, ten } from "../../runtime/decimal.ts";
import { budget } from "../budget.ts";
import { printed } from "../numbers.ts";
import { ordinalSuffix } from "../time/format.ts";
import { exponentText } from "./float.ts";
import type { NumberTemplate } from "./template.ts";

/** `to_char` of a number. */
export function formatNumber(value: Decimal, template: NumberTemplate): string {
  const { tokens, has, fraction, shift } = template;
  budget.spendWork(600 + tokens.length * 60);
  if (has("EEEE")) return scientific(value, fraction.length);
  const rounded = value.times(new Decimal(ten(shift))).rounded(fraction.length);
  const negative = rounded.units < 0n;
  const cells = cellsOf(rounded, template);
  const [opening, closing] = signsOf(negative, template);
  const first = cells.findIndex(Boolean);
  const last = tokens.filter(({ code }) => /^[09.]$/.test(code)).length - 1;
  const blank = has("FM") ? "" : " ";

  let at = -1;
  const write = (code: string, text: string): string => {
    switch (code) {
      case "9":
      case "0":
      case ".":
        return (++at === first ? opening : "") + (cells[at] || blank) + (at === last ? closing : "");
      case ",":
        return /[\d#]/.test(cells[at] ?? "") ? "," : blank;
      case "MI":
        return negative ? "-" : blank;
      case "PL":
        return negative ? blank : "+";
      case "SG":
        return negative ? "-" : "+";
      case "L":
        return " ";
      case "TH": {
        if (negative || has(".") || cells.includes("#")) return "";
        const suffix = ordinalSuffix(Number(rounded.units % 100n));
        return text === "TH" ? suffix.toUpperCase() : suffix;
      }
      default:
        return code === "" ? text : "";
    }
  };
  return tokens.map(({ code, text }) => write(code, text)).join("");
}

/** What stands at each place and at the point. An unused place is empty, and a number that is too long is all `#`. */
function cellsOf({ units, scale }: Decimal, { whole, fraction, has }: NumberTemplate): string[] {
  let [before = "", after = ""] = printed(new Decimal(abs(units), scale)).split(".");
  if (before.length > whole.length) [before, after] = ["#".repeat(whole.length), "#".repeat(scale)];
  if (has("FM")) after = after.replace(/0+$/, "").padEnd(fraction.lastIndexOf("0") + 1, "0");
  if (whole.includes("0")) before = before.padStart(whole.length - whole.indexOf("0"), "0");
  else if (before === "0" && after !== "") before = "";
  const point = scale > 0 ? "." : "";
  return Array.from(before.padStart(whole.length) + point + after, (cell) => cell.trim());
}

/** What goes right before the digits, and right after them. */
function signsOf(negative: boolean, { has, signLeads }: NumberTemplate): [string, string] {
  const sign = negative ? "-" : "+";
  const blank = has("FM") ? "" : " ";
  if (has("MI") || has("SG")) return ["", ""];
  if (has("S")) return signLeads ? [sign, ""] : ["", sign];
  if (has("PR")) return negative ? ["<", ">"] : [blank, blank];
  return [negative ? sign : blank, ""];
}

function scientific(value: Decimal, places: number): string {
  const digits = printed(new Decimal(abs(value.units))).length;
  const exponent = value.units === 0n ? 0 : digits - value.scale - 1;
  const mantissa = new Decimal(value.units, digits - 1).rounded(places);
  return (value.units < 0n ? "" : " ") + printed(mantissa) + exponentText(exponent);
}
