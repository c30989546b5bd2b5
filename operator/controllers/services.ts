import type { ResourceRef } from "../api/kinds.ts";
import type { Installation } from "../catalog/installation.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { Access } from "./access/access.ts";
import type { Users } from "./access/users.ts";
import type { Pipelines } from "./pipelines/pipelines.ts";
import type { SideWork } from "./pipelines/side-work.ts";
import type { StateTopics } from "./pipelines/state-topics.ts";
import type { FindResource } from "./pipelines/upstream.ts";
import type { LagReporter } from "./progress/lag-reporter.ts";
import type { WorkerGroup } from "./progress/worker-group.ts";
import type { Quotas } from "./quotas.ts";
import type { Schemas } from "./schemas/schemas.ts";
import type { Claims } from "./topics/claims.ts";
import type { Topics } from "./topics/topics.ts";

/** What the controllers share for one term of leadership. */
export interface Services {
  installation: Installation;
  ledger: Ledger;
  topics: Topics;
  claims: Claims;
  schemas: Schemas;
  stateTopics: StateTopics;
  pipelines: Pipelines;
  sideWork: SideWork;
  access: Access;
  users: Users;
  quotas: Quotas;
  workers: WorkerGroup;
  lagReporter: LagReporter;
  findResource: FindResource;
  /** The derived resources whose `spec.namespace` is this. */
  membersOf: (namespace: string) => ResourceRef[];
}
