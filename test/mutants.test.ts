import { expect, test } from "vitest";
import { mutants as ofHarness } from "./faults/subjects.js";
import { mutatedText } from "./framework/mutants.js";
import { mutants as ofSimulator } from "./simulator/mutants.js";

// The mutants themselves run only among the slow checks.
test("the text of every mutant is still in the build", () => {
  for (const mutation of [...Object.values(ofSimulator), ...Object.values(ofHarness)]) {
    expect(() => mutatedText(mutation)).not.toThrow();
  }
});
