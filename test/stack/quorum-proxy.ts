import { once } from "node:events";
import { connect, createServer, type Server, type Socket } from "node:net";
import { HOST } from "./ports.ts";

/** After a request's size, API key, version and correlation id. */
const CLIENT_ID = 12;

/**
 * Stands before each node's controller. A node that is cut off from the quorum still serves clients, and goes on
 * believing that it leads its partitions.
 */
export class QuorumProxy {
  readonly #servers: Server[] = [];
  /** The nodes at the two ends of each connection. */
  readonly #links = new Map<Socket, number[]>();
  #isolated: number | undefined;

  /** By node id. It does nothing if it is running. */
  async start(routes: { from: number; to: number }[]): Promise<void> {
    if (this.#servers.length > 0) return;
    for (const [node, { from, to }] of routes.entries()) {
      const server = createServer((client) => this.#accept(client, node, to));
      this.#servers.push(server);
      await once(server.listen(from, HOST), "listening");
    }
  }

  cutOff(node: number): void {
    this.#isolated = node;
    for (const [socket, ends] of this.#links) if (ends.includes(node)) socket.destroy();
  }

  mend(): void {
    this.#isolated = undefined;
  }

  stop(): void {
    for (const server of this.#servers.splice(0)) server.close();
    for (const socket of this.#links.keys()) socket.destroy();
  }

  #accept(client: Socket, node: number, port: number): void {
    let head = Buffer.alloc(0);
    const sniff = (chunk: Buffer) => {
      head = Buffer.concat([head, chunk]);
      if (head.length < 4 || head.length < 4 + head.readInt32BE()) return;
      client.off("data", sniff);
      const ends = [senderOf(head), node];
      if (ends.includes(this.#isolated)) return void client.destroy();
      const controller = connect(port, HOST).on("error", () => undefined);
      this.#links.set(client, ends);
      client.on("close", () => (this.#links.delete(client), controller.destroy()));
      controller.on("close", () => client.destroy()).write(head);
      client.setNoDelay().pipe(controller.setNoDelay()).pipe(client);
    };
    client.on("error", () => undefined).on("data", sniff);
  }
}

/** Each of a node's clients has the node's id in its own, such as `raft-client-2`. */
function senderOf(request: Buffer): number {
  const clientId = request.toString("utf8", CLIENT_ID + 2, CLIENT_ID + 2 + request.readInt16BE(CLIENT_ID));
  return Number(/\d+/.exec(clientId)?.[0]);
}
