/** Millrace writes a topic's id as Kafka's tools print it, in base64. The protocol layer writes a UUID. */

export function topicIdOf(uuid: string): string {
  return Buffer.from(uuid.replaceAll("-", ""), "hex").toString("base64url");
}

export function uuidOf(topicId: string): string {
  return Buffer.from(topicId, "base64url")
    .toString("hex")
    .replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}
