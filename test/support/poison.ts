/** Loaded into a worker ahead of the program, it gives `upper` a fault that no budget sees: it kills, or it hangs. */
const { toUpperCase } = String.prototype;

String.prototype.toUpperCase = function (): string {
  if (this === "poison") {
    if (new URL(import.meta.url).search === "?hang") for (;;);
    process.kill(process.pid, "SIGKILL");
  }
  return toUpperCase.call(this);
};
