/** HTTP load, and the server that the gateway is measured against. */
import { join } from "node:path";
import { Daemon } from "../stack/daemon.ts";
import { freePort, HOST } from "../stack/ports.ts";
import { tool } from "../stack/tools.ts";
import { dial } from "../support/gateway-client.ts";
import type { World } from "../support/world.ts";

export async function startBareRoute(world: World): Promise<{ running: Daemon; address: string }> {
  const [running, port] = [new Daemon(world.folder, "bare"), await freePort()];
  running.start(tool("node"), [join(import.meta.dirname, "bare-route.ts"), String(port), world.folder]);
  await running.ready(async () => (await dial(`${HOST}:${port}`)).destroy());
  return { running, address: `${HOST}:${port}` };
}

export interface Load {
  requests: Buffer[];
  connections: number;
  durationMs: number;
  /** What every answer must match. */
  expected: RegExp;
}

/** Each connection sends its next request when the last is answered. Bare sockets leave the most CPU to the servers. */
export async function load(address: string, { requests, connections, durationMs, expected }: Load) {
  const sockets = await Promise.all(Array.from({ length: connections }, () => dial(address)));
  const startedAt = performance.now();
  let [sent, answered] = [Math.floor(Math.random() * requests.length), 0];
  const drive = (socket) =>
    new Promise<void>((resolve, reject) => {
      let answer = "";
      const send = () => socket.write(requests[sent++ % requests.length]);
      socket.on("close", () => reject(new Error("The server closed a connection.")));
      socket.on("data", (chunk) => {
        const headEnd = (answer += chunk.toString("latin1")).indexOf("\r\n\r\n");
        const length = Number(/content-length: (\d+)/i.exec(answer)?.[1] ?? 0);
        if (headEnd < 0 || answer.length < headEnd + 4 + length) return;
        if (!expected.test(answer)) return reject(new Error(answer));
        [answer, answered] = ["", answered + 1];
        if (performance.now() - startedAt < durationMs) send();
        else resolve();
      });
      send();
    });
  await Promise.all(sockets.map(drive)).finally(() => sockets.forEach((socket) => socket.destroy()));
  return { answered, seconds: (performance.now() - startedAt) / 1000 };
}
