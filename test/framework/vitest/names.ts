/** A word that differs for each number, and has no digit or letter of an id. */
export const word = (i: number) => [...`${i}`].map((digit) => "klmnopqrst"[digit]).join("");
