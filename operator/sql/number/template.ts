/** The templates of `to_char` of a number, and of `to_number`. */
import { budget } from "../budget.ts";
import { EvaluationError } from "../errors.ts";
import { requireShortTemplate } from "../time/template.ts";

/** `code` is in capitals, and empty for plain text. */
export interface Token {
  code: string;
  text: string;
}

export interface NumberTemplate {
  tokens: Token[];
  has: (code: string) => boolean;
  /** The places before the point, those after V included, and the places after it. */
  whole: string;
  fraction: string;
  /** The places after V. */
  shift: number;
  /** Whether S is written before the digits. With V, PostgreSQL always puts it there. */
  signLeads: boolean;
}

const TOKEN =
  /(EEEE|eeee|FM|fm|MI|mi|PL|pl|PR|pr|RN|rn|SG|sg|SP|sp|TH|th|[09.,BbCcDdGgLlSsVv])|"((?:[^"\\]|\\.)*)"?|\\(")|(.)/gsu;
const SYNONYMS: Record<string, string | undefined> = { D: ".", G: "," };

/** What PostgreSQL refuses, or answers with text that is cut short. Each is tested on the codes, with spaces between. */
const FAULTS: [codes: RegExp, message: string][] = [
  [/\b(RN|SP|B|C)\b/, "a number's template cannot have RN, SP, B or C; put plain text in double quotes"],
  [/^[^09]*$/, "a number's template needs a 9 or a 0; to format seconds as a time, use to_timestamp() first"],
  [
    /[.V].*[.V]|\.[^09]*$|V.*0/,
    "a number's template has one point or V at most, with digits after it, as in 990.99",
  ],
  [
    /\b(S|PR)\b.*\b(S|PR|MI|PL|SG)\b|\b(MI|PL|SG)\b.*\b(S|PR)\b|PR.*[09]/,
    "a number's template has S or a last PR as its only sign, as in S999",
  ],
  [/^(?!9( \.( 9)+)? EEEE$).*EEEE/, "EEEE stands alone after the digits, as in 9.99EEEE"],
];

export function parseNumberTemplate(text: string): NumberTemplate {
  requireShortTemplate(text);
  budget.spendWork(1500 + text.length * 200);
  const tokens = Array.from(text.matchAll(TOKEN), ([, typed, quoted, quote, other = ""]): Token => {
    if (typed === undefined) return { code: "", text: quoted?.replace(/\\(.)/gs, "$1") ?? quote ?? other };
    return { code: SYNONYMS[typed.toUpperCase()] ?? typed.toUpperCase(), text: typed };
  });
  const codes = tokens.map(({ code }) => code);
  const outline = codes.map((code) => code || "_").join(" ");
  const fault = FAULTS.find(([pattern]) => pattern.test(outline));
  if (fault !== undefined) throw new EvaluationError(fault[1]);
  const places = (part = ""): string => part.replace(/[^09]/g, "");
  const [whole, fraction] = outline.split(".");
  const shift = places(outline.split("V")[1]).length;
  const present = new Set(codes);
  return {
    tokens,
    has: (code) => present.has(code),
    whole: places(whole),
    fraction: places(fraction),
    shift,
    signLeads: shift > 0 || /\bS\b.*[09]/.test(whole ?? ""),
  };
}
