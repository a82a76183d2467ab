import { Command } from "commander";
import { version } from "../server/version.js";
import { addAdminCommands } from "./admin/commands.js";
import { addCheck } from "./check/command.js";
import { withoutValues } from "./messages.js";
import { normalizeEnvironment } from "./options.js";
import { addRun } from "./run/command.js";
import { addServe } from "./serve/command.js";

/** Each command imports its large modules only when it runs, so that the others start quickly. */
export function createProgram(): Command {
  const program = new Command("fenceline")
    .description("Fair, fenced distributed locks on Redis.")
    .version(version)
    .configureOutput({ outputError: (error, write) => write(withoutValues(error)) })
    .enablePositionalOptions()
    .addHelpText("after", "\nExample:\n  fenceline run cron:report -- ./report.sh")
    .hook("preSubcommand", (_, command) => normalizeEnvironment(command));
  addServe(program);
  addCheck(program);
  addRun(program);
  addAdminCommands(program);
  return program;
}
