// What the commands themselves say, on standard error.

const shortEscapes: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

/** Characters that move the cursor, drive the terminal or reorder what it shows. */
const controls = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

export function escapeControls(text: string): string {
  return text.replace(
    controls,
    (control) => shortEscapes[control] ?? `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** Prints one line, even if the message quotes a name that has a line break. */
export function say(message: string): void {
  process.stderr.write(`fenceline: ${escapeControls(message)}\n`);
}

/** Commander's errors quote what was typed, and that may be a secret in the wrong place. */
export function withoutValues(error: string): string {
  return error
    .replace(/^(error: option '[^']*') argument '.*' is invalid\./s, "$1 is invalid.")
    .replace(/^(error: option '[^']*') value '.*' from env '(\w+)' is invalid\./s, "$1 from $2 is invalid.")
    .replace(/^error: unknown command '.*'/s, "error: unknown command (see fenceline --help)")
    .replace(/^(error: unknown option) '(--[a-z][a-z-]{0,30}(?=[=' ])|-[a-zA-Z])?.*'/s, (_, start, flag) =>
      flag ? `${start} '${flag}'` : start,
    );
}

/** Returns the message of a client's error, reworded to name our flags instead of the client's options. */
export function explain(error: unknown): string {
  const { message, code } = error as Error & { code?: string };
  if (code === "UNAUTHENTICATED") return `${message} (see FENCELINE_TOKEN and --token-file)`;
  if (code !== "INVALID_ARGUMENT") return message;
  return message
    .replace(/^address must be host:port.*/s, "--address must be HOST:PORT, or several with commas between")
    .replace("set tls, or allowInsecureToken", "set --tls, or --allow-insecure-token")
    .replace(/^(cannot \w+) tokenFile/, "$1 --token-file")
    .replace(/^(cannot \w+) tls\.(\w+)File/, "$1 --$2")
    .replace(/^tls\.cert and tls\.key/, "--cert and --key");
}
