/** The gateway's yardstick: fastify with its defaults, which parses each request and does nothing with it. */
import { fastify } from "fastify";
import { HOST } from "../stack/ports.ts";

await fastify()
  .post("/api/ingest", (_request, reply) => void reply.code(204).send())
  .get("/api/topics/:topic/rows", ({ query }) => ({ rows: [{ key: query["key"], value: {} }], next: null }))
  .listen({ host: HOST, port: Number(process.argv[2]) });
