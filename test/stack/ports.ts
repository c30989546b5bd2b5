import { randomInt } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { dirname } from "node:path";

export const HOST = "127.0.0.1";

const taken = new Set<number>();

function isFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer().on("error", () => resolve(false));
    server.listen(port, HOST, () => server.close(() => resolve(true)));
  });
}

/** From below the range of outgoing connections, so that none takes the port before its server does. */
export async function freePort(inARow = 1): Promise<number> {
  for (;;) {
    // `fetch` refuses 10080 and several lower ports.
    const first = randomInt(10_100, 32_000);
    const ports = Array.from({ length: inARow }, (_, index) => first + index);
    if (ports.some((port) => taken.has(port))) continue;
    for (const port of ports) taken.add(port);
    if ((await Promise.all(ports.map(isFree))).every(Boolean)) return first;
  }
}

/** Ports by name, kept in a file so that a server comes back where its clients expect it. */
export async function rememberedPorts(
  file: string,
  names: string[],
  inARow = 1,
): Promise<Record<string, number>> {
  const ports = existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : {};
  for (const name of names) ports[name] ??= await freePort(inARow);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, JSON.stringify(ports));
  return ports;
}
