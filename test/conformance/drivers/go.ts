import type { Language } from "./languages.js";

export const go: Language = {} as never;
