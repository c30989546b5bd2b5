import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** What a container runtime makes of a pod with one container, but for seccomp, limits and a network of its own. */
export function writeBundle(
  folder: string,
  root: string,
  image,
  pod,
  volumes: Record<string, string>,
  env: string[],
): void {
  const [container] = pod.containers;
  const context = { ...pod.securityContext, ...container.securityContext };
  const kept = context.capabilities?.drop?.includes("ALL") ? [] : ["CAP_CHOWN", "CAP_NET_BIND_SERVICE"];
  const bound = container.volumeMounts.map(({ name, mountPath, readOnly }) => ({
    destination: mountPath,
    source: volumes[name],
    options: ["bind", readOnly ? "ro" : "rw"],
  }));
  const config = {
    ociVersion: "1.2.0",
    root: { path: root, readonly: context.readOnlyRootFilesystem },
    process: {
      args: [...image.Entrypoint, ...container.args],
      cwd: image.WorkingDir,
      env: [...image.Env, ...container.env.map(({ name, value = "" }) => `${name}=${value}`), ...env],
      user: { uid: context.runAsUser, gid: context.runAsGroup, additionalGids: [context.fsGroup] },
      capabilities: { bounding: kept, effective: kept, permitted: kept },
      noNewPrivileges: context.allowPrivilegeEscalation === false,
    },
    mounts: [
      { destination: "/proc", type: "proc", source: "proc" },
      { destination: "/dev", type: "tmpfs", source: "tmpfs", options: ["nosuid", "mode=755"] },
      ...bound,
    ],
    linux: { namespaces: ["pid", "ipc", "uts", "mount"].map((type) => ({ type })) },
  };
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "config.json"), JSON.stringify(config));
}
