import type { ResourceRef } from "../api/kinds.ts";
import type { Installation } from "../catalog/installation.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { Access } from "./access.ts";
import type { Figures } from "./figures.ts";
import type { Fleet } from "./fleet.ts";
import type { Pipelines } from "./pipelines.ts";
import type { Quotas } from "./quotas.ts";
import type { StateTopics } from "./state-topics.ts";
import type { Topics } from "./topics.ts";
import type { FindResource } from "./upstream.ts";

/** What the controllers share for one term of leadership. */
export interface Services {
  installation: Installation;
  ledger: Ledger;
  topics: Topics;
  stateTopics: StateTopics;
  pipelines: Pipelines;
  access: Access;
  quotas: Quotas;
  fleet: Fleet;
  figures: Figures;
  findResource: FindResource;
  /** The derived resources whose `spec.namespace` is this. */
  membersOf: (namespace: string) => ResourceRef[];
}
