import { join } from "node:path";
import { projectRoot } from "../../framework/gateway.js";
import { pythonCommand } from "../../framework/python.js";
import type { Language } from "./languages.js";

const withDriver = (script: string): Language => ({
  background: true,
  session: false,
  elections: false,
  network: true,
  rivals: true,
  command: () => pythonCommand(join(projectRoot, "test/conformance/drivers/python", script)),
});

export const python: Record<"python" | "asyncio", Language> = {
  python: withDriver("with_threads.py"),
  asyncio: withDriver("with_asyncio.py"),
};
