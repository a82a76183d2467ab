// A gateway isn't told which service a lock belongs to. But one service's names look alike, so these tell
// services apart well enough to share a limit between them. No lock's safety depends on them.

/** A number with the letters that follow it, or a word of hexadecimal digits. */
const id = /(?:(?<![a-z])[a-f]+)?\d[\da-z]*/gi;
const firstWord = /^[^\p{L}*]*(?:\*|\p{L}*).?/su;
/** Bounds the time and the memory that a long name takes. */
const lengthRead = 128;

/** The name with a star for each id: "job-17:import" gives "job-*:import". */
export function patternOf(name: string): string {
  return name.slice(0, lengthRead).replace(id, "*");
}

/** A pattern's first word and the character after it. It joins names whose ids are words, as in "cart:ana". */
export function stemOf(pattern: string): string {
  return (firstWord.exec(pattern) as RegExpExecArray)[0];
}

/** Adds to a key's count, and returns the sum. It keeps no key whose count is zero. */
export function tally(counts: Map<string, number>, key: string, change: number): number {
  const count = (counts.get(key) ?? 0) + change;
  if (count === 0) counts.delete(key);
  else counts.set(key, count);
  return count;
}
