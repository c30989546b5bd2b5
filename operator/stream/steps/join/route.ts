import type { PlannedJoin } from "../../../plan/steps.ts";
import type { Frame } from "../../../sql/row.ts";
import { compileJoinId } from "../../ids.ts";
import type { Route } from "../../outputs.ts";
import { compilePrecondition } from "../../precondition.ts";
import { countUnmatched } from "./unmatched.ts";

/** A record goes where those with its key go, unless it is certain by itself to give no row. */
export function route({ sides, keepsUnmatched }: PlannedJoin, side: number, frame: Frame): Route {
  const { keys, pushedDown } = sides[side === 0 ? 0 : 1];
  const mayPass = compilePrecondition(pushedDown, (input) => input === side, frame);
  const findId = compileJoinId(keys, frame);
  const id: Route["id"] = (task) => {
    if (!mayPass()) return undefined;
    const found = findId();
    if (found !== null) return found;
    task.count("nullKey");
    if (keepsUnmatched && side === 0) return null;
    countUnmatched(task, true);
    return undefined;
  };
  return { rows: [frame.row(side)], id };
}
