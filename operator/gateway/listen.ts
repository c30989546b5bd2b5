import { once } from "node:events";
import type { Server } from "node:net";
import type { Log } from "../runtime/log.ts";
import { renewCertificate } from "./certificate.ts";
import type { ListenerSettings } from "./settings.ts";

/** Resolves once the server listens. `what` names it in the log. */
export async function listen(
  what: string,
  server: Server,
  settings: Pick<ListenerSettings, "address" | "certificate">,
  log: Log,
): Promise<void> {
  const { address, certificate } = settings;
  if (certificate !== undefined) renewCertificate(server, certificate, log);
  await once(server.listen(address), "listening").catch((cause: unknown) => {
    throw new Error(`${what} cannot have ${address.host}:${address.port}`, { cause });
  });
  // Such as running out of file descriptors, which passes.
  server.on("error", ({ message }) => log.warn({ error: message }, `${what} could not take a connection`));
  log.info({ address: server.address(), tls: certificate !== undefined }, `${what} is open`);
}
