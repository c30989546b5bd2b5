/** The rights that docs/security.md lists. Millrace runs with these and no more, here and in every test. */
import kafkajs from "kafkajs";

const { AclOperationTypes: Op, AclResourceTypes: On, ResourcePatternTypes, AclPermissionTypes } = kafkajs;

type Right = [resource: number, name: string, ...operations: number[]];

const OPERATOR: Right[] = [
  [On.CLUSTER, "kafka-cluster", Op.ALTER, Op.ALTER_CONFIGS],
  [On.TOPIC, "*", Op.CREATE, Op.DELETE, Op.ALTER, Op.ALTER_CONFIGS],
  [On.TOPIC, "_millrace.", Op.READ, Op.WRITE],
  [On.GROUP, "_millrace.", Op.DELETE],
  [On.TRANSACTIONAL_ID, "_millrace.", Op.WRITE],
];

/** What a login needs besides when the workers share it. */
const SHARED_WORKER: Right[] = [
  [On.TOPIC, "*", Op.READ, Op.WRITE],
  [On.GROUP, "_millrace.", Op.READ],
];

export function aclsOf(user: string, rights: Right[]) {
  return rights.flatMap(([resourceType, resourceName, ...operations]) =>
    operations.map((operation) => ({
      resourceType,
      resourceName,
      resourcePatternType: resourceName.endsWith(".")
        ? ResourcePatternTypes.PREFIXED
        : ResourcePatternTypes.LITERAL,
      principal: `User:${user}`,
      host: "*",
      operation,
      permissionType: AclPermissionTypes.ALLOW,
    })),
  );
}

export const sharedLoginAcls = (user: string) => aclsOf(user, [...OPERATOR, ...SHARED_WORKER]);

/** `worker` has no rights until an operator grants them. */
export const STANDING_ACLS = [...sharedLoginAcls("millrace"), ...aclsOf("operator", OPERATOR)];
