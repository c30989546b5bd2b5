import * as z from "zod";
import type { CatalogTopic } from "../directory.ts";
import { cloudEvent } from "../ingest/cloud-event.ts";
import { Deviations } from "../ingest/conformance.ts";
import { BATCH, JSON_TYPE, modeOf, STRUCTURED, structuredForm } from "../ingest/http-binding.ts";
import { readEvents } from "../ingest/read-events.ts";
import { MAX_BODY_BYTES, MAX_EVENTS_PER_BATCH } from "../limits.ts";
import { readBody } from "./body.ts";
import { parsed, Refusal, unavailable } from "./refusal.ts";
import type { Call, Route, RouteDeps } from "./route.ts";
import { authorize, namespaceOf, tenantHeader, tenantParameter } from "./tenant.ts";

const query = z.strictObject(tenantParameter);
const batch = z.array(cloudEvent).max(MAX_EVENTS_PER_BATCH);

export function ingestRoute(deps: RouteDeps): Route {
  const { sink, metrics, strictEvents } = deps;
  return {
    method: "POST",
    url: "/api/ingest",
    operationId: "ingest",
    summary: "Write CloudEvents to a Namespace's events topic",
    query,
    headers: tenantHeader,
    bodies: {
      [STRUCTURED]: cloudEvent,
      [BATCH]: batch,
      [JSON_TYPE]: z.union([cloudEvent, batch]),
      "*/*": z
        .unknown()
        .describe("In binary mode, the data of one event whose attributes are in ce- headers."),
    },
    answers: {
      204: {
        means:
          "Kafka has acknowledged every event. The header `Warning` tells of any that break CloudEvents 1.0.",
      },
    },
    refusals: {
      400: "An event or a parameter is invalid. Nothing was written.",
      403: "The caller lacks `create` on `kafkanamespaces/ingest` for this name.",
      404: "There is no such Namespace, or it takes no events.",
      413: "The body, the batch or an event is too large. Nothing was written.",
      415: "The body's type, charset or encoding is not supported.",
    },
    async handle(call) {
      const { message, share } = call;
      const topic = await destinationOf(deps, call);
      share.chargeTo(topic.namespace);
      const mode = modeOf(message.headers);
      const sent = await readBody(message, share, MAX_BODY_BYTES);
      const text = structuredForm(mode, message.headers, sent);
      if (text.buffer !== sent.buffer && !share.take(text.length))
        throw unavailable("The gateway's buffer is full");
      const deviations = strictEvents ? undefined : new Deviations();
      const count = await sink.write(topic, (admission) =>
        readEvents(text, mode.expects, admission, deviations),
      );
      metrics.events.inc({ namespace: topic.namespace }, count);
      if (!deviations?.count) return { status: 204 };
      metrics.nonconformingEvents.inc({ namespace: topic.namespace }, deviations.count);
      return { status: 204, headers: { warning: deviations.warning } };
    },
  };
}

/** OpenMeter's SDK sends its events here. */
export function eventsRoute(deps: RouteDeps): Route {
  return { ...ingestRoute(deps), url: "/api/v1/events", operationId: "ingestEvents" };
}

async function destinationOf(deps: RouteDeps, call: Call): Promise<CatalogTopic> {
  const name = namespaceOf(call, parsed(query, call.query, "the query").namespace);
  const topic = (await authorize(deps, call, { verb: "create", subresource: "ingest", name })).eventsOf(name);
  if (topic !== undefined) return topic;
  throw new Refusal(404, `The Namespace ${name} takes no events; check its spec.ingest and its status.`);
}
