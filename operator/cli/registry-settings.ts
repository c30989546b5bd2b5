import type { RegistrySettings } from "../registry/settings.ts";

/** Under the names that commander gives them. */
export interface RegistryFlags {
  schemaRegistryUrl?: string;
  schemaRegistryCaFile?: string;
  schemaRegistryCertFile?: string;
  schemaRegistryKeyFile?: string;
  schemaRegistryUsername?: string;
  schemaRegistryPasswordFile?: string;
  schemaRegistryTokenFile?: string;
}

/** Checks the flags against each other. Nothing if there is no registry. */
export function registryOf(flags: RegistryFlags): RegistrySettings | undefined {
  const { schemaRegistryUrl: url, schemaRegistryUsername: username } = flags;
  const {
    schemaRegistryCaFile: caFile,
    schemaRegistryCertFile: certFile,
    schemaRegistryKeyFile: keyFile,
  } = flags;
  const { schemaRegistryPasswordFile: passwordFile, schemaRegistryTokenFile: tokenFile } = flags;
  const parsed = url === undefined ? undefined : URL.parse(url);
  if (
    parsed !== undefined &&
    !(parsed && /^https?:$/.test(parsed.protocol) && !parsed.search && !parsed.hash)
  )
    throw new Error("--schema-registry-url is no http or https URL; write such as https://registry:8081.");
  if (parsed?.username || parsed?.password)
    throw new Error(
      "--schema-registry-url has a login in it; give that in --schema-registry-username and --schema-registry-password-file.",
    );
  if ((certFile === undefined) !== (keyFile === undefined))
    throw new Error("Give both --schema-registry-cert-file and --schema-registry-key-file, or neither.");
  if ((username === undefined) !== (passwordFile === undefined) || (passwordFile && tokenFile))
    throw new Error(
      "Give --schema-registry-username with --schema-registry-password-file, or else --schema-registry-token-file.",
    );
  if ((caFile ?? certFile) !== undefined && parsed?.protocol !== "https:")
    throw new Error("TLS files are given for the schema registry; give a --schema-registry-url with https.");
  const secretFile = passwordFile ?? tokenFile;
  if (url === undefined && secretFile !== undefined)
    throw new Error("A login to the schema registry is given; give --schema-registry-url too.");
  return parsed && { url: parsed.href, caFile, certFile, keyFile, username, secretFile };
}
