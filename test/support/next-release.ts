/**
 * Loaded ahead of the program's source, it makes a later release of it: one that stores every format in the next
 * version, reads both, and knows one more kind of ledger entry.
 */
import * as z from "zod";
import { FORMATS } from "../../operator/ledger/entries.ts";
import { LedgerState } from "../../operator/ledger/state.ts";
import { Format } from "../../operator/runtime/format.ts";

const { stamp, parse } = Format.prototype;

Format.prototype.stamp = function (value) {
  const document = stamp.call(this, value);
  return { ...document, version: document.version + 1 };
};

Format.prototype.parse = function (text) {
  const document = JSON.parse(text);
  return parse.call(this, JSON.stringify({ ...document, version: document.version - 1 }));
};

Object.assign(FORMATS, { novelty: new Format("novelty", 1, z.object({})) });
const { apply } = LedgerState.prototype;
LedgerState.prototype.apply = function (change) {
  if (change.table !== "novelty") apply.call(this, change);
};
