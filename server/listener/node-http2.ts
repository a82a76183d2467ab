// Works around a fault in node:http2 that aborts the process, so that no `catch` can help.
import type { Http2Session } from "node:http2";

/**
 * Node runs callbacks in the middle of a packet, and destroys a connection from them: at a GOAWAY, or when
 * it refuses a stream of a closing connection. Its native parser then reads on, and the packet's next
 * frames fail an assertion. So a connection is destroyed only once the parser has returned.
 */
export function destroyBetweenPackets(http2: Http2Session): void {
  const destroy = http2.destroy.bind(http2);
  http2.destroy = (error, code) => {
    if (hasEndedParser(error)) destroy(error, code);
    else setImmediate(destroy, error, code);
  };
}

/** After one of nghttp2's fatal errors, the parser has returned, and must get no more input. */
function hasEndedParser(error: NodeJS.ErrnoException | undefined): boolean {
  const errno = error?.errno ?? 0;
  return errno <= -900 && errno > -1_000;
}
