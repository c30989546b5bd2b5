import { Command } from "commander";
import manifest from "../../package.json" with { type: "json" };
import type { ApplyDry } from "./commands/diff.ts";
import type { RunDry } from "./commands/validate.ts";
import { optionOf, SETTINGS, settingsOf, type Role, type Settings } from "./settings.ts";
import { addTools } from "./tool-commands.ts";

const ROLE_COMMANDS: [name: string, roles: Role[], description: string][] = [
  ["operator", ["operator"], "drive Kafka and the catalog to match the resources"],
  ["worker", ["worker"], "fill the derived topics; run as many as the load needs"],
  ["gateway", ["gateway"], "take tenants and events over HTTP, and answer Kafka's Metadata from the catalog"],
  [
    "all",
    ["operator", "worker", "gateway"],
    "run every role in one process; the gateway, if it has an address",
  ],
];

/** What the commands need of the roles' own folders. */
export interface Wiring {
  runRoles: (roles: Role[], settings: Settings) => Promise<void>;
  dryRun: RunDry;
  dryApply: ApplyDry;
}

export function createProgram(name: string, { runRoles, ...dry }: Wiring): Command {
  const program = new Command(name).description(manifest.description).version(manifest.version);
  program.hook("preAction", async (_program, command) => {
    const rules: unknown = command.getOptionValue("foreignTopics");
    if (typeof rules === "string")
      command.setOptionValue(
        "foreignTopics",
        (await import("./foreign-topics.ts")).parseForeignTopics(rules),
      );
    const quotas: unknown = command.getOptionValue("quotas");
    if (typeof quotas === "string")
      command.setOptionValue("quotas", (await import("./quotas.ts")).parseQuotas(quotas));
  });
  addTools(program.commandsGroup("Commands:").helpCommand(true), dry);

  program.commandsGroup("Roles:");
  for (const [name, roles, description] of ROLE_COMMANDS) {
    const command = program.command(name).description(description);
    for (const setting of SETTINGS)
      if (!setting.role || roles.includes(setting.role)) command.addOption(optionOf(setting));
    command.action((flags: Record<string, unknown>) => runRoles(roles, settingsOf(flags)));
  }
  return program;
}
