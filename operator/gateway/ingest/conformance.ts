/** What CloudEvents 1.0 forbids and the first release took. Clients may rely on that, so by default it is only reported. */
import { MEMBERS, type Fault } from "./cloud-event.ts";

// RFC 3986. Each character belongs to one part alone, so that a long text cannot make it backtrack.
const PLAIN = String.raw`\w.~!$&'()*+,;=%-`;
const AUTHORITY = String.raw`(?:[:${PLAIN}]*@)?(?:\[[:${PLAIN}]+\]|[${PLAIN}]*)(?::\d*)?`;
const URI_REFERENCE = new RegExp(
  String.raw`^(?:[a-z][a-z\d+.-]*:|(?![^:/?#]*:))(?://${AUTHORITY}(?=[/?#]|$)|(?!//))[/?:@${PLAIN}]*(?:#[/?:@${PLAIN}]*)?$`,
  "i",
);
const BAD_ESCAPE = /%(?![\da-f]{2})/i;
const MEDIA_TYPE = /^[\w!#$%&'*+.^`|~-]+\/[\w!#$%&'*+.^`|~-]+[ \t]*(?:;|$)/;
const NO_STRING = /[\p{Cc}\p{Surrogate}\p{Noncharacter_Code_Point}]/u;

const isUriReference = (text: string): boolean => URI_REFERENCE.test(text) && !BAD_ESCAPE.test(text);

/** By attribute. The messages go into a header, so they are plain ASCII without quotes. */
export const FORMATS = {
  source: { holds: isUriReference, message: "is no URI reference; percent-encode it" },
  dataschema: {
    holds: (text: string): boolean => isUriReference(text) && /^[^/?#]*:/.test(text),
    message: "is no absolute URI; give its scheme, and percent-encode it",
  },
  datacontenttype: {
    holds: (text: string): boolean => MEDIA_TYPE.test(text),
    message: "is no media type; write it as type/subtype",
  },
  data_base64: {
    holds: (text: string): boolean => text.length % 4 === 0,
    message: "is not whole Base64; pad it with =",
  },
};

/** Of an event that `faultOf` has passed. */
export function deviationOf(event: object): Fault | undefined {
  for (const [field, value] of Object.entries(event) as [string, unknown][]) {
    const format = Object.hasOwn(FORMATS, field) ? FORMATS[field as keyof typeof FORMATS] : undefined;
    if (field === "data") continue;
    if (typeof value === "number" && value !== (value | 0))
      return {
        field,
        message: "is a number but no 32-bit integer; send it as a string, or move it into data",
      };
    if (typeof value !== "string") continue;
    if (format?.holds(value) === false) return { field, message: format.message };
    if (NO_STRING.test(value))
      return { field, message: "has a control character or a noncharacter; remove it" };
  }
  return undefined;
}

/** The events of one request that deviate. */
export class Deviations {
  count = 0;
  #first = "";

  add(event: number, { field, message }: Fault): void {
    // An extension's name is the client's text, and stays out of the header.
    const name = MEMBERS.some((it) => it === field) ? field : "an extension";
    if (this.count++ === 0) this.#first = `In event ${event}, ${name} ${message}.`;
  }

  /** The value of the header Warning. */
  get warning(): string {
    const subject = this.count === 1 ? "1 event breaks" : `${this.count} events break`;
    return `299 millrace "${subject} CloudEvents 1.0. ${this.#first}"`;
  }
}
