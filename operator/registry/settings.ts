/** How to reach the schema registry. It holds only the paths of secrets, which are read at each use. */
export interface RegistrySettings {
  /** It may have a path. */
  url: string;
  caFile?: string;
  certFile?: string;
  keyFile?: string;
  username?: string;
  /** With `username` a password, and otherwise a bearer token. */
  secretFile?: string;
}
