import type { AgentOptions } from "node:https";
import { KubeConfig, type Cluster, type RequestContext } from "@kubernetes/client-node";
import { Agent } from "undici";
import { tokenInFile } from "./token-file.ts";

/** Connections are made anew this often, so that a rotated client certificate takes effect. */
const POOL_LIFETIME_MS = 5 * 60_000;
/** A ping that is unanswered when the next is due ends its connection. Nothing else tells a dead watch from a quiet one. */
const PING_INTERVAL_MS = 15_000;

type Pool = ReturnType<RequestContext["getDispatcher"]>;
type PoolOptions = ReturnType<KubeConfig["createDispatcherOptions"]>;

/** The library makes a new connection pool, and so a TLS handshake, for each request. */
export class PooledConfig extends KubeConfig {
  #pool: Pool;
  #poolOptions: PoolOptions | undefined;
  #poolExpiresAt = 0;

  /** Requests share one HTTP/2 connection. If it has died silently, each would wait on it in turn. */
  abandonConnections(): void {
    this.#poolExpiresAt = 0;
  }

  override createDispatcherOptions(cluster: Cluster | null, options: AgentOptions): PoolOptions {
    return (this.#poolOptions = super.createDispatcherOptions(cluster, options));
  }

  override async applySecurityAuthentication(context: RequestContext): Promise<void> {
    await super.applySecurityAuthentication(context);
    const token = tokenInFile(this.getCurrentUser());
    if (token !== undefined) context.setHeaderParam("Authorization", `Bearer ${token}`);
    if (performance.now() > this.#poolExpiresAt) {
      this.#pool = this.#directPool() ?? context.getDispatcher();
      this.#poolExpiresAt = performance.now() + POOL_LIFETIME_MS;
    }
    if (this.#pool !== undefined) context.setDispatcher(this.#pool);
  }

  /** Through a proxy the library's own pool is used, which pings once a minute. */
  #directPool(): Pool {
    const [options, h2Options] = [this.#poolOptions, { pingInterval: PING_INTERVAL_MS }];
    if (options?.type === "none") return new Agent({ h2Options });
    return options?.type === "agent" ? new Agent({ connect: options.connect, h2Options }) : undefined;
  }
}
