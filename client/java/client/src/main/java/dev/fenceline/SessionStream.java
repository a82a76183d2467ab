package dev.fenceline;

import dev.fenceline.v1.SessionRequest;
import dev.fenceline.v1.SessionResponse;

/** The Session RPC. It is used on the loop, and calls its listener there. */
interface SessionStream {
  interface Listener {
    void accepted();

    void received(SessionResponse response);

    /** Runs once, as a task of its own, unless {@link #close} came first. */
    void ended(FencelineException why);
  }

  void open();

  /** {@link #flush} must follow. */
  void write(SessionRequest message);

  void flush();

  /** Lets the gateway end the stream. Node drops a connection that resets too many. */
  void finish();

  void close();
}
