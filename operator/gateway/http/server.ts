import { once } from "node:events";
import type { Socket } from "node:net";
import { fastify, type FastifyInstance, type FastifyReply, type FastifyRequest } from "fastify";
import { MAX_TOPIC_NAME_LENGTH } from "../../api/limits.ts";
import type { Log } from "../../runtime/log.ts";
import type { Callers } from "../auth/callers.ts";
import { Share, type Budget } from "../budget.ts";
import { readCertificate } from "../certificate.ts";
import { listen } from "../listen.ts";
import type { GatewayMetrics } from "../metrics.ts";
import type { ListenerSettings } from "../settings.ts";
import { Failures, refuseConnection } from "./failures.ts";
import { openApiOf } from "./openapi.ts";
import { Refusal, unavailable } from "./refusal.ts";
import type { Call, Route } from "./route.ts";

/** Longer than the idle timeout of the usual load balancers, so that it is they who close. */
const KEEP_ALIVE_MS = 72_000;
/** Longer than any route works in silence. It ends a client that has stopped reading. */
const SILENCE_MS = 60_000;
const SWEEP_MS = 250;

export interface HttpDeps {
  callers: Callers;
  budget: Budget;
  metrics: GatewayMetrics;
  log: Log;
}

export class HttpServer {
  readonly #settings: ListenerSettings;
  readonly #deps: HttpDeps;
  readonly #app: FastifyInstance;
  readonly #failures: Failures;
  /** The connections within the limit. */
  readonly #admitted = new Set<Socket>();

  constructor(settings: ListenerSettings, routes: Route[], deps: HttpDeps) {
    this.#settings = settings;
    this.#deps = deps;
    this.#failures = new Failures(deps.log);
    const app = (this.#app = this.#createApp());
    // Each route reads its body itself, once it knows that the caller may send one.
    app.removeAllContentTypeParsers();
    app.addContentTypeParser("*", (_request, _body, done) => done(null));
    app.setErrorHandler((error, request, reply) => this.#refuse(error, request, reply));
    app.setNotFoundHandler((request, reply) => {
      const allowed = [...new Set(routes.map(({ method }) => method))].filter(
        (method) => (app.findRoute({ method, url: request.url }) as unknown) !== null,
      );
      if (allowed.length === 0) throw new Refusal(404, "There is no such route; /openapi.json lists them.");
      void reply.header("allow", allowed.join(", "));
      throw new Refusal(405, `This route does not take ${request.method}; use ${allowed.join(" or ")}.`);
    });
    app.addHook("onRequest", (request, reply, done) => {
      if (!this.#admitted.has(request.raw.socket)) {
        void reply.header("connection", "close");
        throw unavailable(`The gateway has its ${settings.maxConnections} connections already`);
      }
      done();
    });

    const document = JSON.stringify(openApiOf(routes));
    app.get("/openapi.json", (_request, reply) => void reply.type("application/json").send(document));
    for (const route of routes) {
      const { method, url } = route;
      app.route({ method, url, handler: (request, reply) => void this.#answer(route, request, reply) });
    }
  }

  get listening(): boolean {
    return this.#app.server.listening;
  }

  /** On abort it takes no more connections, and answers the requests under way. */
  async run(signal: AbortSignal): Promise<void> {
    await this.#app.ready();
    const { server } = this.#app;
    // Past the limit a connection gets one answer, a 503. Past twice the limit it gets none.
    server.maxConnections = 2 * this.#settings.maxConnections;
    server.on("drop", () => this.#countRefused("too_many"));
    server.on(this.#settings.certificate ? "secureConnection" : "connection", (socket: Socket) =>
      this.#admit(socket),
    );
    await listen("The HTTP listener", server, this.#settings, this.#deps.log);
    if (!signal.aborted) await once(signal, "abort");
    const sweeping = setInterval(() => server.closeIdleConnections(), SWEEP_MS);
    await once(server.close(), "close");
    clearInterval(sweeping);
  }

  #createApp(): FastifyInstance {
    const { certificate, clientTimeoutMs } = this.#settings;
    const timeouts = {
      requestTimeout: clientTimeoutMs,
      headersTimeout: clientTimeoutMs,
      connectionsCheckingInterval: Math.min(clientTimeoutMs, 1000),
    };
    const options = {
      requestTimeout: clientTimeoutMs,
      routerOptions: { maxParamLength: MAX_TOPIC_NAME_LENGTH },
      keepAliveTimeout: KEEP_ALIVE_MS,
      connectionTimeout: clientTimeoutMs + SILENCE_MS,
      frameworkErrors: (error: Error, request: FastifyRequest, reply: FastifyReply) =>
        this.#refuse(error, request, reply),
      clientErrorHandler: (error: { code: string }, socket: Socket) => {
        const reason = refuseConnection(error.code, socket, clientTimeoutMs);
        if (reason !== undefined) this.#countRefused(reason);
      },
    };
    if (certificate === undefined) return fastify({ ...options, http: timeouts });
    return fastify({
      ...options,
      https: { ...timeouts, ...readCertificate(certificate), handshakeTimeout: clientTimeoutMs },
    });
  }

  #admit(socket: Socket): void {
    if (this.#admitted.size >= this.#settings.maxConnections) this.#countRefused("too_many");
    else this.#admitted.add(socket.once("close", () => this.#admitted.delete(socket)));
  }

  #countRefused(reason: string): void {
    this.#deps.metrics.refusedConnections.inc({ listener: "http", reason });
  }

  async #answer(route: Route, request: FastifyRequest, reply: FastifyReply): Promise<void> {
    const { callers, budget, metrics } = this.#deps;
    const [{ raw: message, query }, params] = [request, request.params as Call["params"]];
    const share = new Share(budget);
    try {
      const caller = await callers.identify(message.headers.authorization, message.socket);
      const { status, headers = {}, body } = await route.handle({ caller, params, query, message, share });
      metrics.requests.inc({ route: route.url, status });
      void reply.code(status).headers(headers).send(body);
    } catch (error) {
      this.#refuse(error, request, reply);
    } finally {
      share.release();
    }
  }

  #refuse(error: unknown, request: FastifyRequest, reply: FastifyReply): void {
    const { status, headers, body } = this.#failures.explain(error);
    this.#deps.metrics.requests.inc({ route: request.routeOptions.url ?? "other", status });
    void reply.code(status).headers(headers).send(body);
  }
}
