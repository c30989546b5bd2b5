/** YAML and JSON files as kubectl reads them, with the place of every field. */
import { isUtf8 } from "node:buffer";
import {
  isAlias,
  isCollection,
  isMap,
  isNode,
  isScalar,
  LineCounter,
  parseAllDocuments,
  Scalar,
  visit,
} from "yaml";
import type { Document, Node, ScalarTag } from "yaml";
import { describeError } from "../../runtime/log.ts";
import { readTextFile } from "../text-file.ts";

export type Path = readonly PropertyKey[];

export interface Place {
  file: string;
  line: number;
}

export type Fault = Place & { resource?: string; reason: string; message: string };

export function describeFault({ file, line, resource, reason, message }: Fault): string {
  return [`${file}:${line}`, ...(resource === undefined ? [] : [resource]), reason, message].join(": ");
}

/** kubectl reads YAML 1.1, where `no` is false and `1_000` a number, though not its dates. */
const KUBECTL_SCALARS: ScalarTag[] = [
  {
    tag: "tag:yaml.org,2002:bool",
    default: true,
    test: /^(?:[yYnN]|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF)$/,
    resolve: (text) => /^(y|on)/i.test(text),
  },
  {
    tag: "tag:yaml.org,2002:int",
    default: true,
    test: /^[-+]?[1-9]\d*(?:_\d+)+$/,
    resolve: (text) => Number(text.replaceAll("_", "")),
  },
];

/** One document of a file. */
export class YamlDocument {
  readonly value: unknown;
  readonly #file: string;
  readonly #document: Document;
  readonly #lines: LineCounter;

  constructor(file: string, document: Document, lines: LineCounter) {
    this.value = document.toJS();
    this.#file = file;
    this.#document = document;
    this.#lines = lines;
  }

  /** Where a field stands, or else its nearest parent. `textLine` counts the lines of its text, from 1. */
  placeOf(path: Path, textLine?: number): Place {
    let node: unknown = this.#document.contents;
    let label = node;
    for (const step of path) {
      const parent = isAlias(node) ? node.resolve(this.#document) : node;
      const pair = isMap(parent)
        ? parent.items.find(({ key }) => isScalar(key) && key.value === step)
        : undefined;
      node = isCollection(parent) ? parent.get(step, true) : undefined;
      if (node === undefined) break;
      label = pair?.key ?? node;
    }
    const lineOf = (it: unknown): number => this.#lines.linePos((isNode(it) ? it.range?.[0] : 0) ?? 0).line;
    // Only a `|` block keeps its lines as they are in the file.
    const within = textLine !== undefined && isScalar(node) && node.type === Scalar.BLOCK_LITERAL;
    return { file: this.#file, line: within ? lineOf(node) + textLine : lineOf(label) };
  }
}

export async function readYamlFile(path: string): Promise<{ documents: YamlDocument[]; faults: Fault[] }> {
  const file = path === "-" ? "<stdin>" : path;
  const bytes = await readTextFile(path);
  const text = bytes.toString();
  const documents: YamlDocument[] = [];
  const faults: Fault[] = [];
  const refuse = (line: number, message: string): void =>
    void faults.push({ file, line, reason: "InvalidYaml", message });
  if (!isUtf8(bytes)) {
    refuse(
      text.slice(0, text.indexOf("\uFFFD")).split("\n").length,
      "This is not UTF-8 text; save it as UTF-8.",
    );
    return { documents, faults };
  }

  const lineCounter = new LineCounter();
  const options = {
    merge: true,
    lineCounter,
    prettyErrors: false,
    customTags: KUBECTL_SCALARS,
    logLevel: "error",
  } as const;
  // Files that were joined with `cat` keep a byte-order mark each.
  for (const document of parseAllDocuments(text.replace(/^\uFEFF/gm, ""), options)) {
    const lineAt = (offset = 0): number => lineCounter.linePos(offset).line;
    const template = templateIn(document);
    const loop = find(
      document,
      (node, ancestors) => isAlias(node) && ancestors.includes(node.resolve(document)),
    );
    const [error] = document.errors;
    if (template !== undefined) {
      refuse(
        lineAt(template.range?.[0]),
        "This is a template; render it, as in helm template CHART | millrace validate -",
      );
    } else if (error !== undefined) {
      const line = lineAt(Math.min(error.pos[0], text.trimEnd().length));
      refuse(line, `This is not valid YAML: ${pastedFault(text.split("\n")[line - 1]) ?? error.message}.`);
    } else if (loop !== undefined) {
      refuse(lineAt(loop.range?.[0]), "This alias is inside its own anchor; remove it.");
    } else {
      try {
        documents.push(new YamlDocument(file, document, lineCounter));
      } catch (cause) {
        const alias = find(document, (node) => isAlias(node) && node.resolve(document) === undefined);
        const remedy = alias ? "; an anchor holds only within its own document" : "";
        refuse(
          lineAt((alias ?? document).range?.[0]),
          `This is not valid YAML: ${describeError(cause)}${remedy}.`,
        );
      }
    }
  }
  return { documents, faults };
}

/** What comes of copying from a web page, where the parser's own words would not say so. */
function pastedFault(line = ""): string | undefined {
  if (line.startsWith("```")) return "it has a Markdown fence; remove that";
  return line.includes("\u00A0") ? "it has a no-break space (U+00A0); type a plain one" : undefined;
}

/** To YAML, `{{ x }}` is a map whose key is a map. */
function templateIn(document: Document): Node | undefined {
  return find(document, (node) => isMap(node) && node.flow === true && isMap(node.items[0]?.key));
}

function find(
  document: Document,
  fits: (node: Node, ancestors: readonly unknown[]) => boolean,
): Node | undefined {
  let found: Node | undefined;
  visit(document, {
    Node: (_key, node, ancestors) => {
      if (fits(node, ancestors)) found = node;
      return found && visit.BREAK;
    },
  });
  return found;
}
