/** Which keys looked at which subjects in their last reconcile, and so must be woken when one changes. */
export class Dependencies {
  readonly #subjects = new Map<string, Set<string>>();
  readonly #dependants = new Map<string, Set<string>>();

  add(key: string, subject: string): void {
    this.#subjects.set(key, (this.#subjects.get(key) ?? new Set<string>()).add(subject));
    this.#dependants.set(subject, (this.#dependants.get(subject) ?? new Set<string>()).add(key));
  }

  clear(key: string): void {
    for (const subject of this.#subjects.get(key) ?? []) {
      const dependants = this.#dependants.get(subject);
      dependants?.delete(key);
      if (dependants?.size === 0) this.#dependants.delete(subject);
    }
    this.#subjects.delete(key);
  }

  dependantsOf(subject: string): Iterable<string> {
    return this.#dependants.get(subject) ?? [];
  }
}
