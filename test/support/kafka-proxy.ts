import { once } from "node:events";
import { connect, createServer, type Server, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { HOST } from "../stack/ports.ts";

export const API_KEYS = {
  Produce: 0,
  Fetch: 1,
  ListOffsets: 2,
  Metadata: 3,
  JoinGroup: 11,
  Heartbeat: 12,
  SyncGroup: 14,
  CreateTopics: 19,
  InitProducerId: 22,
  AddPartitionsToTxn: 24,
  AddOffsetsToTxn: 25,
  EndTxn: 26,
  TxnOffsetCommit: 28,
};

/** Stands before every broker of a cluster. Requests always arrive; it is their replies that it delays or loses. */
export class KafkaProxy {
  delayMs = 0;
  /** May change a request in place. */
  edit: (apiKey: number, frame: Buffer) => void = () => undefined;
  readonly #servers: Server[] = [];
  readonly #sockets = new Set<Socket>();
  #trap: { apiKey: number; hangsUp: boolean; sprung: () => void } | undefined;

  async start(routes: { from: number; to: number }[]): Promise<this> {
    for (const { from, to } of routes) {
      const server = createServer((client) => this.#accept(client, connect(to, HOST)));
      this.#servers.push(server);
      await once(server.listen(from, HOST), "listening");
    }
    return this;
  }

  /** Resets the connections that `chosen` picks. */
  cut(chosen: () => boolean = () => true): void {
    for (const socket of this.#sockets) if (chosen()) socket.resetAndDestroy();
  }

  /** Loses the next reply to this request. Its connection is then closed, or stays open and says nothing more. */
  dropReply(api: keyof typeof API_KEYS, hangsUp: boolean): Promise<void> {
    return new Promise((sprung) => (this.#trap = { apiKey: API_KEYS[api], hangsUp, sprung }));
  }

  stop(): void {
    for (const server of this.#servers) server.close();
    this.cut();
  }

  #accept(client: Socket, broker: Socket): void {
    this.#sockets.add(client);
    for (const socket of [client, broker]) socket.setNoDelay().on("error", () => undefined);
    const apiKeys = new Map<number, number>();
    const requests = async () => {
      for await (const frame of framesOf(client)) {
        apiKeys.set(frame.readInt32BE(8), frame.readInt16BE(4));
        this.edit(frame.readInt16BE(4), frame);
        broker.write(frame);
      }
    };
    const replies = async () => {
      let silent = false;
      for await (const frame of framesOf(broker)) {
        const [id, trap] = [frame.readInt32BE(4), this.#trap];
        if (!silent && trap !== undefined && trap.apiKey === apiKeys.get(id)) {
          this.#trap = undefined;
          trap.sprung();
          if (trap.hangsUp) return;
          silent = true;
        }
        apiKeys.delete(id);
        if (this.delayMs > 0) await sleep(this.delayMs);
        if (!silent) client.write(frame);
      }
    };
    const close = () => {
      this.#sockets.delete(client);
      for (const socket of [client, broker]) socket.destroy();
    };
    for (const direction of [requests(), replies()]) direction.then(close, close);
  }
}

/** Each with its size. */
async function* framesOf(socket: Socket): AsyncGenerator<Buffer> {
  let rest = Buffer.alloc(0);
  for await (const chunk of socket) {
    rest = Buffer.concat([rest, chunk]);
    for (
      let end;
      rest.length >= 4 && rest.length >= (end = 4 + rest.readInt32BE());
      rest = rest.subarray(end)
    )
      yield rest.subarray(0, end);
  }
}
