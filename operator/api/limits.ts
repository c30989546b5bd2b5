/** Limits on what one resource may ask for. The API server enforces them, from the CRDs. */
export const MAX_SCHEMA_LENGTH = 65_536;
export const MAX_SQL_LENGTH = 65_536;
export const MAX_TOPICS_PER_NAMESPACE = 1000;
export const MAX_PARTITIONS = 10_000;
export const MAX_NAMES_IN_GRANT = 100;
export const MAX_PRINCIPALS = 100;
export const MAX_NAMES_IN_LIST = 1000;

/** Kafka's own limit. */
export const MAX_TOPIC_NAME_LENGTH = 249;

/** The operator enforces these two, in bytes of JSON. They keep any one ledger entry far below a message's size. */
export const MAX_CONFIG_BYTES = 16_384;
export const MAX_DEFINITION_BYTES = 262_144;

/** The operator enforces these too. A day's window may advance by the minute. */
export const MAX_WINDOWS_PER_RECORD = 1440;
export const MAX_DURATION_DAYS = 36_500;
