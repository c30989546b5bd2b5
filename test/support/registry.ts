/** A real schema registry for a test file, behind a proxy that can fail, and Confluent's serializers to go with it. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import * as http from "node:http";
import * as https from "node:https";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { afterAll, beforeAll, inject } from "vitest";
import { erase } from "../stack/daemon.ts";
import { freePort, HOST } from "../stack/ports.ts";
import { LocalRegistry } from "../stack/registry.ts";
import { PYTHON } from "../stack/tools.ts";

export function useRegistry(): LocalRegistry {
  const folder = mkdtempSync(join(inject("shared").folder, "registry-"));
  const registry = new LocalRegistry(folder);
  beforeAll(() => registry.launch().then(() => undefined));
  afterAll(() => erase(folder));
  return registry;
}

/** Takes the request over, if it returns true. */
type Fault = (request: http.IncomingMessage, response: http.ServerResponse) => unknown;

export class RegistryProxy {
  url = "";
  fault: Fault | undefined;
  /** The method and the path of each. */
  readonly requests: string[] = [];
  #server: http.Server;

  async start(target: string, tls?: https.ServerOptions): Promise<this> {
    const pass = (request: http.IncomingMessage, response: http.ServerResponse) => {
      this.requests.push(`${request.method} ${request.url}`);
      if (this.fault?.(request, response)) return;
      const headers = { ...request.headers, authorization: [] };
      const onward = http.request(
        new URL(request.url, target),
        { method: request.method, headers },
        (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
      );
      request.pipe(onward.on("error", () => response.destroy()));
    };
    const port = await freePort();
    this.#server = (tls ? https.createServer(tls, pass) : http.createServer(pass)).listen(port, HOST);
    await once(this.#server, "listening");
    this.url = `${tls ? "https" : "http"}://${HOST}:${port}${new URL(target).pathname}`;
    return this;
  }

  stop(): void {
    this.#server.close().closeAllConnections();
  }
}

/** See serde.py. A Protobuf schema is its files by name, which no two jobs may share unless their text is the same. */
export function useSerde(registry: LocalRegistry) {
  const child = spawn(PYTHON, ["-B", join(import.meta.dirname, "serde.py")], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  afterAll(() => void child.stdin.end());
  const ask = async (job) => {
    child.stdin.write(`${JSON.stringify({ url: registry.url, ...job })}\n`);
    return JSON.parse((await lines.next()).value);
  };
  return {
    write: async (job, ...values): Promise<Buffer[]> =>
      (await ask({ ...job, values })).map((it) => Buffer.from(it, "base64")),
    read: (job, records: Buffer[]) => ask({ ...job, records: records.map((it) => it.toString("base64")) }),
  };
}

export const framed = (id: number, ...bytes: number[]): Buffer =>
  Buffer.from([0, id >>> 24, id >>> 16, id >>> 8, id, ...bytes]);

export const avroRecord = (name: string, fields: Record<string, unknown>) => ({
  type: "record",
  name,
  fields: Object.entries(fields).map(([name, type]) => ({ name, type })),
});
