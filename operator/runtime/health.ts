import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { Registry } from "prom-client";

/** Serves /healthz, /readyz and /metrics until `signal` aborts. */
export async function serveHealth(
  address: { host: string; port: number },
  registry: Registry,
  isReady: () => boolean,
  signal: AbortSignal,
): Promise<void> {
  const server = createServer(({ url = "" }, response) => {
    const [path] = url.split("?");
    if (path === "/healthz" || (path === "/readyz" && isReady())) reply(response, 200, "ok\n");
    else if (path === "/readyz") reply(response, 503, "not ready\n");
    else if (path !== "/metrics") reply(response, 404, "The paths are /healthz, /readyz and /metrics.\n");
    else {
      registry.metrics().then(
        (text) => reply(response, 200, text, registry.contentType),
        () => reply(response, 500, "The metrics could not be collected.\n"),
      );
    }
  });
  signal.addEventListener("abort", () => server.close().closeAllConnections());
  server.listen(address);
  await once(server, "close");
}

function reply(response: ServerResponse, status: number, text: string, type = "text/plain"): void {
  response.writeHead(status, { "content-type": type }).end(text);
}
