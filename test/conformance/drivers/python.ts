import type { Language } from "./languages.js";

export const python: Record<"python" | "asyncio", Language> = {} as never;
