import type { ConnectionOptions } from "node:tls";
import { Connection } from "@platformatic/kafka";

/** One request on a new connection, by a codec that is not ours. A reply with an error is returned like any other. */
export async function requestOnce(
  { host, port, tls }: { host: string; port: number; tls?: ConnectionOptions },
  api,
  args: unknown[],
) {
  const [connection, chunks] = [new Connection("test", { tls }), []];
  await connection.connect(host, port);
  connection.socket.on("data", (chunk) => chunks.push(chunk));
  const reply = await api
    .async(connection, ...args)
    .catch((error) => error.response ?? Promise.reject(error));
  await connection.close();
  return { reply, bytes: Buffer.concat(chunks) };
}
